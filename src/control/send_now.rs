//! `prompt.send_now`: sending a queued prompt that is held, or whose time has not come.

use std::sync::Arc;

use super::{
    attempt::Attempt,
    controller::Controller,
    pipeline::ActHandler,
    prompt_queue::{interrupted_at, prompt_gone, set_held},
};
use crate::{
    access::Operation,
    model::{Conversation, Receipt, Result, SendNowParams, Via},
    store::{ActDetails, ActRecord, Actor, Transaction},
};

impl ActHandler for SendNowParams {
    type Target = Arc<Conversation>;

    fn attempt(&self, actor: Actor) -> Attempt {
        Attempt::new(actor, self, &self.command_id)
    }

    /// The caller must be allowed to send that same prompt itself. An agent must also be allowed to cancel it.
    async fn resolve(&self, controller: &Controller, attempt: &mut Attempt) -> Result<(Self::Target, Operation)> {
        let row = controller.find_target(attempt, &self.target).await?;
        let queued = controller.queued_prompt(&row, &self.prompt_command_id)?;
        let authorizer = controller.authorizer();
        authorizer.check(&attempt.actor, &controller.cancel_operation(&attempt.actor, &row, &queued))?;
        let is_command = queued.prompt().is_some_and(|prompt| prompt.mark.is_command());
        let operation = authorizer.prompt_operation(&attempt.actor, &row, is_command).await;
        Ok((row, operation))
    }

    async fn execute(self, controller: &Arc<Controller>, attempt: &Attempt, row: Self::Target) -> Result<Receipt> {
        let prompt = self.prompt_command_id;
        let record =
            attempt.new_record(&row, Via::None, ActDetails::QueuedPrompt(prompt.clone()), controller.store().now());
        let interrupt = interrupted_at(&row);
        let release = move |transaction: &mut Transaction| {
            transaction.insert(record);
            let now = transaction.now;
            let change = |queued: &mut ActRecord| {
                queued.receipt.not_before = None;
                queued.receipt.note = None;
                if let Some(entry) = queued.queue_entry_mut() {
                    entry.schedule = None;
                    entry.goes_first = true;
                }
                set_held(queued, false, interrupt, now);
            };
            transaction.update_queued(&prompt, change)?.ok_or_else(prompt_gone)?;
            transaction.update(&self.command_id, |record| record.mark_applied(None))
        };
        let record = controller.record_intent(attempt, release).await?;
        controller.send_next_if_idle(row.id).await;
        controller.publish_queue(&row).await;
        Ok(record.receipt)
    }
}
