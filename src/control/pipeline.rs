//! The steps that every act goes through: deduplicate, authorize, record, execute and settle.

use std::sync::Arc;

use super::{attempt::Attempt, controller::Controller, preconditions::refusal_error};
use crate::{
    access::Operation,
    model::{Code, CommandId, Error, Receipt, ReceiptState, Refusal, Result},
    store::{ActRecord, Actor, Transaction},
};

/// The steps that differ between kinds of act.
pub trait ActHandler: Send + Sync + 'static {
    type Target: Send;

    fn attempt(&self, actor: Actor) -> Attempt;

    /// Finds the act's target, and returns the operation that must be authorized. It changes nothing.
    fn resolve(
        &self,
        controller: &Controller,
        attempt: &mut Attempt,
    ) -> impl Future<Output = Result<(Self::Target, Operation)>> + Send;

    /// Carries the act out. It must call [`Controller::record_intent`] before it sends anything.
    fn execute(
        self,
        controller: &Arc<Controller>,
        attempt: &Attempt,
        target: Self::Target,
    ) -> impl Future<Output = Result<Receipt>> + Send;
}

impl Controller {
    /// The act completes even if the caller hangs up. An error means that nothing was done, unless it says otherwise.
    pub async fn perform(self: &Arc<Self>, actor: Actor, handler: impl ActHandler) -> Result<Receipt> {
        let mut attempt = handler.attempt(actor);
        let id = attempt.command_id().clone();
        let controller = self.clone();
        let task = tokio::spawn(async move {
            let _command_lock = controller.command_locks.lock(attempt.command_id()).await;
            let outcome = controller.run_steps(&mut attempt, handler).await;
            controller.reconcile_outcome(&attempt, outcome).await
        });
        let failed = |error| Code::ServerError.because("internal", format!("an act failed: {error}")).unconfirmed(&id);
        task.await.map_err(failed)?
    }

    async fn run_steps(self: &Arc<Self>, attempt: &mut Attempt, handler: impl ActHandler) -> Result<Receipt> {
        // A repeat only reads the receipt, and must get it even if its target has gone or changed.
        self.deps.authorizer.check_may_act(&attempt.actor)?;
        let id = attempt.command_id().clone();
        match self.deps.store.transact(move |transaction| transaction.find(&id)).await? {
            Some(earlier) if attempt.repeats(&earlier) => return Ok(earlier.receipt),
            Some(_) => return Err(Error::command_id_reused()),
            None => {}
        }
        let (target, operation) = handler.resolve(self, attempt).await?;
        attempt.operation = operation;
        self.check_still_allowed(attempt)?;
        handler.execute(self, attempt, target).await
    }

    /// Makes the caller's result agree with the stored record, whichever step has failed.
    async fn reconcile_outcome(&self, attempt: &Attempt, outcome: Result<Receipt>) -> Result<Receipt> {
        let store = &self.deps.store;
        if !attempt.is_recorded() {
            if let Err(error) = &outcome {
                store.log_refusal(attempt.actor.clone(), attempt.audit_line.clone(), error).await;
            }
            return outcome;
        }
        if outcome.as_ref().is_ok_and(|receipt| receipt.state != ReceiptState::Unconfirmed) {
            return outcome;
        }
        let id = attempt.command_id().clone();
        let log_if_unconfirmed = move |transaction: &mut Transaction| {
            let record = transaction.get(&id)?;
            if record.receipt.state == ReceiptState::Unconfirmed {
                transaction.log(&record.actor, record.audit_line, "unconfirmed");
            }
            Ok(record.receipt)
        };
        let receipt = store.record_outcome(log_if_unconfirmed).await.ok();
        let error = match outcome {
            Ok(earlier) => return Ok(receipt.unwrap_or(earlier)),
            Err(error) => error,
        };
        match receipt {
            Some(receipt) if receipt.state == ReceiptState::Dropped => Err(error),
            Some(receipt) if receipt.state != ReceiptState::Unconfirmed => Ok(receipt),
            receipt => Err(error.unconfirmed(attempt.command_id()).with("receipt", receipt)),
        }
    }

    /// An act may have waited a long time, during which its caller was revoked or someone interrupted the agent.
    pub(super) fn check_still_allowed(&self, attempt: &Attempt) -> Result<()> {
        self.deps.authorizer.check(&attempt.actor, &attempt.operation)?;
        if attempt.was_interrupted() {
            let explanation = "someone asked to interrupt the agent while this prompt waited behind another";
            return Err(refusal_error(Refusal::new("interrupted", explanation)));
        }
        Ok(())
    }

    /// Writes an act's record, its audit line and whatever else `write` adds in one transaction.
    /// Unless this succeeds, nothing may be sent.
    pub async fn record_intent<T: Send + 'static>(
        &self,
        attempt: &Attempt,
        write: impl FnOnce(&mut Transaction) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.check_still_allowed(attempt)?;
        let explain = |error: Error| match error.code {
            Code::EnvironmentError => Error { message: format!("{error}; nothing was sent"), ..error },
            _ => error,
        };
        let value = self.deps.store.transact(write).await.map_err(explain)?;
        attempt.mark_recorded();
        Ok(value)
    }

    /// Calls [`Self::record_intent`] for an act that writes nothing but its own record.
    pub(super) async fn record_simple_intent(&self, attempt: &Attempt, record: ActRecord) -> Result<()> {
        let insert = |transaction: &mut Transaction| {
            transaction.insert(record);
            Ok(())
        };
        self.record_intent(attempt, insert).await
    }

    /// Records the outcome of an act.
    pub async fn settle(
        &self,
        id: &CommandId,
        change: impl FnOnce(&mut ActRecord) + Send + 'static,
    ) -> Result<Receipt> {
        let id = id.clone();
        Ok(self.deps.store.record_outcome(move |transaction| transaction.update(&id, change)).await?.receipt)
    }

    /// Marks a recorded act as dropped because of `error`, and returns that error.
    pub(super) async fn settle_as_dropped(&self, id: &CommandId, error: Error) -> Error {
        let cause = error.clone();
        let _ = self.settle(id, move |record| record.mark_dropped_for(&cause)).await;
        error
    }

    pub async fn receipt(&self, id: &CommandId) -> Result<Receipt> {
        let id = id.clone();
        Ok(self.deps.store.transact(move |transaction| transaction.get(&id)).await?.receipt)
    }
}
