//! A `session/prompt` that has no reply yet, which the client shows as a running turn, and when to end that turn.

use std::time::Duration;

use agent_client_protocol::{
    Responder,
    v1::schema::{PromptResponse, StopReason},
};
use futures_util::{FutureExt, future::BoxFuture};
use serde_json::json;
use tokio::time::{Instant, sleep_until};

use super::{open_requests::OpenRequests, update_sender::UpdateSender};
use crate::{
    client::{PromptWaiter, SidecarLauncher},
    model::{Attachment, CommandId, Conversation, LastTurn, Receipt, ReceiptState, Result, Status, TurnId},
};

/// A row is briefly idle between an answer and the work that follows it, so the turn does not end at once.
const SETTLE_DELAY: Duration = Duration::from_millis(500);
/// This is long enough for the sidecar to restart.
const UNKNOWN_STATUS_TIMEOUT: Duration = Duration::from_secs(15);

/// When a pending turn ends.
pub enum EndCondition {
    /// The prompt needs no more output.
    Immediate,
    /// The future resolves once the agent's record shows the end of the turn that our prompt began.
    Answered(BoxFuture<'static, Result<()>>),
    /// The agent must first start or finish a turn later than the given one, and then become idle.
    IdleAfterNewTurn(Option<LastTurn>),
    Idle,
}

/// What a prompt's turn waits for, and what cancelling it would stop.
pub type TurnPlan = (EndCondition, Option<CancelTarget>);
pub const END_NOW: TurnPlan = (EndCondition::Immediate, None);

impl EndCondition {
    pub fn answered(launcher: &SidecarLauncher, receipt: Receipt, text: &str, attachments: &[Attachment]) -> Self {
        let launcher = launcher.clone();
        let mut wait = PromptWaiter::new(receipt, text);
        wait.expect_attachments(attachments);
        Self::Answered(async move { wait.finish(&launcher).await.map(drop) }.boxed())
    }
}

/// What `session/cancel` may stop. A turn that only watches the agent has no target.
#[derive(Default)]
pub struct CancelTarget {
    pub prompt: Option<CommandId>,
    /// The turn that our answer unblocked, or the first turn that the sidecar began after our prompt left the queue.
    pub turn: Option<TurnId>,
}

impl CancelTarget {
    pub fn of_prompt(receipt: &Receipt) -> Self {
        Self { prompt: Some(receipt.command_id.clone()), turn: None }
    }

    pub fn queued_prompt(&self, row: &Conversation) -> Option<CommandId> {
        self.prompt.clone().filter(|id| row.queued_prompts.iter().any(|queued| queued.command_id == *id))
    }

    pub fn track_turn(&mut self, row: &Conversation) {
        if self.queued_prompt(row).is_some() {
            self.turn = None;
        } else if self.prompt.is_some() && self.turn.is_none() {
            self.turn = row.turn.as_ref().filter(|turn| !turn.external).map(|turn| turn.id.clone());
        }
    }

    /// The running turn, if our prompt began it. The receipt decides, because a dropped prompt also leaves the queue.
    pub fn turn_begun_by(&self, receipt: &Receipt, row: &Conversation) -> Option<TurnId> {
        let running = row.turn.as_ref().filter(|turn| !turn.external && Some(&turn.id) == self.turn.as_ref())?;
        // Our turn may have begun and ended between two reads of the row.
        let has_ended = row.last_turn.as_ref().and_then(|turn| turn.ended_at).is_some_and(|at| at > receipt.at);
        (receipt.state == ReceiptState::Applied && !has_ended).then(|| running.id.clone())
    }
}

pub struct PendingTurn {
    responder: Responder,
    until: EndCondition,
    pub cancel_target: Option<CancelTarget>,
    /// When the turn ends, provided that the row keeps this status.
    deadline: Option<(Status, Instant)>,
}

impl PendingTurn {
    pub fn new(responder: Responder, until: EndCondition, cancel_target: Option<CancelTarget>) -> Self {
        Self { responder, until, cancel_target, deadline: None }
    }

    pub fn end(self, reason: StopReason) {
        let _ = self.responder.respond(json!(PromptResponse::new(reason)));
    }

    /// Resolves when [`PendingTurn::is_over`] may have changed although the row has not. This is cancel-safe.
    pub async fn deadline_reached(&mut self, updates: &UpdateSender) {
        match (&mut self.until, self.deadline) {
            (EndCondition::Answered(wait), _) => {
                match wait.await {
                    Ok(()) => {}
                    // Only a dropped prompt is known not to have reached the agent.
                    Err(error) if error.details.contains_key("receipt") => updates.send_error("No answer", &error),
                    Err(error) => {
                        let done = "The prompt was taken, but its answer cannot be followed";
                        updates.send_error_after_act(done, &error, "Look with `/history` or `/screen`.");
                    }
                }
                self.until = EndCondition::Idle;
            }
            (_, Some((_, deadline))) => sleep_until(deadline).await,
            (_, None) => std::future::pending().await,
        }
    }

    pub fn is_over(&mut self, row: &Conversation, requests: &OpenRequests) -> bool {
        if let Some(cancel_target) = &mut self.cancel_target {
            cancel_target.track_turn(row);
        }
        if requests.needs_command() || row.is_ended() {
            return true;
        }
        let is_working = row.status == Status::Working && (row.turn.is_some() || !row.background_work);
        let is_busy = is_working || requests.has_card();
        match &self.until {
            EndCondition::Immediate => return true,
            EndCondition::Answered(_) => return false,
            EndCondition::IdleAfterNewTurn(last)
                if !is_busy && row.status != Status::Blocked && row.last_turn == *last =>
            {
                return false;
            }
            EndCondition::IdleAfterNewTurn(_) | EndCondition::Idle => self.until = EndCondition::Idle,
        }
        if is_busy {
            self.deadline = None;
            return false;
        }
        let wait = if row.status == Status::Unknown { UNKNOWN_STATUS_TIMEOUT } else { SETTLE_DELAY };
        let deadline = match self.deadline {
            Some((status, deadline)) if status == row.status => deadline,
            _ => Instant::now() + wait,
        };
        self.deadline = Some((row.status, deadline));
        deadline <= Instant::now()
    }
}
