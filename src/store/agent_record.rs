//! The stored record of one managed agent.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::model::{
    CommandId, ConversationKey, ConversationPath, ExitReason, Gc, NativeId, Permissions, Phase, TerminalId, Time,
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AgentRecord {
    /// This is also the row's id, until the agent reports its own session id.
    pub id: Uuid,
    /// The agent's position in the order of arrival.
    pub number: u64,
    #[serde(rename = "order")]
    pub request: RunRequest,
    pub phase: Phase,
    /// When the current phase began.
    pub since: Time,
    /// How much of its `timeout` the agent had used at the last save.
    #[serde(default)]
    pub time_used: Duration,
    #[serde(rename = "borrows")]
    pub uses_parent_slot: bool,
    pub terminal: Option<TerminalId>,
    /// herdr has restored the pane after a restart, so it has a shell and not our launcher, which would report an exit.
    #[serde(default)]
    pub is_restored: bool,
    pub prompted_at: Option<Time>,
    /// Why the agent is being closed, or was closed.
    pub exit_reason: Option<ExitReason>,
    pub failure: Option<String>,
    /// The processes that have attached to its pane.
    pub viewers: Vec<u32>,
}

/// What `run` asked for. The command line and the environment are in the launch file.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RunRequest {
    pub command_id: CommandId,
    pub at: Time,
    pub path: ConversationPath,
    pub provider: String,
    pub cwd: String,
    pub gc: Gc,
    pub permissions: Permissions,
    pub timeout: Option<Duration>,
    /// The managed agent that called `run`.
    pub parent: Option<Uuid>,
    /// The conversation that called `run`, managed or not.
    pub parent_row: Option<Uuid>,
    pub depth: usize,
    /// The ended conversation that the agent goes on with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resumes: Option<NativeId>,
    /// The record of the worktree that must be there before the agent starts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub worktree: Option<Uuid>,
}

impl AgentRecord {
    pub fn queued(id: Uuid, number: u64, request: RunRequest) -> Self {
        Self {
            id,
            number,
            phase: Phase::Queued,
            since: request.at,
            request,
            time_used: Duration::ZERO,
            uses_parent_slot: false,
            terminal: None,
            is_restored: false,
            prompted_at: None,
            exit_reason: None,
            failure: None,
            viewers: Vec::new(),
        }
    }

    /// Whether the agent has left the queue, and has not ended.
    pub fn is_active(&self) -> bool {
        self.phase != Phase::Queued && !self.phase.is_over()
    }

    /// Whether the agent has yet to get its first prompt, or to become ready without one.
    pub fn is_unstarted(&self) -> bool {
        self.phase.is_unstarted()
    }

    pub fn resumed_key(&self) -> Option<ConversationKey> {
        Some(ConversationKey::new(&self.request.provider, self.request.resumes.as_deref()?))
    }

    /// The pane is found by this label after a crash.
    pub fn pane_label(&self) -> String {
        format!("{} {}", self.request.path, crate::model::short_id(self.id))
    }

    pub fn set_phase(&mut self, phase: Phase, now: Time) {
        tracing::debug!(path = %self.request.path, from = %self.phase, to = %phase, "a managed agent's phase");
        self.phase = phase;
        self.since = now;
    }

    pub fn mark_starting(&mut self, uses_parent_slot: bool, now: Time) {
        self.set_phase(Phase::Starting, now);
        self.uses_parent_slot = uses_parent_slot;
    }

    pub fn mark_prompted(&mut self, at: Time, now: Time) {
        self.set_phase(Phase::Running, now);
        self.prompted_at = Some(at);
    }

    pub fn mark_ended(&mut self, reason: ExitReason, now: Time) {
        self.set_phase(if reason == ExitReason::Lost { Phase::Lost } else { Phase::Ended }, now);
        self.exit_reason = Some(reason);
    }

    /// The note on the receipt of a `run` whose agent has ended before it took its prompt.
    pub fn never_ready_note(&self) -> String {
        let reason = self.exit_reason.unwrap_or(ExitReason::Lost);
        self.failure.clone().unwrap_or_else(|| format!("the agent ended before it was ready ({reason})"))
    }
}
