//! `request.respond`: approving, denying or answering an agent's request.

use std::{sync::Arc, time::Duration};

use tokio::time::Instant;

use super::{
    answers,
    attempt::Attempt,
    controller::{Controller, ROW_UPDATE_TIMEOUT},
    locks::ActKind,
    pipeline::ActHandler,
    preconditions::{self, refusal_error},
};
use crate::{
    access::Operation,
    bridge::BridgeCommand,
    dialogs::is_dialog_id,
    model::{
        Action, Conversation, Receipt, ReceiptState, Refusal, RespondParams, Result, Status, Via,
        text::{digest, json_line},
    },
    store::{ActDetails, Actor},
};

/// After the sidecar starts, a request is listed again only once the bridge connection that reported it is back.
/// A bridge may have several connections, and all are back within this time.
const REQUESTS_RESTORE_TIMEOUT: Duration = Duration::from_secs(5);

impl ActHandler for RespondParams {
    type Target = Arc<Conversation>;

    fn attempt(&self, actor: Actor) -> Attempt {
        // A secret could be guessed from its digest, so the answers are left out until they are known to hold none.
        let mut attempt = Attempt::new(actor, &Self { answers: None, ..without_typed(self) }, &self.command_id);
        attempt.other_digest = Some(Attempt::digest_of(&without_typed(self)));
        attempt.audit_line.digest = self.message.as_ref().map(|message| digest(message.as_bytes()));
        attempt.audit_line.request_id = Some(self.request_id.clone());
        attempt.audit_line.decision = Some(self.decision);
        attempt
    }

    async fn resolve(&self, controller: &Controller, attempt: &mut Attempt) -> Result<(Self::Target, Operation)> {
        let row = controller.find_target(attempt, &self.target).await?;
        let request = row.requests.iter().find(|request| request.id == self.request_id);
        if let Some((request, answers)) = request.zip(self.answers.as_ref())
            && !request.questions.is_empty()
            && !request.asks_for_secret()
        {
            attempt.digest = Attempt::digest_of(&without_typed(self));
            attempt.audit_line.digest = Some(digest(json_line(answers).as_bytes()));
        }
        Ok((row, Operation::Respond))
    }

    async fn execute(self, controller: &Arc<Controller>, attempt: &Attempt, row: Self::Target) -> Result<Receipt> {
        let id = self.request_id.clone();
        let is_known = |row: &Conversation| {
            let is_idle = row.status == Status::Idle && row.control.is_bridged(Action::Respond);
            is_idle
                || is_dialog_id(&id)
                || row.is_ended()
                || row.requests.iter().any(|request| request.id == id && request.answerable)
        };
        controller.wait_for_row(row.id, controller.started_at + REQUESTS_RESTORE_TIMEOUT, is_known).await;
        let _respond_lock = controller.act_locks.lock(ActKind::Respond, &row).await;
        let row = controller.row(row.id).await?;
        if row.is_ended() {
            return Err(refusal_error(Refusal::request_gone()));
        }
        if let Some(dialog) = row.screen_dialog().filter(|dialog| dialog.id == id) {
            return controller.answer_dialog(attempt, &row, dialog, self).await;
        }
        if let Some(refusal) = controller.recent_answers.refusal(&id).filter(|_| !row.has_request(&id)) {
            return Err(refusal_error(refusal));
        }
        if is_dialog_id(&id) {
            return Err(refusal_error(Refusal::request_gone()));
        }
        preconditions::check_can_act(&row)?;
        let route = controller.require_bridge(&row, Action::Respond)?;
        let Some(request) = row.requests.iter().find(|request| request.id == id) else {
            return Err(refusal_error(missing_request_reason(&row)));
        };
        let decision = self.decision;
        let details = ActDetails::Request { id: id.clone(), tool_call_id: request.tool_call_id.clone(), decision };
        let response = answers::build_response(request, self)?;
        controller
            .record_simple_intent(attempt, attempt.new_record(&row, Via::Bridge, details, controller.store().now()))
            .await?;
        let command = BridgeCommand::Respond { request: id.clone(), response };
        let receipt = controller.call_bridge(attempt, &route, command, None).await?;
        if receipt.state == ReceiptState::Applied {
            controller.recent_answers.add(id.clone(), decision);
            controller.wait_for_row(row.id, Instant::now() + ROW_UPDATE_TIMEOUT, |row| !row.has_request(&id)).await;
        }
        Ok(receipt)
    }
}

/// The same answer under the same `command_id` is a repeat, whether it comes from `answer` or from a program.
fn without_typed(params: &RespondParams) -> RespondParams {
    RespondParams { typed: false, ..params.clone() }
}

/// A dialog that no bridge describes may be the requested one, and then we cannot say that the request has gone.
fn missing_request_reason(row: &Conversation) -> Refusal {
    let has_unknown_dialog = row.status == Status::Blocked && row.requests.iter().all(|request| !request.answerable);
    if has_unknown_dialog || row.status == Status::Unknown {
        return Refusal::new("request_unknown", "it is not known whether that request is still open");
    }
    Refusal::request_gone()
}
