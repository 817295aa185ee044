//! The acts on a conversation as a whole: compacting it, beginning a new one, and setting its model or mode.
//!
//! Each holds the conversation's prompt lock, so a prompt comes wholly before it or wholly after it.

mod clear;
mod compact;
mod configure;

use std::sync::Arc;

use super::{
    attempt::Attempt,
    bridge_call::BridgeRoute,
    controller::Controller,
    preconditions::{self, refusal_error},
};
use crate::{
    access::Operation,
    model::{Action, Conversation, Refusal, Result, Via},
    store::ActDetails,
};

impl Controller {
    /// Finds the target of an act that changes a conversation as a whole, and the operation that must be authorized.
    pub async fn resolve_change(&self, attempt: &mut Attempt, target: &str) -> Result<(Arc<Conversation>, Operation)> {
        let row = self.find_target(attempt, target).await?;
        let target_descends_from_caller = self.authorizer().is_ancestor_of(&attempt.actor, &row);
        Ok((row, Operation::ChangeConversation { target_descends_from_caller }))
    }

    /// Returns the current row if it offers `action` and has no dialog open. The caller holds its prompt lock.
    async fn row_ready_for(&self, row: &Conversation, action: Action) -> Result<Arc<Conversation>> {
        let row = self.wait_for_bridge(self.row(row.id).await?, action).await;
        preconditions::check_can_send(&row, true)?;
        if !row.control.actions.contains(&action) {
            return Err(refusal_error(why_not_offered(&row)));
        }
        let row = self.check_for_dialog(row).await?;
        preconditions::check_can_send(&row, true)?;
        Ok(row)
    }

    /// Like [`Self::row_ready_for`], but the agent must also be idle, with no question open.
    async fn idle_row_for(&self, row: &Conversation, action: Action) -> Result<Arc<Conversation>> {
        let row = self.row_ready_for(row, action).await?;
        preconditions::check_can_send(&row, false)?;
        if !row.requests.is_empty() {
            return Err(refusal_error(Refusal::blocked()));
        }
        self.check_first_prompt_has_gone(&row)?;
        Ok(row)
    }

    fn route_for(&self, row: &Conversation, action: Action) -> Result<BridgeRoute> {
        self.find_bridge(row, action).ok_or_else(|| refusal_error(Refusal::no_bridge()))
    }

    async fn record_change(&self, attempt: &Attempt, row: &Conversation, via: Via) -> Result<()> {
        let record = attempt.new_record(row, via, ActDetails::Unprovable, self.store().now());
        self.record_simple_intent(attempt, record).await
    }
}

fn why_not_offered(row: &Conversation) -> Refusal {
    if row.control.via == Via::Bridge {
        let explanation = "this agent's bridge cannot do that: either the agent has no way that leaves its settings \
                           alone, or it was started before the bridge was updated";
        return Refusal { explanation: explanation.to_owned(), ..Refusal::not_supported() };
    }
    row.control.no_bridge_refusal()
}
