//! What is on record of one managed agent.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::model::{
    CommandId, ConversationPath, DeviceId, ExitReason, Gc, Permissions, Phase, Receipt, ReceiptState, TerminalId, Time,
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Agent {
    /// Also its row's id, until the agent's own arrives.
    pub id: Uuid,
    /// Its place in the order of arrival.
    pub number: u64,
    pub order: Order,
    pub phase: Phase,
    /// When that phase began.
    pub since: Time,
    pub started_at: Option<Time>,
    /// It runs in its parent's slot.
    pub borrows: bool,
    pub terminal: Option<TerminalId>,
    /// Its first prompt, until the controller has that on record.
    pub prompt: Option<String>,
    pub prompted_at: Option<Time>,
    /// Why it is being closed, or was.
    pub exit_reason: Option<ExitReason>,
    pub failure: Option<String>,
    /// The processes that have attached to its pane.
    pub viewers: Vec<u32>,
}

/// What `run` asked for. The command line and the environment are in the launch file.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Order {
    pub command_id: CommandId,
    /// Of the parameters, to tell a repeat from a reuse.
    pub digest: String,
    pub at: Time,
    pub path: ConversationPath,
    pub provider: String,
    pub cwd: String,
    pub gc: Gc,
    pub permissions: Permissions,
    pub timeout: Option<Duration>,
    /// The managed agent from inside which it was run.
    pub parent: Option<Uuid>,
    /// The conversation from inside which it was run, managed or not.
    pub parent_row: Option<Uuid>,
    pub depth: usize,
    /// The paired device that ran it.
    pub device_id: Option<DeviceId>,
}

impl Agent {
    pub fn queued(id: Uuid, number: u64, order: Order, prompt: Option<String>) -> Self {
        Self {
            id,
            number,
            phase: Phase::Queued,
            since: order.at,
            order,
            started_at: None,
            borrows: false,
            terminal: None,
            prompt,
            prompted_at: None,
            exit_reason: None,
            failure: None,
            viewers: Vec::new(),
        }
    }

    /// Whether it has left the queue, and has not ended.
    pub fn is_active(&self) -> bool {
        self.phase != Phase::Queued && !self.phase.is_over()
    }

    /// Its pane's label, by which the pane is found after a crash.
    pub fn label(&self) -> String {
        format!("{} {}", self.order.path, crate::model::short_id(self.id))
    }

    pub fn enter(&mut self, phase: Phase, now: Time) {
        tracing::debug!(path = %self.order.path, from = %self.phase, to = %phase, "a managed agent's phase");
        self.phase = phase;
        self.since = now;
    }

    pub fn admit(&mut self, borrows: bool, now: Time) {
        self.enter(Phase::Starting, now);
        self.started_at = Some(now);
        self.borrows = borrows;
    }

    pub fn prompted(&mut self, at: Time, now: Time) {
        self.enter(Phase::Running, now);
        self.prompt = None;
        self.prompted_at = Some(at);
    }

    pub fn end(&mut self, reason: ExitReason, now: Time) {
        self.enter(if reason == ExitReason::Lost { Phase::Lost } else { Phase::Ended }, now);
        self.exit_reason = Some(reason);
        // The receipt needs to know only that there was one.
        if let Some(prompt) = &mut self.prompt {
            prompt.clear();
        }
    }

    /// The receipt of its `run`, for as long as no prompt has gone.
    pub fn receipt(&self) -> Receipt {
        let has_run = self.prompt.is_none() && self.terminal.is_some() && self.failure.is_none();
        let state = match self.phase {
            Phase::Queued | Phase::Starting => ReceiptState::Queued,
            _ if has_run => ReceiptState::Applied,
            _ => ReceiptState::Dropped,
        };
        let reason = self.exit_reason.filter(|_| state == ReceiptState::Dropped);
        let unstarted = reason.map(|reason| format!("the agent ended before it was ready ({reason})"));
        Receipt {
            command_id: self.order.command_id.clone(),
            method: "agent.run".to_owned(),
            state,
            conversation_id: self.id,
            path: self.order.path.clone(),
            at: self.order.at,
            reason: reason.map(|reason| reason.to_string()),
            note: self.failure.clone().or(unstarted),
            ..Receipt::default()
        }
    }
}
