//! `turn.interrupt`: stopping the turn that an agent is running.

use std::sync::Arc;

use tokio::time::{Instant, timeout};

use super::{
    attempt::Attempt,
    controller::{Controller, ROW_TIMEOUT},
    locks::ActKind,
    pipeline::Handler,
    rules::{self, refusal},
};
use crate::{
    access::Operation,
    bridge::Command,
    model::{Action, Conversation, InterruptParams, Obstacle, Receipt, ReceiptState, Result, Via},
    store::{Actor, Object},
};

impl Handler for InterruptParams {
    type Target = Arc<Conversation>;

    fn attempt(&self, actor: Actor) -> Attempt {
        let mut attempt = Attempt::new(actor, self, &self.command_id);
        attempt.line.turn_id = Some(self.turn_id.clone());
        attempt
    }

    async fn resolve(&self, controller: &Controller, attempt: &mut Attempt) -> Result<(Self::Target, Operation)> {
        let row = controller.find(attempt, &self.target).await?;
        let target_descends_from_caller = controller.authorizer().has_started(&attempt.actor, &row);
        Ok((row, Operation::Interrupt { target_descends_from_caller }))
    }

    async fn execute(self, controller: &Arc<Controller>, attempt: &Attempt, row: Self::Target) -> Result<Receipt> {
        let _interrupt_lock = controller.acts.lock(ActKind::Interrupt, &row).await;
        let row = controller.after_reconnect(controller.row(row.id).await?, Action::Interrupt).await;
        rules::may_act(&row)?;
        let route = controller.require_bridge(&row, Action::Interrupt)?;
        let turn = self.turn_id;
        let is_running = |row: &Conversation| row.turn.as_ref().is_some_and(|running| running.id == turn);
        if !is_running(&row) {
            return Err(refusal(Obstacle::turn_over()));
        }
        let record = attempt.record(&row, Via::Bridge, Object::Turn(turn.clone()), controller.store().now());
        controller.record_new(attempt, record).await?;
        // Prompts are cancelled and held before the turn ends, or the next one would begin a new turn at once.
        if let Some(waiting_prompts) = controller.interruptions.take(&row.id.to_string()) {
            waiting_prompts.cancel();
        }
        controller.hold_queue(&row, true).await;
        let outcome = controller.call_bridge(attempt, &route, Command::Interrupt { turn: turn.clone() }, None).await;
        match &outcome {
            Ok(receipt) if receipt.state == ReceiptState::Applied => {
                controller.row_when(row.id, Instant::now() + ROW_TIMEOUT, |row| !is_running(row)).await;
            }
            Err(_) if row.queued_prompts.iter().all(|prompt| !prompt.held) => controller.hold_queue(&row, false).await,
            _ => {}
        }
        outcome
    }
}

impl Controller {
    /// A turn that runs in a daemon can outlive its terminal. Returns whether the agent was told to stop.
    pub async fn end_turn(&self, row: &Conversation) -> bool {
        let Some((route, turn)) = self.route_to(row, Action::Interrupt).zip(row.turn.as_ref()) else { return false };
        let command = Command::Interrupt { turn: turn.id.clone() };
        let Ok(reply) = self.parts.bridges.send(&self.parts.grant, &route.key, route.agent_pid, command) else {
            return false;
        };
        let _ = timeout(ROW_TIMEOUT, reply).await;
        true
    }
}
