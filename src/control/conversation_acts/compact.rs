//! `conversation.compact`: having an idle agent summarize its conversation, to free its context.

use std::sync::Arc;

use tokio::time::Instant;

use crate::{
    access::Operation,
    bridge::BridgeCommand,
    control::{
        attempt::Attempt,
        controller::{Controller, ROW_UPDATE_TIMEOUT},
        pipeline::ActHandler,
    },
    model::{Action, CompactParams, Conversation, Receipt, ReceiptState, Result, Status, Via},
    store::Actor,
};

impl ActHandler for CompactParams {
    type Target = Arc<Conversation>;

    fn attempt(&self, actor: Actor) -> Attempt {
        Attempt::new(actor, self, &self.command_id)
    }

    async fn resolve(&self, controller: &Controller, attempt: &mut Attempt) -> Result<(Self::Target, Operation)> {
        controller.resolve_change(attempt, &self.target).await
    }

    async fn execute(self, controller: &Arc<Controller>, attempt: &Attempt, row: Self::Target) -> Result<Receipt> {
        let _prompt_lock = controller.prompt_locks.lock(&row).await;
        let row = controller.idle_row_for(&row, Action::Compact).await?;
        let route = controller.route_for(&row, Action::Compact)?;
        controller.record_change(attempt, &row, Via::Bridge).await?;
        let receipt = controller.call_bridge(attempt, &route, BridgeCommand::Compact, None).await?;
        if receipt.state == ReceiptState::Applied {
            // Until the row shows the compaction, the next act would take the agent for idle.
            let has_begun =
                |now: &Conversation| now.status != Status::Idle || now.status_changed_at != row.status_changed_at;
            controller.wait_for_row(row.id, Instant::now() + ROW_UPDATE_TIMEOUT, has_begun).await;
        }
        Ok(receipt)
    }
}
