//! What the manager of our own agents needs of the controller.

use std::sync::Arc;

use uuid::Uuid;

use super::{
    actor::Actor,
    attempt::Attempt,
    audit::AuditLine,
    controller::Controller,
    journal::Object,
    pane::{ConfirmedPane, herdr_error},
    rules::refusal,
    typing::Typist,
};
use crate::model::{Code, Conversation, Error, KillParams, Obstacle, Receipt, Result, RunParams, Via, text::digest};

impl Controller {
    pub async fn find(&self, target: &str) -> Result<Arc<Conversation>> {
        self.parts.api.find_to_act(target).await
    }

    pub async fn log_run(&self, actor: Actor, params: &RunParams, outcome: &Result<Uuid>) {
        let line = AuditLine {
            digest: params.text.as_ref().map(|text| digest(text.as_bytes())),
            conversation_id: outcome.as_ref().ok().copied(),
            reason: outcome.as_ref().err().and_then(Error::reason).map(str::to_owned),
            ..Attempt::new(actor, params, &params.command_id, "").line
        };
        self.note(line, if outcome.is_ok() { "queued" } else { "refused" }).await;
    }

    /// Gives a receipt to a kill that `killing` carries out. That says whether the agent has ended yet.
    pub async fn kill_by(
        self: &Arc<Self>,
        actor: Actor,
        params: KillParams,
        row: Arc<Conversation>,
        killing: impl Future<Output = Result<bool>> + Send + 'static,
    ) -> Result<Receipt> {
        let controller = self.clone();
        let work = async move {
            let id = &params.command_id;
            let attempt = Attempt::new(actor, &params, id, &params.target);
            let _command = controller.commands.lock(id).await;
            if let Some(record) = controller.journal.get(id) {
                return if record.digest == attempt.digest {
                    Ok(record.receipt)
                } else {
                    Err(Error::command_id_reused())
                };
            }
            controller.promise(attempt.record(&row, Via::Keys, Object::Pane)).await?;
            match killing.await {
                Ok(true) => controller.amend(id, |record| record.apply(None)).await,
                Ok(false) => controller.receipt(id),
                Err(error) => Err(controller.refuse(id, error).await),
            }
        };
        let failed = |error| Code::ServerError.because("internal", format!("an act failed: {error}"));
        tokio::spawn(work).await.map_err(failed)?
    }

    /// Its pane, if a fresh look finds it idle, with nothing pending, no menu and no draft.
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

    /// No prompt of ours can come between the look and the closing.
    pub async fn close_at_rest(&self, id: Uuid) -> Result<()> {
        let row = self.row(id).await?;
        let _row = self.rows.lock(&row).await;
        let pane = self.resting_pane(&row).await?;
        pane.may_close()?;
        pane.close(&self.parts.grant).await.map_err(|failure| herdr_error(&failure))
    }
}
