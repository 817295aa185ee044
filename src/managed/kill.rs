//! `agent.kill`, for a managed agent or any other.

use std::{sync::Arc, time::Duration};

use tokio::time::Instant;

use super::manager::{Manager, save};
use crate::{
    access::Operation,
    control::{Attempt, Controller, Handler},
    model::{Conversation, ExitReason, KillParams, Phase, Receipt, Result, Via},
    store::{Actor, Object, Transaction},
};

/// How long a kill waits for its agent to end.
const END_TIMEOUT: Duration = Duration::from_secs(5);

struct Kill {
    manager: Arc<Manager>,
    params: KillParams,
}

impl Manager {
    pub async fn kill(self: &Arc<Self>, actor: Actor, params: KillParams) -> Result<Receipt> {
        self.parts.controller.perform(actor, Kill { manager: self.clone(), params }).await
    }
}

impl Handler for Kill {
    type Target = Arc<Conversation>;

    fn attempt(&self, actor: Actor) -> Attempt {
        Attempt::new(actor, &self.params, &self.params.command_id)
    }

    async fn resolve(&self, controller: &Controller, attempt: &mut Attempt) -> Result<(Self::Target, Operation)> {
        let row = controller.find(attempt, &self.params.target).await?;
        let operation = Operation::Kill {
            target_descends_from_caller: controller.authorizer().has_started(&attempt.actor, &row),
            target_is_managed: row.managed,
        };
        Ok((row, operation))
    }

    async fn execute(self, controller: &Arc<Controller>, attempt: &Attempt, row: Self::Target) -> Result<Receipt> {
        let guard = self.manager.writing.lock().await;
        let Some(mut agent) = self.manager.agent_of(&row) else {
            drop(guard);
            return controller.close_pane(attempt, &row, self.params.force).await;
        };
        agent.exit_reason = Some(if agent.phase == Phase::Queued { ExitReason::Canceled } else { ExitReason::Killed });
        let record = attempt.record(&row, Via::Keys, Object::Pane, controller.store().now());
        let receipt = record.receipt.clone();
        let write = |transaction: &mut Transaction| {
            transaction.insert(record);
            save(transaction, agent)
        };
        self.manager.remember(controller.record_intent(attempt, write).await?);
        drop(guard);
        let has_ended = |row: &Conversation| row.phase.is_some_and(Phase::is_over);
        match controller.row_when(row.id, Instant::now() + END_TIMEOUT, has_ended).await {
            Some(_) => controller.settle(attempt.command_id(), |record| record.apply(None)).await,
            None => Ok(receipt),
        }
    }
}
