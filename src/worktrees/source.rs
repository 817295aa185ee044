//! Checking the folder from which an agent is started, and choosing its worktree's path and branch.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use uuid::Uuid;

use super::{
    git::Git,
    record::{Stage, WorktreeRecord},
    registry::{Reservation, Worktrees},
};
use crate::{
    model::{Code, Error, Result, text::inert_line},
    platform::locked,
    vcs,
};

const BRANCH_PREFIX: &str = "spyglass";
const MAX_BRANCH_BYTES: usize = 200;
const MAX_NAME_CHARS: usize = 80;

pub struct WorktreeRequest {
    pub source: PathBuf,
    /// The folder that holds all worktrees.
    pub root: PathBuf,
    /// The agent's path, from which the folder's name is made, and the branch's if none is given.
    pub agent_path: String,
    pub branch: Option<String>,
}

/// The checkout from which an agent is started.
struct Source {
    top: PathBuf,
    repository: PathBuf,
    /// The agent's folder, relative to `top`.
    subfolder: String,
    head: String,
}

fn conflict(reason: &str, message: impl Into<String>) -> Error {
    Code::StateConflict.because(reason, message)
}

impl Source {
    fn read(git: &Git) -> Result<Self> {
        let top = git.top()?;
        let no_commit = || conflict("no_commit", "the repository has no commit yet, so it can have no worktree");
        let head = git.commit_of("HEAD")?.ok_or_else(no_commit)?;
        let subfolder = git.text(&["rev-parse", "--show-prefix"])?.trim_end_matches('/').to_owned();
        if git.text(&["cat-file", "-t", &format!("{head}:{subfolder}")]).ok().as_deref() != Some("tree") {
            let message = format!("the folder {subfolder} is not in the last commit, so a worktree would not have it");
            return Err(conflict("folder_not_committed", message));
        }
        Ok(Self { top, repository: git.repository()?, subfolder, head })
    }

    /// The main checkout, or the repository itself if that is bare.
    fn main_folder(&self) -> &Path {
        self.repository.parent().filter(|_| self.repository.ends_with(".git")).unwrap_or(&self.repository)
    }

    /// Says how a worktree will differ from this checkout.
    fn warnings(&self, git: &Git) -> Vec<String> {
        let status = git.bytes(&["status", "--porcelain", "--untracked-files=normal", "--ignore-submodules=dirty"]);
        let mut warnings = Vec::new();
        if !status.is_ok_and(|lines| lines.is_empty()) {
            warnings.push(format!("what is not committed in {} is not in the worktree", self.top.display()));
        }
        if self.top.join(".gitmodules").exists() {
            warnings.push("submodules are not checked out in the worktree".to_owned());
        }
        let attributes = git.text(&["cat-file", "blob", &format!("{}:.gitattributes", self.head)]);
        if attributes.is_ok_and(|text| text.contains("filter=")) {
            warnings.push("no filter runs for the checkout, so files of Git LFS are only pointers".to_owned());
        }
        warnings
    }
}

fn check_branch_name(git: &Git, name: &str) -> Result<()> {
    let is_plain = !name.starts_with(['-', '+']) && !name.starts_with("refs/") && !["HEAD", "@"].contains(&name);
    let is_valid = is_plain
        && name.len() <= MAX_BRANCH_BYTES
        && inert_line(name, MAX_BRANCH_BYTES) == name
        && git.bytes(&["check-ref-format", &format!("refs/heads/{name}")]).is_ok();
    if !is_valid {
        let message = format!("`{}` is not a valid name for a branch", inert_line(name, MAX_NAME_CHARS));
        return Err(Code::InvalidRequest.because("invalid_branch", message));
    }
    Ok(())
}

/// A branch is a file, so `a` and `a/b` cannot both exist, nor `a` and `A` on some disks.
fn branches_collide(one: &str, other: &str) -> bool {
    let (one, other) = (format!("{}/", one.to_lowercase()), format!("{}/", other.to_lowercase()));
    one.starts_with(&other) || other.starts_with(&one)
}

/// Agents report their folders with links resolved, and those must compare equal to ours.
fn as_agents_report(path: &Path) -> PathBuf {
    let resolved = vcs::resolve_links(path).filter(|_| cfg!(unix));
    resolved.as_deref().unwrap_or(path).components().collect()
}

impl Worktrees {
    /// Records a new worktree, and changes nothing in the repository.
    pub fn plan(self: &Arc<Self>, request: WorktreeRequest) -> Result<Reservation> {
        let git = Git::new(&request.source, None);
        let source = Source::read(&git)?;
        let git = git.in_folder(&source.top);
        if let Some(branch) = &request.branch {
            check_branch_name(&git, branch)?;
        }
        let parent = self.parent_folder(&request.root, &source)?;
        let warnings = source.warnings(&git);

        let _guard = locked(&self.naming_lock);
        let branches = self.taken_branches(&git, &source)?;
        let (path, branch) = self.choose_names(&request, &parent, &branches)?;
        let cwd = path.join(&source.subfolder).components().collect();
        let record = WorktreeRecord {
            id: Uuid::new_v4(),
            stage: Stage::Planned,
            path,
            repository: source.repository,
            source: request.source,
            branch,
            base: source.head.clone(),
            tip: source.head,
            warnings,
            kept_because: None,
        };
        self.reserve(&record, cwd)
    }

    fn parent_folder(&self, root: &Path, source: &Source) -> Result<PathBuf> {
        let name = source.main_folder().file_name().unwrap_or("repository".as_ref());
        let parent = as_agents_report(&root.join(name));
        let others = [&source.top, source.main_folder(), &self.dirs.state];
        if let Some(outer) = others.into_iter().find(|other| parent.starts_with(as_agents_report(other))) {
            let message = format!(
                "the worktree would be inside {}; set `worktree_folder` under [managed] to a folder outside it",
                outer.display()
            );
            return Err(conflict("worktree_folder", message));
        }
        Ok(parent)
    }

    /// The repository's branches, and those of the agents that are still queued.
    fn taken_branches(&self, git: &Git, source: &Source) -> Result<Vec<String>> {
        let ours = self.matching(|record| record.repository == source.repository && record.stage != Stage::Removed);
        let existing = git.text(&["for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads"])?;
        Ok(existing.lines().map(str::to_owned).chain(ours.into_iter().map(|record| record.branch)).collect())
    }

    /// The path of a removed worktree is not used again, since its conversation may be resumed there.
    fn choose_names(&self, request: &WorktreeRequest, parent: &Path, taken: &[String]) -> Result<(PathBuf, String)> {
        let colliding = |branch: &str| taken.iter().find(|other| branches_collide(branch, other));
        if let Some(other) = request.branch.as_deref().and_then(colliding) {
            return Err(conflict("branch_exists", format!("there is already a branch `{other}`; choose another name")));
        }
        let separator = if taken.iter().any(|other| other.eq_ignore_ascii_case(BRANCH_PREFIX)) { '-' } else { '/' };
        let stem: String = request.agent_path.to_lowercase().replace('/', "-").chars().take(MAX_NAME_CHARS).collect();
        let mut number = 1;
        loop {
            let name = if number == 1 { stem.clone() } else { format!("{stem}-{number}") };
            let path = parent.join(&name);
            let branch = request.branch.clone().unwrap_or_else(|| format!("{BRANCH_PREFIX}{separator}{name}"));
            if self.containing(&path).is_none() && path.symlink_metadata().is_err() && colliding(&branch).is_none() {
                return Ok((path, branch));
            }
            number += 1;
        }
    }
}
