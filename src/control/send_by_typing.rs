//! Sending a prompt or a command through the pane, and finding out whether it arrived.

use std::time::Duration;

use tokio::time::{Instant, timeout};

use super::{
    controller::{Controller, REPLY_TIMEOUT},
    pane_typist::{CommandOutcome, PaneTypist, TypingError, not_submitted, unknown_command},
    preconditions::{self, PromptText},
    send_prompt::{PromptDelivery, has_ended_turn},
};
use crate::{
    bridge::BridgeCommand,
    dialogs::DialogCheck,
    model::{Action, Code, Conversation, Reason, Receipt, ReceiptState, Refusal, Result, Status, Time, Via},
    store::ActRecord,
};

/// How long to wait for a turn if the transcript cannot show the text: it is a command, or the agent has no reader.
const TURN_START_TIMEOUT: Duration = Duration::from_secs(2);
/// herdr sends no event when its count of status changes goes up, so the count is polled.
const HERDR_POLL_INTERVAL: Duration = Duration::from_millis(250);

impl Controller {
    pub(super) async fn deliver_by_typing(&self, delivery: PromptDelivery<'_>, row: &Conversation) -> Result<Receipt> {
        // A bridge that interrupts but takes no prompt belongs to an agent that was stopped in its terminal. That agent
        // may have put the stopped prompt back in its input box.
        let is_stopped = row.control.is_bridged(Action::Interrupt) && self.find_bridge(row, Action::Prompt).is_none();
        let needs_pasting = delivery.prompt.needs_pasting(&row.provider);
        // The bridge that would have carried the image has gone since the row was read.
        if delivery.prompt.has_image() && !needs_pasting {
            return Err(preconditions::refusal_error(Refusal::cannot_attach_image()));
        }
        if is_stopped {
            preconditions::check_typable_after_stop(&row.provider, &delivery.prompt)?;
        } else {
            preconditions::check_typable(&row.provider, &delivery.prompt)?;
        }
        let pane = self.confirm_pane(row).await?;
        preconditions::check_can_send(&pane.row, delivery.steer)?;
        let record = self.prepare_send(&delivery, &pane.row, Via::Keys).await;
        let may_stash = needs_pasting || (is_stopped && !delivery.prompt.is_command);
        let mut typist = PaneTypist::prepare(pane, delivery.steer, may_stash).await?;
        typist.images = delivery.prompt.image_paths();
        self.record_send(&delivery, record.clone()).await?;
        self.allow_reading(row, &delivery.prompt);
        let id = record.id();
        if let Err(error) = self.check_still_allowed(delivery.attempt) {
            return Err(self.settle_as_dropped(id, error).await);
        }
        match typist
            .submit(&self.deps.grant, &delivery.prompt.text, || self.check_still_allowed(delivery.attempt))
            .await
        {
            Ok(()) => {}
            Err(TypingError::NotSubmitted(error)) => return Err(self.settle_as_dropped(id, error).await),
            Err(TypingError::Unknown(failure)) => {
                return Err(self.leave_unconfirmed(id, &failure, "the prompt may have been sent").await);
            }
        }
        let receipt = if delivery.prompt.is_command {
            self.settle_command(&record, &typist, &delivery.prompt.text).await?
        } else {
            record.receipt.clone()
        };
        // A command that has only opened a menu has begun no turn.
        if delivery.prompt.is_command && self.deps.dialogs.check(&typist.pane.row).await == DialogCheck::Dialog {
            return Ok(receipt);
        }
        self.wait_for_typed_prompt(&record, receipt, &typist, &delivery.prompt).await
    }

    /// Tells the bridge of a typed prompt's files. No reply is awaited: if this is lost, the agent only asks first.
    fn allow_reading(&self, row: &Conversation, prompt: &PromptText) {
        let paths: Vec<_> = prompt.attachments.iter().map(|file| file.path.clone()).collect();
        if let Some(route) = self.find_bridge(row, Action::AttachFile).filter(|_| !paths.is_empty()) {
            let command = BridgeCommand::AllowReading(paths);
            let _ = self.deps.bridges.send(&self.deps.grant, &route.key, route.agent_pid, command);
        }
    }

    /// A command leaves nothing in the transcript, so only the screen shows its outcome.
    async fn settle_command(&self, record: &ActRecord, typist: &PaneTypist, text: &str) -> Result<Receipt> {
        match typist.command_outcome(text).await {
            CommandOutcome::Accepted => self.settle(record.id(), |record| record.mark_applied(None)).await,
            CommandOutcome::Rejected(line) => {
                typist.erase(&self.deps.grant, text).await;
                Err(self.settle_as_dropped(record.id(), unknown_command(&line)).await)
            }
            CommandOutcome::Unknown => Ok(record.receipt.clone()),
        }
    }

    /// Waits until a turn has begun and, where possible, until the transcript shows the typed prompt.
    async fn wait_for_typed_prompt(
        &self,
        record: &ActRecord,
        mut receipt: Receipt,
        typist: &PaneTypist,
        prompt: &PromptText,
    ) -> Result<Receipt> {
        let before = &typist.pane.row;
        let expects_entry = !prompt.is_command && before.views.transcript.reason != Some(Reason::UnsupportedProvider);
        let deadline = Instant::now() + if expects_entry { REPLY_TIMEOUT } else { TURN_START_TIMEOUT };
        let mut index = self.deps.index.clone();
        while Instant::now() < deadline {
            let row = self.row(before.id).await?;
            if expects_entry && receipt.state != ReceiptState::Applied && self.is_in_transcript(record).await {
                receipt = self.settle(record.id(), |record| record.mark_applied(None)).await?;
            }
            if !receipt.turn_started && has_turn_started(&row, before, receipt.at, prompt.is_command) {
                receipt = self.record_turn_started(&receipt, before, &row).await?;
            }
            if receipt.turn_started && (receipt.state == ReceiptState::Applied || !expects_entry) {
                return Ok(receipt);
            }
            // A turn can be over between two of the index's reads. herdr's counter still shows it.
            let is_quiet = timeout(HERDR_POLL_INTERVAL, index.changed()).await.is_err();
            if is_quiet
                && !receipt.turn_started
                && !prompt.is_command
                && !row.status_confirmed
                && typist.pane.has_been_busy_and_is_idle().await
            {
                receipt = self.record_turn_started(&receipt, before, &row).await?;
            }
        }
        if receipt.state != ReceiptState::Applied && typist.input_box_holds(&prompt.text).await {
            return Err(not_submitted("it is still in the input box after Enter"));
        }
        let has_no_trace = receipt.state != ReceiptState::Applied && !receipt.turn_started;
        if has_no_trace
            && expects_entry
            && let Some(line) = typist.prompt_rejection(&prompt.text).await
        {
            let error = Code::StateConflict.because("prompt_refused", format!("the agent refused the prompt: {line}"));
            return Err(self.settle_as_dropped(record.id(), error).await);
        }
        Ok(receipt)
    }

    async fn is_in_transcript(&self, record: &ActRecord) -> bool {
        let entries = self.entries_since(record).await.unwrap_or_default();
        record.prompt().is_some_and(|prompt| entries.iter().any(|entry| prompt.mark.fits(entry)))
    }
}

/// Whether a turn is under way, or has been since `sent_at`.
fn has_turn_started(row: &Conversation, before: &Conversation, sent_at: Time, is_command: bool) -> bool {
    let is_busy = match row.status {
        // A command may only open a menu, and an agent that names its turns is also busy while it does that.
        Status::Working if is_command => !row.status_confirmed,
        Status::Blocked if is_command => false,
        Status::Working | Status::Blocked => !row.background_work,
        _ => false,
    };
    row.turn.is_some() || is_busy || has_ended_turn(row, before, sent_at)
}
