//! Closing a conversation's pane.

use uuid::Uuid;

use super::{
    attempt::Attempt,
    controller::Controller,
    locks::ActKind,
    pane::{ConfirmedPane, herdr_error},
    rules::refusal,
    typing::Typist,
};
use crate::{
    herdr::Failure,
    model::{Conversation, Obstacle, Receipt, Result, Via},
    store::Object,
};

impl Controller {
    /// Carries out `agent.kill` for a conversation that has no managed agent's record.
    pub async fn close_pane(&self, attempt: &Attempt, row: &Conversation, force: bool) -> Result<Receipt> {
        if !force && !row.managed {
            let explanation = "spyglass did not start this agent; pass --force to close its pane";
            return Err(refusal(Obstacle::new("force_required", explanation)));
        }
        let _kill_lock = self.acts.lock(ActKind::Kill, row).await;
        let pane = self.confirm(row).await?;
        pane.may_close()?;
        self.record_new(attempt, attempt.record(&pane.row, Via::Keys, Object::Pane, self.store().now())).await?;
        let has_interrupted = self.end_turn(&pane.row).await;
        let id = attempt.command_id();
        match pane.close(&self.parts.grant).await {
            Ok(()) => self.settle(id, |record| record.apply(None)).await,
            Err(failure @ (Failure::NoAnswer(_) | Failure::BadReply(_))) => {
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
    async fn resting_pane(&self, row: &Conversation) -> Result<ConfirmedPane> {
        let pane = self.confirm(row).await?;
        if !pane.row.is_at_rest() {
            return Err(refusal(Obstacle::working()));
        }
        Ok(Typist::prepare(pane, false).await?.pane)
    }

    pub async fn check_at_rest(&self, id: Uuid) -> Result<()> {
        self.resting_pane(&*self.row(id).await?).await.map(drop)
    }

    /// The locks keep our own prompts from arriving between the check and the closing.
    pub async fn close_at_rest(&self, id: Uuid) -> Result<()> {
        let row = self.row(id).await?;
        let _prompt_lock = self.prompting.lock(&row).await;
        let _queue_lock = self.acts.lock(ActKind::Queue, &row).await;
        let pane = self.resting_pane(&row).await?;
        pane.may_close()?;
        pane.close(&self.parts.grant).await.map_err(|failure| herdr_error(&failure))
    }
}
