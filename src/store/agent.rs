//! The stored record of one managed agent.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::model::{CommandId, ConversationPath, ExitReason, Gc, Permissions, Phase, TerminalId, Time};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Agent {
    /// This is also the row's id, until the agent reports its own session id.
    pub id: Uuid,
    /// The agent's position in the order of arrival.
    pub number: u64,
    #[serde(rename = "order")]
    pub order: Order,
    pub phase: Phase,
    /// When the current phase began.
    pub since: Time,
    /// How much of its `timeout` the agent had used at the last save.
    #[serde(default)]
    pub time_used: Duration,
    #[serde(rename = "borrows")]
    pub borrows: bool,
    pub terminal: Option<TerminalId>,
    pub prompted_at: Option<Time>,
    /// Why the agent is being closed, or was closed.
    pub exit_reason: Option<ExitReason>,
    pub failure: Option<String>,
    /// The processes that have attached to its pane.
    pub viewers: Vec<u32>,
}

/// What `run` asked for. The command line and the environment are in the launch file.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Order {
    pub command_id: CommandId,
    pub at: Time,
    pub path: ConversationPath,
    pub provider: String,
    pub cwd: String,
    pub gc: Gc,
    pub permissions: Permissions,
    /// We gave the agent a read-only sandbox, because its parent has to ask before it writes.
    #[serde(default)]
    pub is_read_only: bool,
    pub timeout: Option<Duration>,
    /// The managed agent that called `run`.
    pub parent: Option<Uuid>,
    /// The conversation that called `run`, managed or not.
    pub parent_row: Option<Uuid>,
    pub depth: usize,
}

impl Agent {
    pub fn queued(id: Uuid, number: u64, request: Order) -> Self {
        Self {
            id,
            number,
            phase: Phase::Queued,
            since: request.at,
            order: request,
            time_used: Duration::ZERO,
            borrows: false,
            terminal: None,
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
        matches!(self.phase, Phase::Queued | Phase::Starting)
    }

    /// The pane is found by this label after a crash.
    pub fn label(&self) -> String {
        format!("{} {}", self.order.path, crate::model::short_id(self.id))
    }

    pub fn enter(&mut self, phase: Phase, now: Time) {
        tracing::debug!(path = %self.order.path, from = %self.phase, to = %phase, "a managed agent's phase");
        self.phase = phase;
        self.since = now;
    }

    pub fn admit(&mut self, uses_parent_slot: bool, now: Time) {
        self.enter(Phase::Starting, now);
        self.borrows = uses_parent_slot;
    }

    pub fn prompted(&mut self, at: Time, now: Time) {
        self.enter(Phase::Running, now);
        self.prompted_at = Some(at);
    }

    pub fn end(&mut self, reason: ExitReason, now: Time) {
        self.enter(if reason == ExitReason::Lost { Phase::Lost } else { Phase::Ended }, now);
        self.exit_reason = Some(reason);
    }

    /// The note on the receipt of a `run` whose agent has ended before it took its prompt.
    pub fn why_never_ready(&self) -> String {
        let reason = self.exit_reason.unwrap_or(ExitReason::Lost);
        self.failure.clone().unwrap_or_else(|| format!("the agent ended before it was ready ({reason})"))
    }
}
