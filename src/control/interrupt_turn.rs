//! `turn.interrupt`: stopping the turn that an agent is running.

use std::sync::Arc;

use tokio::time::{Instant, timeout};

use super::{
    attempt::Attempt,
    controller::{Controller, ROW_UPDATE_TIMEOUT},
    locks::ActKind,
    pipeline::ActHandler,
    preconditions::{self, refusal_error},
};
use crate::{
    access::Operation,
    bridge::BridgeCommand,
    model::{Action, Conversation, InterruptParams, Receipt, ReceiptState, Result, Via},
    store::{ActDetails, Actor},
};

impl ActHandler for InterruptParams {
    type Target = Arc<Conversation>;

    fn attempt(&self, actor: Actor) -> Attempt {
        let mut attempt = Attempt::new(actor, self, &self.command_id);
        attempt.audit_line.turn_id = Some(self.turn_id.clone());
        attempt
    }

    async fn resolve(&self, controller: &Controller, attempt: &mut Attempt) -> Result<(Self::Target, Operation)> {
        let row = controller.find_target(attempt, &self.target).await?;
        let target_descends_from_caller = controller.authorizer().is_ancestor_of(&attempt.actor, &row);
        Ok((row, Operation::Interrupt { target_descends_from_caller }))
    }

    async fn execute(self, controller: &Arc<Controller>, attempt: &Attempt, row: Self::Target) -> Result<Receipt> {
        let _interrupt_lock = controller.act_locks.lock(ActKind::Interrupt, &row).await;
        let row = controller.wait_for_bridge(controller.row(row.id).await?, Action::Interrupt).await;
        preconditions::check_can_act(&row)?;
        let route = controller.require_bridge(&row, Action::Interrupt)?;
        let turn = self.turn_id;
        let is_running = |row: &Conversation| row.turn.as_ref().is_some_and(|running| running.id == turn);
        if !is_running(&row) {
            return Err(refusal_error(preconditions::turn_not_running(&row)));
        }
        let record = attempt.new_record(&row, Via::Bridge, ActDetails::Turn(turn.clone()), controller.store().now());
        controller.record_simple_intent(attempt, record).await?;
        // Prompts are cancelled and held before the turn ends, or the next one would begin a new turn at once.
        if let Some(waiting_prompts) = controller.interrupt_tokens.take(&row.id.to_string()) {
            waiting_prompts.cancel();
        }
        controller.set_queue_held(&row, true).await;
        let outcome =
            controller.call_bridge(attempt, &route, BridgeCommand::Interrupt { turn: turn.clone() }, None).await;
        match &outcome {
            Ok(receipt) if receipt.state == ReceiptState::Applied => {
                controller.wait_for_row(row.id, Instant::now() + ROW_UPDATE_TIMEOUT, |row| !is_running(row)).await;
            }
            Err(_) if row.queued_prompts.iter().all(|prompt| !prompt.held || prompt.held_by_typing) => {
                controller.set_queue_held(&row, false).await
            }
            _ => {}
        }
        outcome
    }
}

impl Controller {
    /// A turn that runs in a daemon can outlive its terminal. Returns whether the agent was told to stop.
    pub async fn try_interrupt_turn(&self, row: &Conversation) -> bool {
        let Some((route, turn)) = self.find_bridge(row, Action::Interrupt).zip(row.turn.as_ref()) else { return false };
        let command = BridgeCommand::Interrupt { turn: turn.id.clone() };
        let Ok(reply) = self.deps.bridges.send(&self.deps.grant, &route.key, route.agent_pid, command) else {
            return false;
        };
        let _ = timeout(ROW_UPDATE_TIMEOUT, reply).await;
        true
    }
}
