//! What the manager reports of its agents.

use std::collections::BTreeMap;

use uuid::Uuid;

use crate::model::{ConversationKey, ConversationPath, ExitReason, Gc, Phase, TerminalId, Worktree};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ManagedSnapshot {
    /// The herdr session that we own, once we do.
    pub session: Option<String>,
    /// The key is the id that `run` returned.
    pub by_id: BTreeMap<Uuid, ManagedInfo>,
    /// The agents whose conversations we can resume.
    pub resumable_providers: Vec<&'static str>,
    /// The key is the worktree's path. A worktree stays here after its agent has left `by_id`.
    pub worktrees: BTreeMap<String, Worktree>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ManagedInfo {
    pub path: ConversationPath,
    pub provider: String,
    pub cwd: String,
    pub phase: Phase,
    pub queue_position: Option<usize>,
    pub parent_id: Option<Uuid>,
    pub gc: Gc,
    pub exit_reason: Option<ExitReason>,
    pub failure: Option<String>,
    pub terminal: Option<TerminalId>,
    /// The agent is starting, and waits for a person to answer a dialog.
    pub is_at_dialog: bool,
    /// The ended conversation that the agent goes on with.
    pub resumes: Option<ConversationKey>,
    /// A key of [`ManagedSnapshot::worktrees`].
    pub worktree: Option<String>,
}
