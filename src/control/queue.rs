//! Prompts that we hold until their agent is idle.

use std::{sync::Arc, time::Duration};

use tokio::time::Instant;

use super::{
    attempt::Attempt,
    controller::Controller,
    input_box,
    journal::{Object, Record, Waiting},
    prompt::Manner,
    rules::{self, refusal},
};
use crate::model::{
    Action, CommandId, Conversation, DeviceId, Error, Obstacle, Receipt, ReceiptState, Result, Status, Time,
    TurnOutcome, Via,
};

const MAX_QUEUED: usize = 20;
/// How long a change of the queue waits for its row to show it.
const ROW_PATIENCE: Duration = Duration::from_secs(1);

impl Controller {
    pub(super) fn queue_of(&self, row: &Conversation) -> Vec<Record> {
        self.journal.queue(|id| row.has_id(id))
    }

    pub(super) async fn enqueue(
        self: &Arc<Self>,
        mut record: Record,
        row: &Arc<Conversation>,
        text: String,
    ) -> Result<Receipt> {
        rules::may_act(row)?;
        if !row.control.bridges(Action::Prompt) && !input_box::is_known(&row.provider) {
            let explanation = "a queued prompt needs a bridge or an input box that we know, and this agent has neither";
            return Err(refusal(Obstacle::new("no_bridge", explanation)));
        }
        if self.queue_of(row).len() >= MAX_QUEUED {
            return Err(Error::busy("queued prompts for one conversation", MAX_QUEUED));
        }
        let id = record.receipt.command_id.clone();
        record.receipt.state = ReceiptState::Queued;
        record.receipt.via = row.control.via;
        if let Some(prompt) = record.prompt_mut() {
            let number = self.journal.next_queue_number();
            prompt.waiting = Some(Waiting { text, number, is_held: false, released_at: Time::now() });
        }
        self.promise(record).await?;
        self.hold_queue(row, false).await;
        self.advance_queue(self.row(row.id).await?).await;
        self.show_queue(row).await;
        self.receipt(&id)
    }

    pub(super) async fn cancel(&self, attempt: &Attempt, row: &Conversation, prompt: &CommandId) -> Result<Receipt> {
        let queued = self.queue_of(row).into_iter().find(|record| record.receipt.command_id == *prompt);
        let gone = || refusal(Obstacle::new("prompt_gone", "that prompt is not in this conversation's queue"));
        let mut queued = queued.ok_or_else(gone)?;
        self.promise(attempt.record(row, Via::None, Object::QueuedPrompt(prompt.clone()))).await?;
        // Durably, or a restart would send it after all.
        queued.drop_because("canceled", "it was cancelled while it was queued");
        let journal = self.journal.clone();
        let dropped = queued.clone();
        if let Err(error) = crate::platform::blocking(move || journal.promise(dropped)).await? {
            return Err(self.refuse(attempt.command_id(), error).await);
        }
        self.log_outcome(&queued).await;
        self.show_queue(row).await;
        self.amend(attempt.command_id(), |record| record.apply(None)).await
    }

    /// Drops every prompt that a revoked device had queued.
    pub async fn drop_queued_by(&self, is_revoked: impl Fn(&DeviceId) -> bool) {
        let is_doomed =
            |record: &Record| record.waiting().is_some() && record.line.device_id.as_ref().is_some_and(&is_revoked);
        for record in self.journal.select(is_doomed) {
            let row = self.parts.index.view().listing.get(record.receipt.conversation_id).cloned();
            // It may be leaving the queue just now.
            let _row = self.rows.lock(&row.clone().unwrap_or_default()).await;
            let change = |record: &mut Record| {
                if record.waiting().is_some() {
                    record.drop_because("device_revoked", "the device that queued it was revoked");
                }
            };
            let _ = self.amend(&record.receipt.command_id, change).await;
            if let Some(row) = row {
                self.show_queue(&row).await;
            }
        }
    }

    /// Returns once the row shows the queue as it is.
    async fn show_queue(&self, row: &Conversation) {
        self.publish_intents().await;
        let count = self.queue_of(row).len();
        self.row_when(row.id, Instant::now() + ROW_PATIENCE, |row| row.queued_prompts.len() == count).await;
    }

    /// Holds every queued prompt of a conversation, or releases them all.
    pub(super) async fn hold_queue(&self, row: &Conversation, is_held: bool) {
        let queue = self.queue_of(row);
        for record in &queue {
            let change = move |record: &mut Record| {
                if let Some(waiting) = record.prompt_mut().and_then(|prompt| prompt.waiting.as_mut()) {
                    waiting.is_held = is_held;
                    waiting.released_at = Time::now();
                }
            };
            let _ = self.amend(&record.receipt.command_id, change).await;
        }
        if !queue.is_empty() {
            self.publish_intents().await;
        }
    }

    /// Sends the oldest queued prompt if its time has come. The caller holds the row's lock.
    pub(super) async fn advance_queue(self: &Arc<Self>, row: Arc<Conversation>) {
        let Some(record) = self.queue_of(&row).into_iter().next() else { return };
        let Some(waiting) = record.waiting().filter(|waiting| !waiting.is_held).cloned() else { return };
        let interrupted = row.last_turn.as_ref().filter(|turn| turn.outcome == TurnOutcome::Interrupted);
        if interrupted.and_then(|turn| turn.ended_at).is_some_and(|at| at > waiting.released_at) {
            return self.hold_queue(&row, true).await;
        }
        if row.status != Status::Idle || row.obstacle().is_some() {
            return;
        }
        let id = record.receipt.command_id.clone();
        let Err(error) = self.deliver(record, row, &waiting.text, Manner::FromQueue).await else { return };
        tracing::debug!(command_id = %id, "a queued prompt did not go: {error}");
        let is_news =
            |receipt: Receipt| receipt.state == ReceiptState::Queued && receipt.note.as_ref() != Some(&error.message);
        if self.receipt(&id).is_ok_and(is_news) {
            let _ = self.amend(&id, |record| record.receipt.note = Some(error.message)).await;
        }
    }
}
