//! `prompt.send`: getting a prompt to an agent.

use std::sync::Arc;

use tokio::time::Instant;

use super::{
    attempt::Attempt,
    bridge_call::BridgeRoute,
    controller::{Controller, REPLY_TIMEOUT},
    pipeline::Handler,
    rules::{self, PromptText, refusal},
};
use crate::{
    access::Operation,
    bridge::Command,
    model::{Action, Conversation, Obstacle, Receipt, ReceiptState, Result, SendParams, Time, Via, When, text::digest},
    platform::locked,
    store::{Actor, Object, Prompt, Record, Transaction},
};

/// A prompt that is about to be sent.
pub struct Delivery<'a> {
    pub attempt: &'a Attempt,
    pub prompt: PromptText,
    pub steer: bool,
    /// The prompt's stored record, if it comes from the queue.
    pub queued: Option<Record>,
}

impl Handler for SendParams {
    type Target = (Arc<Conversation>, PromptText);

    fn attempt(&self, actor: Actor) -> Attempt {
        let mut attempt = Attempt::new(actor, self, &self.command_id);
        attempt.line.digest = Some(digest(self.text.as_bytes()));
        attempt
    }

    async fn resolve(&self, controller: &Controller, attempt: &mut Attempt) -> Result<(Self::Target, Operation)> {
        let row = controller.find(attempt, &self.target).await?;
        let prompt = PromptText::new(&row.provider, &self.text, self.command)?;
        if self.when != When::Queue {
            attempt.interruption = Some(controller.interruptions.get(&row.id.to_string()));
        }
        let operation = controller.authorizer().prompting(&attempt.actor, &row, prompt.is_command).await;
        Ok(((row, prompt), operation))
    }

    async fn execute(self, controller: &Arc<Controller>, attempt: &Attempt, target: Self::Target) -> Result<Receipt> {
        let (row, prompt) = target;
        if self.when == When::Queue {
            return controller.enqueue(attempt, row, prompt).await;
        }
        let _prompt_lock = controller.prompting.lock(&row).await;
        controller.check_may_send(attempt)?;
        // The previous prompt may have changed the row.
        let row = controller.row(row.id).await?;
        // Either agent's approval mode may have changed during the wait too.
        let authorizer = controller.authorizer();
        authorizer.check(&attempt.actor, &authorizer.prompting(&attempt.actor, &row, prompt.is_command).await)?;
        let delivery = Delivery { attempt, prompt, steer: self.when == When::Steer, queued: None };
        let receipt = controller.deliver(delivery, row.clone()).await?;
        if !attempt.was_interrupted() {
            controller.hold_queue(&row, false).await;
        }
        Ok(receipt)
    }
}

impl Controller {
    /// If the row had a bridge before the sidecar started, waits for that bridge to reconnect. Returns the row.
    pub(super) async fn with_earlier_bridge(&self, row: Arc<Conversation>) -> Arc<Conversation> {
        let had_bridge = self.parts.store.summary().had_bridge.contains(&row.id);
        if had_bridge { self.after_reconnect(row, Action::Prompt).await } else { row }
    }

    /// Sends a prompt by the bridge if possible, and otherwise types it. The caller holds the row's prompt lock.
    pub(super) async fn deliver(self: &Arc<Self>, delivery: Delivery<'_>, row: Arc<Conversation>) -> Result<Receipt> {
        let row = self.with_earlier_bridge(row).await;
        // A bridge would pass a command on as plain text.
        let outcome = match self.route_to(&row, Action::Prompt) {
            Some(route) if !delivery.prompt.is_command => self.deliver_by_bridge(delivery, &route, &row).await,
            _ => self.deliver_by_keys(delivery, &row).await,
        };
        locked(&self.delivering).remove(&row.id);
        self.publish_intents().await;
        outcome
    }

    /// Builds the record of a prompt that is about to be sent, and tells the index to expect its turn.
    pub(super) async fn prepare_send(&self, delivery: &Delivery<'_>, row: &Conversation, via: Via) -> Record {
        let page = self.page(row.id, Some(1), None).await;
        let prompt = Prompt { mark: delivery.prompt.mark(), ..Prompt::default() };
        let mut record = delivery.attempt.record(row, via, Object::Prompt(prompt), self.store().now());
        record.receipt.after = page.map(|page| page.after);
        if row.turn.is_none() {
            locked(&self.delivering).insert(row.id);
            self.publish_intents().await;
        }
        record
    }

    /// A queued prompt leaves the queue in the same transaction, so a cancel either comes first or finds it gone.
    pub(super) async fn record_send(&self, delivery: &Delivery<'_>, record: Record) -> Result<()> {
        if delivery.queued.is_none() {
            return self.record_new(delivery.attempt, record).await;
        }
        let leave_queue = move |transaction: &mut Transaction| {
            let id = record.id().clone();
            if transaction.get(&id)?.waiting().is_none_or(|entry| entry.is_held) {
                return Err(refusal(Obstacle::new("prompt_gone", "the prompt has been cancelled or held")));
            }
            transaction.update(&id, |queued| *queued = record).map(drop)
        };
        self.record_intent(delivery.attempt, leave_queue).await
    }

    async fn deliver_by_bridge(
        self: &Arc<Self>,
        delivery: Delivery<'_>,
        route: &BridgeRoute,
        row: &Conversation,
    ) -> Result<Receipt> {
        rules::may_send(row, delivery.steer)?;
        let deadline = Instant::now() + REPLY_TIMEOUT;
        let record = self.prepare_send(&delivery, row, Via::Bridge).await;
        self.record_send(&delivery, record).await?;
        let command = Command::Prompt { text: delivery.prompt.text, steer: delivery.steer };
        let receipt = self.call_bridge(delivery.attempt, route, command, delivery.queued).await?;
        if receipt.state != ReceiptState::Applied {
            return Ok(receipt);
        }
        // Until the row shows the turn, the next act would take the agent for idle.
        let shows_turn = |now: &Conversation| now.turn.is_some() || has_ended_turn(now, row, receipt.at);
        match self.row_when(row.id, deadline, shows_turn).await {
            Some(now) => self.note_turn(&receipt, row, &now).await,
            None => Ok(receipt),
        }
    }

    pub(super) async fn note_turn(
        &self,
        receipt: &Receipt,
        before: &Conversation,
        now: &Conversation,
    ) -> Result<Receipt> {
        // A turn that was already running is not ours, even though our prompt steers it.
        let turn = if before.turn.is_some() { None } else { now.turn.as_ref().map(|turn| turn.id.clone()) };
        let change = |record: &mut Record| {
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
