//! A git worktree that was made for one managed agent.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The git worktree that `agent.run` made for a conversation. It stays on the row after clean-up has removed the folder.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Worktree {
    /// The top of the checkout. The conversation's `cwd` is this, or a folder in it.
    pub path: String,
    pub branch: String,
    /// The full id of the commit at which the branch began.
    pub base: String,
    #[serde(default)]
    pub state: WorktreeState,
    /// Why the folder or its branch was kept.
    #[serde(default)]
    pub kept_because: Option<String>,
    /// How it differs from the checkout from which it was made.
    #[serde(default)]
    pub warnings: Vec<String>,
}

/// `planned`: not checked out yet. `kept`: its agent has ended, and the folder stays. `removed`: the folder is gone.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum WorktreeState {
    Planned,
    InUse,
    Kept,
    Removed,
    #[default]
    #[serde(other)]
    Unknown,
}

/// `true` for a worktree on a branch whose name is made up, or else the name of its new branch.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum WorktreeChoice {
    Switch(bool),
    Branch(String),
}
