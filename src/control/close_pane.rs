//! Closing a conversation's pane.

use uuid::Uuid;

use super::{
    attempt::Attempt,
    confirmed_pane::{ConfirmedPane, herdr_error},
    controller::Controller,
    locks::ActKind,
    pane_typist::PaneTypist,
    preconditions::refusal_error,
};
use crate::{
    herdr::HerdrError,
    model::{Conversation, Receipt, Refusal, Result, Via},
    store::ActDetails,
};

impl Controller {
    /// Carries out `agent.kill` for a conversation that has no managed agent's record.
    pub async fn close_pane(&self, attempt: &Attempt, row: &Conversation, force: bool) -> Result<Receipt> {
        if !force && !row.managed {
            let explanation = "spyglass did not start this agent";
            return Err(refusal_error(Refusal::new("force_required", explanation)));
        }
        let _kill_lock = self.act_locks.lock(ActKind::Kill, row).await;
        let pane = self.confirm_pane(row).await?;
        pane.check_can_close()?;
        self.record_simple_intent(
            attempt,
            attempt.new_record(&pane.row, Via::Keys, ActDetails::Pane, self.store().now()),
        )
        .await?;
        let has_interrupted = self.try_interrupt_turn(&pane.row).await;
        let id = attempt.command_id();
        match pane.close(&self.deps.grant).await {
            Ok(()) => self.settle(id, |record| record.mark_applied(None)).await,
            Err(failure @ (HerdrError::NoAnswer(_) | HerdrError::BadReply(_))) => {
                Err(self.leave_unconfirmed(id, &failure, "the pane may have been closed").await)
            }
            Err(failure) => {
                let mut error = herdr_error(&failure);
                if has_interrupted {
                    error.message += "; the pane is open, but the agent was told to stop its turn";
                }
                Err(self.settle_as_dropped(id, error).await)
            }
        }
    }

    /// Returns the row's pane if a fresh read finds the agent idle, with nothing pending, no menu and no draft.
    async fn confirm_idle_pane(&self, row: &Conversation) -> Result<ConfirmedPane> {
        let pane = self.confirm_pane(row).await?;
        if !pane.row.is_at_rest() {
            return Err(refusal_error(Refusal::working()));
        }
        Ok(PaneTypist::prepare(pane, false, false).await?.pane)
    }

    pub async fn check_idle(&self, id: Uuid) -> Result<()> {
        self.confirm_idle_pane(&*self.row(id).await?).await.map(drop)
    }

    /// The locks keep our own prompts from arriving between the check and the closing.
    pub async fn close_if_idle(&self, id: Uuid) -> Result<()> {
        let row = self.row(id).await?;
        let _prompt_lock = self.prompt_locks.lock(&row).await;
        let _queue_lock = self.act_locks.lock(ActKind::Queue, &row).await;
        let pane = self.confirm_idle_pane(&row).await?;
        pane.check_can_close()?;
        pane.close(&self.deps.grant).await.map_err(|failure| herdr_error(&failure))
    }
}
