//! What is stored about one worktree. It outlives the records of the agents that work there.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::model::{Worktree, WorktreeState};

/// This folder is beside the worktrees. No worktree's name begins with a dot.
const STAGING_FOLDER: &str = ".partial";

/// `Creating` and `Removing` are stored before the work begins, so that it can be finished after a crash.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    Planned,
    Creating,
    Ready,
    Kept,
    Removing,
    Removed,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WorktreeRecord {
    pub id: Uuid,
    pub stage: Stage,
    pub path: PathBuf,
    /// The git directory that all of the repository's worktrees share.
    pub repository: PathBuf,
    /// The folder from which the agent was started.
    pub source: PathBuf,
    pub branch: String,
    pub base: String,
    /// The commit at which the branch is made: first `base`, and later the last one that was checked out.
    pub tip: String,
    pub warnings: Vec<String>,
    pub kept_because: Option<String>,
}

impl WorktreeRecord {
    /// Files are checked out and deleted here, so that the folder at `path` is always whole or absent.
    pub(super) fn staging_path(&self) -> PathBuf {
        self.path.with_file_name(STAGING_FOLDER).join(self.path.file_name().unwrap_or_default())
    }

    pub(super) fn branch_ref(&self) -> String {
        format!("refs/heads/{}", self.branch)
    }

    /// This line in the branch's reflog shows that we made the branch.
    pub(super) fn reflog_mark(&self) -> String {
        format!("herdr-spyglass: made for worktree {}", self.id)
    }

    pub fn contains(&self, folder: impl AsRef<Path>) -> bool {
        folder.as_ref().starts_with(&self.path)
    }

    pub fn describe(&self) -> Worktree {
        Worktree {
            path: self.path.display().to_string(),
            branch: self.branch.clone(),
            base: self.base.clone(),
            state: match self.stage {
                Stage::Planned | Stage::Creating => WorktreeState::Planned,
                Stage::Ready | Stage::Removing => WorktreeState::InUse,
                Stage::Kept => WorktreeState::Kept,
                Stage::Removed => WorktreeState::Removed,
            },
            kept_because: self.kept_because.clone(),
            warnings: self.warnings.clone(),
        }
    }
}
