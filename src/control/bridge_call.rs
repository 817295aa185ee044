//! Sending a recorded act to a bridge, and recording the agent's reply.

use std::{sync::Arc, time::Duration};

use tokio::time::timeout;

use super::{
    attempt::Attempt,
    controller::{Controller, REPLY_TIMEOUT},
    preconditions::refusal_error,
};
use crate::{
    bridge::{AgentReply, BridgeCommand},
    model::{Action, CommandId, Conversation, ConversationKey, Receipt, Refusal, Result},
    platform::locked,
    store::ActRecord,
};

/// Bridges reconnect within this time of the sidecar's start, so until then an act waits for a missing one.
const RECONNECT_TIMEOUT: Duration = Duration::from_secs(3);

/// Identifies the bridge whose reports the index uses for a conversation.
pub struct BridgeRoute {
    pub key: ConversationKey,
    pub agent_pid: u32,
}

impl Controller {
    pub(super) fn find_bridge(&self, row: &Conversation, action: Action) -> Option<BridgeRoute> {
        let agent_pid = *self.deps.index.view().bridged_pids.get(&row.id)?;
        let key = row.key()?;
        self.deps.bridges.supports(&key, agent_pid, action).then_some(BridgeRoute { key, agent_pid })
    }

    /// Like [`Self::find_bridge`], but refuses the act if there is no bridge.
    pub(super) fn require_bridge(&self, row: &Conversation, action: Action) -> Result<BridgeRoute> {
        let missing = || {
            if row.control.has_bridge_that_cannot_answer() {
                return refusal_error(Refusal::not_answerable());
            }
            refusal_error(row.control.no_bridge_refusal())
        };
        self.find_bridge(row, action).ok_or_else(missing)
    }

    /// If the sidecar has just started, waits for the row's bridge to reconnect. Returns the current row.
    pub(super) async fn wait_for_bridge(&self, row: Arc<Conversation>, action: Action) -> Arc<Conversation> {
        let deadline = self.started_at + RECONNECT_TIMEOUT;
        let connected = self.wait_for_row(row.id, deadline, |row| row.control.is_bridged(action)).await;
        connected.or_else(|| self.deps.index.view().listing.get(row.id).cloned()).unwrap_or(row)
    }

    /// Sends a recorded act to its bridge, and waits for the reply. A reply after the timeout is still recorded.
    /// If the agent refuses only because it is not ready, `requeue` is stored, which puts the prompt back in the queue.
    pub(super) async fn call_bridge(
        self: &Arc<Self>,
        attempt: &Attempt,
        route: &BridgeRoute,
        command: BridgeCommand,
        requeue: Option<ActRecord>,
    ) -> Result<Receipt> {
        let id = attempt.command_id().clone();
        // Nothing is awaited between this check and the sending, so a revocation cannot come between them.
        if let Err(error) = self.check_still_allowed(attempt) {
            return Err(self.settle_as_dropped(&id, error).await);
        }
        let reply = match self.deps.bridges.send(&self.deps.grant, &route.key, route.agent_pid, command) {
            Ok(reply) => reply,
            Err(refusal) => return self.handle_reply(&id, Some(AgentReply::Refused(refusal)), requeue).await,
        };
        locked(&self.awaiting_reply).insert(id.clone());
        let handling = tokio::spawn({
            let controller = self.clone();
            let id = id.clone();
            async move {
                let outcome = controller.handle_reply(&id, reply.await.ok(), requeue).await;
                locked(&controller.awaiting_reply).remove(&id);
                outcome
            }
        });
        match timeout(REPLY_TIMEOUT, handling).await {
            Ok(Ok(outcome)) => outcome,
            _ => self.receipt(&id).await,
        }
    }

    async fn handle_reply(
        &self,
        id: &CommandId,
        reply: Option<AgentReply>,
        requeue: Option<ActRecord>,
    ) -> Result<Receipt> {
        let refusal = match reply {
            Some(AgentReply::Applied { note }) => return self.settle(id, |record| record.mark_applied(note)).await,
            Some(AgentReply::Refused(refusal)) => refusal,
            None => return self.receipt(id).await,
        };
        let queued = match requeue {
            Some(queued) if refusal.is_retryable() => queued,
            _ => return Err(self.settle_as_dropped(id, refusal_error(refusal)).await),
        };
        if let Err(error) = self.deps.authorizer.check_may_act(&queued.actor) {
            return Err(self.settle_as_dropped(id, error).await);
        }
        self.settle(id, |record| *record = queued).await?;
        self.publish_intents().await;
        Err(refusal_error(refusal))
    }
}
