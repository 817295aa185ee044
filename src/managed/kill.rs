//! `agent.kill`, for a managed agent or any other.

use std::{sync::Arc, time::Duration};

use tokio::time::Instant;

use super::manager::{Manager, save_agent};
use crate::{
    access::Operation,
    control::{ActHandler, Attempt, Controller},
    model::{Conversation, ExitReason, KillParams, Phase, Receipt, Result, Via},
    store::{ActDetails, Actor, Transaction},
};

/// How long a kill waits for its agent to end.
const END_TIMEOUT: Duration = Duration::from_secs(5);

struct KillHandler {
    manager: Arc<Manager>,
    params: KillParams,
}

impl Manager {
    pub async fn kill(self: &Arc<Self>, actor: Actor, params: KillParams) -> Result<Receipt> {
        self.deps.controller.perform(actor, KillHandler { manager: self.clone(), params }).await
    }
}

impl ActHandler for KillHandler {
    type Target = Arc<Conversation>;

    fn attempt(&self, actor: Actor) -> Attempt {
        Attempt::new(actor, &self.params, &self.params.command_id)
    }

    async fn resolve(&self, controller: &Controller, attempt: &mut Attempt) -> Result<(Self::Target, Operation)> {
        let row = controller.find_target(attempt, &self.params.target).await?;
        let operation = Operation::Kill {
            target_descends_from_caller: controller.authorizer().is_ancestor_of(&attempt.actor, &row),
            target_is_managed: row.managed,
        };
        Ok((row, operation))
    }

    async fn execute(self, controller: &Arc<Controller>, attempt: &Attempt, row: Self::Target) -> Result<Receipt> {
        let guard = self.manager.write_lock.lock().await;
        let Some(mut agent) = self.manager.agent_of(&row) else {
            drop(guard);
            return controller.close_pane(attempt, &row, self.params.force).await;
        };
        agent.exit_reason = Some(if agent.phase == Phase::Queued { ExitReason::Canceled } else { ExitReason::Killed });
        let record = attempt.new_record(&row, Via::Keys, ActDetails::Pane, controller.store().now());
        let receipt = record.receipt.clone();
        let write = |transaction: &mut Transaction| {
            transaction.insert(record);
            save_agent(transaction, agent)
        };
        self.manager.update_cache(controller.record_intent(attempt, write).await?);
        drop(guard);
        let has_ended = |row: &Conversation| row.phase.is_some_and(Phase::is_over);
        match controller.wait_for_row(row.id, Instant::now() + END_TIMEOUT, has_ended).await {
            Some(_) => controller.settle(attempt.command_id(), |record| record.mark_applied(None)).await,
            None => Ok(receipt),
        }
    }
}
