//! The queue of prompts that wait for their agent to be idle, and `prompt.cancel`.

use std::{sync::Arc, time::Duration};

use tokio::time::Instant;
use uuid::Uuid;

use super::{
    attempt::Attempt,
    controller::{Controller, ROW_UPDATE_TIMEOUT},
    locks::ActKind,
    pipeline::ActHandler,
    preconditions::{self, PromptText, refusal_error},
    send_prompt::PromptDelivery,
};
use crate::{
    access::Operation,
    model::{
        Action, CancelParams, CommandId, Conversation, Error, Phase, Receipt, ReceiptState, Refusal, Result, Status,
        Time, TurnOutcome, Via,
    },
    store::{ActDetails, ActRecord, Actor, QueueEntry, StoredPrompt, Transaction, Uptime},
};

const MAX_QUEUED_PROMPTS: usize = 20;
/// How long a prompt that cannot be typed waits for a lost bridge to reconnect. It is then dropped.
const BRIDGE_RETURN_TIMEOUT: Duration = Duration::from_secs(20);

impl ActHandler for CancelParams {
    type Target = Arc<Conversation>;

    fn attempt(&self, actor: Actor) -> Attempt {
        Attempt::new(actor, self, &self.command_id)
    }

    async fn resolve(&self, controller: &Controller, attempt: &mut Attempt) -> Result<(Self::Target, Operation)> {
        let row = controller.find_target(attempt, &self.target).await?;
        let queued = controller.queued_prompt(&row, &self.prompt_command_id)?;
        let operation = controller.cancel_operation(&attempt.actor, &row, &queued);
        Ok((row, operation))
    }

    async fn execute(self, controller: &Arc<Controller>, attempt: &Attempt, row: Self::Target) -> Result<Receipt> {
        let prompt = self.prompt_command_id;
        let record =
            attempt.new_record(&row, Via::None, ActDetails::QueuedPrompt(prompt.clone()), controller.store().now());
        let cancel = move |transaction: &mut Transaction| {
            transaction.insert(record);
            let change =
                |queued: &mut ActRecord| queued.mark_dropped("canceled", "it was cancelled while it was queued");
            transaction.update_queued(&prompt, change)?.ok_or_else(prompt_gone)?;
            transaction.update(&self.command_id, |record| record.mark_applied(None))
        };
        let record = controller.record_intent(attempt, cancel).await?;
        controller.publish_queue(&row).await;
        Ok(record.receipt)
    }
}

pub(super) fn prompt_gone() -> Error {
    refusal_error(Refusal::new("prompt_gone", "that prompt is not in this conversation's queue"))
}

impl Controller {
    pub(super) fn queue_of(&self, row: &Conversation) -> Vec<Arc<ActRecord>> {
        self.deps.store.cache().queue(|id| row.has_id(id))
    }

    pub(super) fn queued_prompt(&self, row: &Conversation, id: &CommandId) -> Result<Arc<ActRecord>> {
        self.queue_of(row).into_iter().find(|record| record.id() == id).ok_or_else(prompt_gone)
    }

    pub(super) fn cancel_operation(&self, actor: &Actor, row: &Conversation, queued: &ActRecord) -> Operation {
        Operation::Cancel {
            target_descends_from_caller: self.authorizer().is_ancestor_of(actor, row),
            was_queued_by_caller: self.authorizer().is_same_agent(actor, &queued.actor),
        }
    }

    pub(super) async fn enqueue(
        self: &Arc<Self>,
        attempt: &Attempt,
        row: Arc<Conversation>,
        prompt: PromptText,
        not_before: Option<Time>,
    ) -> Result<Receipt> {
        let row = self.wait_for_previous_bridge(row).await;
        // A prompt of ours that is on its way would otherwise seem to have been typed after this one.
        let prompt_lock = if not_before.is_some() { Some(self.prompt_locks.lock(&row).await) } else { None };
        let queue_lock = self.act_locks.lock(ActKind::Queue, &row).await;
        let row = self.row(row.id).await?;
        preconditions::check_can_act(&row)?;
        preconditions::check_can_attach(&row, &prompt)?;
        if !row.control.is_bridged(Action::Prompt) || prompt.needs_pasting(&row.provider) {
            preconditions::check_typable(&row.provider, &prompt)?;
        }
        if self.queue_of(&row).len() >= MAX_QUEUED_PROMPTS {
            return Err(Error::busy("queued prompts for one conversation", MAX_QUEUED_PROMPTS));
        }
        let mut record =
            attempt.new_record(&row, row.control.via, ActDetails::Prompt(StoredPrompt::default()), self.store().now());
        record.receipt.state = ReceiptState::Queued;
        record.receipt.not_before = not_before;
        let schedule = match not_before {
            Some(time) => Some(Box::new(self.new_schedule(&row, time).await)),
            None => None,
        };
        let earlier_interrupt = interrupted_at(&row);
        let insert = move |transaction: &mut Transaction| {
            let mark = prompt.mark();
            let mut entry = QueueEntry::new(prompt.text, transaction.next_queue_number(), transaction.now);
            entry.attachments = prompt.attachments.into_iter().map(|file| file.upload.id).collect();
            entry.schedule = schedule;
            entry.released_after = earlier_interrupt;
            record.details = ActDetails::Prompt(StoredPrompt { mark, queue_entry: Some(entry), turn: None });
            transaction.insert(record);
            Ok(())
        };
        self.record_intent(attempt, insert).await?;
        drop((queue_lock, prompt_lock));
        // Whoever asks for a prompt later has not asked for the held ones now.
        if not_before.is_none() {
            self.set_queue_held(&row, false).await;
        }
        // A device may have been revoked while its prompt was being written.
        self.drop_unauthorized_prompts().await;
        self.send_next_if_idle(row.id).await;
        self.publish_queue(&row).await;
        self.receipt(attempt.command_id()).await
    }

    /// Moves the first prompt of a `run` to the head of its new conversation's queue, and tries to send it.
    pub async fn queue_first_prompt(self: &Arc<Self>, id: &CommandId, conversation: Uuid) -> Result<()> {
        let id = id.clone();
        let queue = move |transaction: &mut Transaction| {
            let change = |record: &mut ActRecord| {
                if let ActDetails::NewAgent(Some(prompt)) = &record.details {
                    record.details = ActDetails::Prompt(prompt.clone());
                    record.receipt.conversation_id = conversation;
                }
            };
            transaction.update_queued(&id, change)
        };
        self.deps.store.transact(queue).await?;
        self.publish_intents().await;
        self.send_next_if_idle(conversation).await;
        Ok(())
    }

    /// Refuses a prompt that would overtake the first prompt of a `run`.
    pub(super) fn check_first_prompt_has_gone(&self, row: &Conversation) -> Result<()> {
        if row.phase != Some(Phase::Starting) || row.status != Status::Idle {
            return Ok(());
        }
        let is_first_prompt = |record: &Arc<ActRecord>| match &record.details {
            ActDetails::NewAgent(prompt) => prompt.is_some(),
            _ => record.queue_entry().is_some_and(|entry| entry.number == QueueEntry::FIRST_PROMPT),
        };
        let cache = self.deps.store.cache();
        let queued = cache.queued_runs.values().chain(cache.queued_prompts.values());
        if queued.filter(|record| row.has_id(record.receipt.conversation_id)).any(is_first_prompt) {
            return Err(refusal_error(Refusal::new("not_started", "the agent has yet to get its first prompt")));
        }
        Ok(())
    }

    /// The background loop would send the prompt too, but only after the caller had been told that it is queued.
    pub(super) async fn send_next_if_idle(self: &Arc<Self>, id: Uuid) {
        if let Some(row) = self.row(id).await.ok().filter(|row| row.status == Status::Idle) {
            let _prompt_lock = self.prompt_locks.lock(&row).await;
            self.advance_queue(id).await;
        }
    }

    /// Drops the queued prompts of callers who may no longer act at all, such as a revoked device.
    pub async fn drop_unauthorized_prompts(&self) {
        let queued = self.deps.store.cache().queue(|_| true);
        for record in queued {
            if let Err(error) = self.deps.authorizer.check_may_act(&record.actor) {
                self.update_queued(record.id(), move |record| record.mark_dropped_for(&error)).await;
                if let Ok(row) = self.row(record.receipt.conversation_id).await {
                    self.publish_queue(&row).await;
                }
            }
        }
    }

    /// Changes nothing if the prompt has left the queue meanwhile.
    pub(super) async fn update_queued(&self, id: &CommandId, change: impl FnOnce(&mut ActRecord) + Send + 'static) {
        let id = id.clone();
        let _ = self.deps.store.record_outcome(move |transaction| transaction.update_queued(&id, change)).await;
        self.publish_intents().await;
    }

    /// Publishes the queue, and waits until the row shows it.
    pub(super) async fn publish_queue(&self, row: &Conversation) {
        self.publish_intents().await;
        let is_shown = |row: &Conversation| row.queued_prompts.len() == self.queue_of(row).len();
        self.wait_for_row(row.id, Instant::now() + ROW_UPDATE_TIMEOUT, is_shown).await;
    }

    /// Holds every queued prompt of a conversation, or releases all but those that a typed prompt holds.
    pub(super) async fn set_queue_held(&self, row: &Conversation, is_held: bool) {
        // A release also marks prompts that are not held yet, or the last interrupt would hold them later.
        let released_after = if is_held { None } else { interrupted_at(row) };
        let mut queue = self.queue_of(row);
        let must_change = |entry: &QueueEntry| {
            let has_new_interrupt = released_after.is_some() && entry.released_after != released_after;
            !entry.is_held_by_typing() && (entry.is_held != is_held || has_new_interrupt)
        };
        queue.retain(|record| record.queue_entry().is_some_and(must_change));
        if queue.is_empty() {
            return;
        }
        let change_all = move |transaction: &mut Transaction| {
            let now = transaction.now;
            for record in queue {
                transaction.update_queued(record.id(), |record| set_held(record, is_held, released_after, now))?;
            }
            Ok(())
        };
        let _ = self.deps.store.record_outcome(change_all).await;
        self.publish_intents().await;
    }

    /// Sends the next queued prompt if the agent is ready for it. The caller holds the row's prompt lock.
    pub(super) async fn advance_queue(self: &Arc<Self>, id: Uuid) {
        let Some(row) = self.row(id).await.ok().filter(|row| !row.is_ended()) else {
            return self.drop_queue_of_ended(id).await;
        };
        let unchecked = self.hold_after_typing(&row).await;
        let mut queue = self.queue_of(&row);
        if queue.iter().filter_map(|record| record.queue_entry()).any(|entry| self.must_be_held(entry, &row)) {
            return self.set_queue_held(&row, true).await;
        }
        queue.retain(|record| !unchecked.contains(record.id()));
        let Some(record) = next_to_send(&queue, Time::now()).cloned() else { return };
        let Some(entry) = record.queue_entry() else { return };
        // A starting agent is idle for a moment before its first prompt joins this queue.
        if row.phase == Some(Phase::Starting) && entry.number != QueueEntry::FIRST_PROMPT {
            return;
        }
        if row.status != Status::Idle || row.refusal().is_some() {
            return;
        }
        let is_command = record.prompt().is_some_and(|prompt| prompt.mark.is_command());
        let attempt =
            Attempt::for_queued(&record, self.authorizer().prompt_operation(&record.actor, &row, is_command).await);
        if let Err(error) = self.check_still_allowed(&attempt) {
            return self.update_queued(record.id(), move |record| record.mark_dropped_for(&error)).await;
        }
        let attachments = match self.claim_uploads(&record.actor, &entry.attachments).await {
            Ok(attachments) => attachments,
            Err(error) => return self.update_queued(record.id(), move |record| record.mark_dropped_for(&error)).await,
        };
        let prompt = PromptText { text: entry.text.clone(), is_command, attachments };
        let delivery =
            PromptDelivery { attempt: &attempt, prompt, steer: false, queued: Some(ActRecord::clone(&record)) };
        let Err(error) = self.deliver(delivery, row).await else { return };
        tracing::debug!(command_id = %record.id(), "a queued prompt did not go: {error}");
        self.record_send_failure(&record, error).await;
    }

    /// Whether a turn has been interrupted since a prompt that is not held was queued or released.
    fn must_be_held(&self, entry: &QueueEntry, row: &Conversation) -> bool {
        let interrupt = interrupted_at(row).filter(|at| !entry.is_held && entry.released_after != Some(*at));
        interrupt.is_some_and(|at| at > earliest_release_time(entry, self.store().now(), Time::now()))
    }

    /// Records why a queued prompt was not sent, or drops it if it would otherwise block its queue for ever.
    async fn record_send_failure(&self, record: &ActRecord, error: Error) {
        let now = self.store().now();
        let earlier = record.queue_entry().and_then(|entry| entry.lacks_bridge_since);
        let reasons = [preconditions::WOULD_RUN, Refusal::cannot_attach_image().reason];
        let lacks_bridge_since =
            error.reason().is_some_and(|reason| reasons.contains(&reason)).then(|| earlier.unwrap_or(now));
        if lacks_bridge_since.is_some_and(|since| now.since(since) > BRIDGE_RETURN_TIMEOUT) {
            return self.update_queued(record.id(), move |record| record.mark_dropped_for(&error)).await;
        }
        if record.receipt.note.as_ref() == Some(&error.message) {
            return;
        }
        let change = move |record: &mut ActRecord| {
            record.receipt.note = Some(error.message);
            if let Some(entry) = record.queue_entry_mut() {
                entry.lacks_bridge_since = lacks_bridge_since;
            }
        };
        self.update_queued(record.id(), change).await;
    }

    async fn drop_queue_of_ended(&self, id: Uuid) {
        let row = self.deps.index.view().listing.get(id).cloned();
        let queue =
            self.deps.store.cache().queue(|other| other == id || row.as_ref().is_some_and(|row| row.has_id(other)));
        for record in queue {
            let change =
                |record: &mut ActRecord| record.mark_dropped("ended", "the conversation ended while it was queued");
            self.update_queued(record.id(), change).await;
        }
    }
}

/// Prompts without a time go in their order. Those with one follow in the order of their times, and block nothing.
fn next_to_send(queue: &[Arc<ActRecord>], now: Time) -> Option<&Arc<ActRecord>> {
    let entries = || queue.iter().filter_map(|record| Some((record, record.queue_entry()?)));
    let asked_for = entries().find(|(_, entry)| entry.goes_first);
    let oldest = entries().find(|(_, entry)| entry.schedule.is_none());
    let mut scheduled: Vec<_> = entries().filter(|(_, entry)| entry.schedule.is_some()).collect();
    scheduled.sort_by_key(|(_, entry)| entry.not_before());
    let mut candidates = asked_for.into_iter().chain(oldest).chain(scheduled);
    candidates.find(|(_, entry)| entry.may_go(now)).map(|(record, _)| record)
}

pub(super) fn set_held(record: &mut ActRecord, is_held: bool, released_after: Option<Time>, now: Uptime) {
    if let Some(entry) = record.queue_entry_mut().filter(|entry| !entry.is_held_by_typing()) {
        entry.is_held = is_held;
        entry.goes_first &= !is_held;
        entry.released_at = Time::now();
        entry.released_uptime = Some(now);
        entry.released_after = released_after;
    }
}

pub(super) fn interrupted_at(row: &Conversation) -> Option<Time> {
    row.last_turn.as_ref().filter(|turn| turn.outcome == TurnOutcome::Interrupted)?.ended_at
}

/// When a prompt was released: the stored time, or the current time less the prompt's age, whichever is earlier.
/// So a later interrupt always holds the prompt, even if the clock has been set back since the release.
fn earliest_release_time(entry: &QueueEntry, uptime: Uptime, now: Time) -> Time {
    let age = entry.released_uptime.map(|released| uptime.since(released)).unwrap_or_default();
    entry.released_at.min(now.shifted(-i64::try_from(age.as_millis()).unwrap_or_default()))
}
