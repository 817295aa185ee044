//! `prompt.send`: getting a prompt to an agent.

use std::sync::Arc;

use tokio::time::Instant;

use super::{
    attempt::Attempt,
    bridge_call::BridgeRoute,
    controller::{Controller, REPLY_TIMEOUT},
    pipeline::ActHandler,
    preconditions::{self, PromptText, refusal_error},
    scheduled_prompts,
};
use crate::{
    access::Operation,
    bridge::BridgeCommand,
    model::{
        Action, Availability, Conversation, Note, Receipt, ReceiptState, Refusal, Result, SendParams, Time, Via, When,
        text::digest,
    },
    platform::locked,
    store::{ActDetails, ActRecord, Actor, StoredPrompt, Transaction},
};

/// A prompt that is about to be sent.
pub struct PromptDelivery<'a> {
    pub attempt: &'a Attempt,
    pub prompt: PromptText,
    pub steer: bool,
    /// The prompt's stored record, if it comes from the queue.
    pub queued: Option<ActRecord>,
}

impl ActHandler for SendParams {
    type Target = (Arc<Conversation>, PromptText);

    fn attempt(&self, actor: Actor) -> Attempt {
        let mut attempt = Attempt::new(actor, self, &self.command_id);
        attempt.audit_line.digest = Some(digest(self.text.as_bytes()));
        attempt
    }

    async fn resolve(&self, controller: &Controller, attempt: &mut Attempt) -> Result<(Self::Target, Operation)> {
        let row = controller.find_target(attempt, &self.target).await?;
        if let Some(time) = self.not_before {
            scheduled_prompts::check_time(time, self.when, Time::now())?;
        }
        let attachments = controller.claim_uploads(&attempt.actor, &self.attachments).await?;
        let prompt = PromptText::with_attachments(&row.provider, &self.text, self.command, attachments)?;
        if attempt.actor.agent().is_some() {
            preconditions::check_mentions_no_file(&row.provider, &prompt)?;
        }
        if self.when != When::Queue && self.not_before.is_none() {
            attempt.interruption = Some(controller.interrupt_tokens.get(&row.id.to_string()));
        }
        let operation = controller.authorizer().prompt_operation(&attempt.actor, &row, prompt.is_command).await;
        Ok(((row, prompt), operation))
    }

    async fn execute(self, controller: &Arc<Controller>, attempt: &Attempt, target: Self::Target) -> Result<Receipt> {
        let (row, prompt) = target;
        if self.when == When::Queue || self.not_before.is_some() {
            return controller.enqueue(attempt, row, prompt, self.not_before).await;
        }
        let _prompt_lock = controller.prompt_locks.lock(&row).await;
        controller.check_still_allowed(attempt)?;
        // The previous prompt may have changed the row.
        let row = controller.row(row.id).await?;
        controller.check_first_prompt_has_gone(&row)?;
        // Either agent's approval mode may have changed during the wait too.
        let authorizer = controller.authorizer();
        authorizer
            .check(&attempt.actor, &authorizer.prompt_operation(&attempt.actor, &row, prompt.is_command).await)?;
        let delivery = PromptDelivery { attempt, prompt, steer: self.when == When::Steer, queued: None };
        let receipt = controller.deliver(delivery, row.clone()).await?;
        if !attempt.was_interrupted() {
            controller.set_queue_held(&row, false).await;
        }
        Ok(receipt)
    }
}

impl Controller {
    /// If the row may have had a bridge before the sidecar started, waits for that bridge to reconnect. Returns the row.
    pub(super) async fn wait_for_previous_bridge(&self, row: Arc<Conversation>) -> Arc<Conversation> {
        let had_bridge = self.deps.store.cache().had_bridge.contains(&row.id);
        // A conversation that only its bridge ties to a pane is stale or in doubt until that bridge has reconnected.
        let is_pane_uncertain = row.availability == Availability::Stale || row.note(Note::ON_SCREEN_UNKNOWN).is_some();
        let may_have_bridge = had_bridge || is_pane_uncertain;
        if may_have_bridge { self.wait_for_bridge(row, Action::Prompt).await } else { row }
    }

    /// Sends a prompt by the bridge if possible, and otherwise types it. The caller holds the row's prompt lock.
    pub(super) async fn deliver(
        self: &Arc<Self>,
        delivery: PromptDelivery<'_>,
        row: Arc<Conversation>,
    ) -> Result<Receipt> {
        let row = self.wait_for_previous_bridge(row).await;
        let row = self.check_for_dialog(row).await?;
        preconditions::check_can_attach(&row, &delivery.prompt)?;
        // A bridge would pass a command on as plain text.
        let must_be_typed = delivery.prompt.is_command || delivery.prompt.needs_pasting(&row.provider);
        let attempt = delivery.attempt;
        let outcome = match self.find_bridge(&row, Action::Prompt) {
            Some(route) if !must_be_typed => self.deliver_by_bridge(delivery, &route, &row).await,
            _ => self.deliver_by_typing(delivery, &row).await,
        };
        if outcome.is_err() {
            self.forget_own_prompt(&row, attempt.command_id()).await;
        }
        locked(&self.delivering).remove(&row.id);
        self.publish_intents().await;
        outcome
    }

    /// Builds the record of a prompt that is about to be sent, and tells the index to expect its turn.
    pub(super) async fn prepare_send(&self, delivery: &PromptDelivery<'_>, row: &Conversation, via: Via) -> ActRecord {
        let page = self.read_transcript(row.id, Some(1), None).await;
        let prompt = StoredPrompt { mark: delivery.prompt.mark(), ..StoredPrompt::default() };
        let mut record = delivery.attempt.new_record(row, via, ActDetails::Prompt(prompt), self.store().now());
        record.receipt.after = page.map(|page| page.after);
        record.receipt.not_before = delivery.queued.as_ref().and_then(|queued| queued.receipt.not_before);
        self.expect_own_prompt(row, record.id(), delivery.prompt.mark()).await;
        if row.turn.is_none() {
            locked(&self.delivering).insert(row.id);
            self.publish_intents().await;
        }
        record
    }

    /// A queued prompt leaves the queue in the same transaction, so a cancel either comes first or finds it gone.
    pub(super) async fn record_send(&self, delivery: &PromptDelivery<'_>, record: ActRecord) -> Result<()> {
        if delivery.queued.is_none() {
            return self.record_simple_intent(delivery.attempt, record).await;
        }
        let leave_queue = move |transaction: &mut Transaction| {
            let id = record.id().clone();
            if transaction.get(&id)?.queue_entry().is_none_or(|entry| entry.is_held) {
                return Err(refusal_error(Refusal::new("prompt_gone", "the prompt has been cancelled or held")));
            }
            transaction.update(&id, |queued| *queued = record).map(drop)
        };
        self.record_intent(delivery.attempt, leave_queue).await
    }

    async fn deliver_by_bridge(
        self: &Arc<Self>,
        delivery: PromptDelivery<'_>,
        route: &BridgeRoute,
        row: &Conversation,
    ) -> Result<Receipt> {
        preconditions::check_can_send(row, delivery.steer)?;
        let deadline = Instant::now() + REPLY_TIMEOUT;
        let record = self.prepare_send(&delivery, row, Via::Bridge).await;
        self.record_send(&delivery, record).await?;
        let PromptText { text, attachments, .. } = delivery.prompt;
        let command = BridgeCommand::Prompt { text, steer: delivery.steer, attachments };
        let receipt = self.call_bridge(delivery.attempt, route, command, delivery.queued).await?;
        if receipt.state != ReceiptState::Applied {
            return Ok(receipt);
        }
        // Until the row shows the turn, the next act would take the agent for idle.
        let shows_turn = |now: &Conversation| now.turn.is_some() || has_ended_turn(now, row, receipt.at);
        match self.wait_for_row(row.id, deadline, shows_turn).await {
            Some(now) => self.record_turn_started(&receipt, row, &now).await,
            None => Ok(receipt),
        }
    }

    pub(super) async fn record_turn_started(
        &self,
        receipt: &Receipt,
        before: &Conversation,
        now: &Conversation,
    ) -> Result<Receipt> {
        // A turn that was already running is not ours, even though our prompt steers it.
        let turn = if before.turn.is_some() { None } else { now.turn.as_ref().map(|turn| turn.id.clone()) };
        let change = |record: &mut ActRecord| {
            record.receipt.turn_started = true;
            if let Some(prompt) = record.prompt_mut() {
                prompt.turn = turn;
            }
        };
        self.settle(&receipt.command_id, change).await
    }
}

/// Whether a turn has ended since a prompt was sent. The time alone would mislead once the clock has been set back.
pub fn has_ended_turn(now: &Conversation, before: &Conversation, sent_at: Time) -> bool {
    let ended_at = now.last_turn.as_ref().and_then(|turn| turn.ended_at);
    now.last_turn != before.last_turn && ended_at.is_some_and(|at| at >= sent_at)
}
