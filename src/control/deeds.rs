//! Each act once, and the acts other than a prompt.

use std::{sync::Arc, time::Duration};

use tokio::time::Instant;

use super::{
    actor::Actor,
    attempt::{Attempt, Deed},
    audit::AuditLine,
    controller::{Controller, Way},
    journal::Object,
    pane::{ConfirmedPane, herdr_error},
    rules::{self, refusal},
};
use crate::{
    bridge::Command,
    herdr::Failure,
    model::{
        Action, Code, Conversation, Error, InterruptParams, KillParams, Obstacle, Place, Receipt, ReceiptState,
        RespondParams, Result, Via,
    },
};

/// How long a confirmed act waits for its row to show it, so that the caller's next look agrees with the receipt.
const ROW_PATIENCE: Duration = Duration::from_secs(1);

impl Controller {
    /// Runs to its end even if the caller hangs up.
    pub async fn perform(self: &Arc<Self>, actor: Actor, deed: Deed) -> Result<Receipt> {
        let controller = self.clone();
        let attempt = Attempt::of(actor, &deed);
        tokio::spawn(async move { controller.once(attempt, deed).await })
            .await
            .map_err(|error| Code::ServerError.because("internal", format!("an act failed: {error}")))?
    }

    async fn once(self: Arc<Self>, mut attempt: Attempt, deed: Deed) -> Result<Receipt> {
        let _command = self.commands.lock(attempt.command_id()).await;
        if let Some(record) = self.journal.get(attempt.command_id()) {
            if record.digest == attempt.digest {
                tracing::debug!(command_id = %attempt.command_id(), "a repeated act does nothing");
                return Ok(record.receipt);
            }
            return Err(self.log_refusal(&attempt, Error::command_id_reused()).await);
        }
        let outcome = self.try_deed(&mut attempt, deed).await;
        match (outcome, self.journal.get(attempt.command_id())) {
            (Err(error), None) => Err(self.log_refusal(&attempt, error).await),
            (outcome, Some(record)) if record.receipt.state == ReceiptState::Unconfirmed => {
                self.log_outcome(&record).await;
                outcome
            }
            (outcome, _) => outcome,
        }
    }

    async fn log_refusal(&self, attempt: &Attempt, error: Error) -> Error {
        let line = AuditLine { reason: error.reason().map(str::to_owned), ..attempt.line.clone() };
        let _ = self.log(line, "refused").await;
        error
    }

    async fn try_deed(self: &Arc<Self>, attempt: &mut Attempt, deed: Deed) -> Result<Receipt> {
        let row = self.parts.api.find_to_act(&attempt.target).await?;
        attempt.line.conversation_id = Some(row.id);
        let _row = self.rows.lock(&row).await;
        // The act before this one may have changed it.
        let row = self.row(row.id).await?;
        match deed {
            Deed::Send(params) => self.send(attempt, row, params).await,
            Deed::Cancel(params) => self.cancel(attempt, &row, &params.prompt_command_id).await,
            Deed::Interrupt(params) => self.interrupt(attempt, row, params).await,
            Deed::Respond(params) => self.respond(attempt, row, params).await,
            Deed::Kill(params) => self.kill(attempt, &row, &params).await,
        }
    }

    /// For the acts that only a bridge can do.
    fn bridge_for(&self, row: &Conversation, action: Action) -> Result<Way> {
        let lack = || {
            let mut obstacle = Obstacle::no_bridge();
            obstacle.explanation = row.control.explanation.clone().unwrap_or(obstacle.explanation);
            refusal(obstacle)
        };
        self.way_to(row, action).ok_or_else(lack)
    }

    async fn interrupt(
        self: &Arc<Self>,
        attempt: &Attempt,
        row: Arc<Conversation>,
        params: InterruptParams,
    ) -> Result<Receipt> {
        let row = self.after_redial(row, Action::Interrupt).await;
        rules::may_act(&row)?;
        let way = self.bridge_for(&row, Action::Interrupt)?;
        let turn = params.turn_id;
        let is_running = |row: &Conversation| row.turn.as_ref().is_some_and(|running| running.id == turn);
        if !is_running(&row) {
            return Err(refusal(Obstacle::turn_over()));
        }
        // Before the turn ends, or the next prompt would begin at once.
        self.hold_queue(&row, true).await;
        let record = attempt.record(&row, Via::Bridge, Object::Turn(turn.clone()));
        let outcome = self.command(&way, record, Command::Interrupt { turn: turn.clone() }).await;
        match &outcome {
            Ok(receipt) if receipt.state == ReceiptState::Applied => {
                self.row_when(row.id, Instant::now() + ROW_PATIENCE, |row| !is_running(row)).await;
            }
            Err(_) if row.queued_prompts.iter().all(|prompt| !prompt.held) => self.hold_queue(&row, false).await,
            _ => {}
        }
        outcome
    }

    async fn respond(
        self: &Arc<Self>,
        attempt: &Attempt,
        row: Arc<Conversation>,
        params: RespondParams,
    ) -> Result<Receipt> {
        self.standing(&attempt.actor).check("answer a request")?;
        let row = self.after_redial(row, Action::Respond).await;
        if row.is_ended() {
            return Err(refusal(Obstacle::request_gone()));
        }
        rules::may_act(&row)?;
        let way = self.bridge_for(&row, Action::Respond)?;
        let id = params.request_id.clone();
        let request = row.requests.iter().find(|request| request.id == id);
        let request = request.ok_or_else(|| refusal(Obstacle::request_gone()))?;
        let object =
            Object::Request { id: id.clone(), tool_call_id: request.tool_call_id.clone(), decision: params.decision };
        let record = attempt.record(&row, Via::Bridge, object);
        let response = rules::response(request, params)?;
        let receipt = self.command(&way, record, Command::Respond { request: id.clone(), response }).await?;
        if receipt.state == ReceiptState::Applied {
            let is_gone = |row: &Conversation| row.requests.iter().all(|request| request.id != id);
            self.row_when(row.id, Instant::now() + ROW_PATIENCE, is_gone).await;
        }
        Ok(receipt)
    }

    async fn kill(&self, attempt: &Attempt, row: &Conversation, params: &KillParams) -> Result<Receipt> {
        rules::may_kill(params.force || row.managed)?;
        let pane = self.confirm(row).await?;
        pane.may_close()?;
        self.promise(attempt.record(&pane.row, Via::Keys, Object::Pane)).await?;
        let has_interrupted = self.end_turn(&pane.row).await;
        let id = attempt.command_id();
        match pane.close(&self.parts.grant).await {
            Ok(()) => self.amend(id, |record| record.apply(None)).await,
            Err(failure @ (Failure::NoAnswer(_) | Failure::BadReply(_))) => {
                Err(self.doubt(id, &failure, "the pane may have been closed").await)
            }
            Err(failure) => {
                let mut error = herdr_error(&failure);
                if has_interrupted {
                    error.message += "; the pane is open, but the agent was told to stop its turn";
                }
                Err(self.refuse(id, error).await)
            }
        }
    }

    /// A turn can outlive its terminal, as Codex's does in its daemon. Returns whether it was told to stop.
    pub async fn end_turn(&self, row: &Conversation) -> bool {
        let Some((way, turn)) = self.way_to(row, Action::Interrupt).zip(row.turn.as_ref()) else { return false };
        let command = Command::Interrupt { turn: turn.id.clone() };
        let Ok(word) = self.parts.bridges.send(&self.parts.grant, &way.key, way.agent_pid, command) else {
            return false;
        };
        let _ = tokio::time::timeout(ROW_PATIENCE, word).await;
        true
    }

    async fn confirm_target(&self, target: &str) -> Result<ConfirmedPane> {
        let row = self.parts.api.find_to_act(target).await?;
        self.confirm(&row).await
    }

    pub async fn locate(&self, target: &str) -> Result<Place> {
        Ok(self.confirm_target(target).await?.place())
    }

    pub async fn focus(&self, target: &str) -> Result<Place> {
        let pane = self.confirm_target(target).await?;
        pane.focus(&self.parts.grant).await.map_err(|failure| herdr_error(&failure))?;
        Ok(pane.place())
    }
}
