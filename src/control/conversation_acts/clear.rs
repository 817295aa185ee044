//! `conversation.clear`: beginning a new conversation in the pane of an idle one.

use std::{sync::Arc, time::Duration};

use tokio::time::{Instant, timeout};
use uuid::Uuid;

use crate::{
    access::Operation,
    agents::{self, Clearing},
    bridge::BridgeCommand,
    control::{
        attempt::Attempt,
        confirmed_pane::ConfirmedPane,
        controller::Controller,
        input_box,
        locks::ActKind,
        pane_typist::{PaneTypist, TypingError},
        pipeline::ActHandler,
        preconditions::{self, refusal_error},
    },
    herdr::ReadHint,
    model::{Action, ClearParams, Conversation, Listing, Location, Note, Receipt, Refusal, Result, Status, Via},
    store::{ActRecord, Actor},
};

/// How long the pane may take to show the new conversation.
const NEW_CONVERSATION_TIMEOUT: Duration = Duration::from_secs(10);
/// No event announces a new conversation, so herdr and the agent's files are read again this often.
const REREAD_INTERVAL: Duration = Duration::from_millis(250);
/// How long the new conversation's bridge may take to connect.
const NEW_BRIDGE_TIMEOUT: Duration = Duration::from_secs(5);

impl ActHandler for ClearParams {
    type Target = Arc<Conversation>;

    fn attempt(&self, actor: Actor) -> Attempt {
        Attempt::new(actor, self, &self.command_id)
    }

    async fn resolve(&self, controller: &Controller, attempt: &mut Attempt) -> Result<(Self::Target, Operation)> {
        controller.resolve_change(attempt, &self.target).await
    }

    async fn execute(self, controller: &Arc<Controller>, attempt: &Attempt, row: Self::Target) -> Result<Receipt> {
        let _prompt_lock = controller.prompt_locks.lock(&row).await;
        // A prompt that was queued from here on would be dropped with the conversation, so it waits and is refused.
        let _queue_lock = controller.act_locks.lock(ActKind::Queue, &row).await;
        let row = controller.idle_row_for(&row, Action::Clear).await?;
        if !controller.store().cache().queue(|id| row.has_id(id)).is_empty() {
            let explanation = "this conversation has queued prompts, which would be dropped; cancel them first";
            return Err(refusal_error(Refusal::new("prompts_queued", explanation)));
        }
        let pane = controller.confirm_pane(&row).await?;
        preconditions::check_can_send(&pane.row, false)?;
        let location = pane.place().location;
        match agents::find(&row.provider).clearing {
            Clearing::Typed(command) => controller.clear_by_typing(attempt, pane, command).await?,
            Clearing::ByBridge => controller.clear_by_bridge(attempt, &pane.row).await?,
            Clearing::ByBridgeLosingDraft => {
                check_has_no_draft(&pane).await?;
                controller.clear_by_bridge(attempt, &pane.row).await?;
            }
        }
        let Some(new_id) = controller.wait_for_new_conversation(&row, &location).await else {
            let note = "the pane has not shown a new conversation yet; look at its screen";
            return controller.settle(&self.command_id, |record| record.receipt.note = Some(note.to_owned())).await;
        };
        // The caller's next prompt should find the new bridge. A dialog, such as one for trust, may hold that back.
        let is_ready = |new: &Conversation| new.control.via == Via::Bridge || new.status == Status::Blocked;
        let ready = controller.wait_for_row(new_id, Instant::now() + NEW_BRIDGE_TIMEOUT, is_ready).await;
        let has_dialog = ready.is_some_and(|new| new.status == Status::Blocked);
        let note = has_dialog.then(|| "the new conversation has a dialog open".to_owned());
        let change = move |record: &mut ActRecord| {
            record.mark_applied(note);
            record.receipt.new_conversation_id = Some(new_id);
        };
        controller.settle(&self.command_id, change).await
    }
}

impl Controller {
    /// A bridge may end with its conversation and never reply. The new conversation is then the evidence.
    async fn clear_by_bridge(self: &Arc<Self>, attempt: &Attempt, row: &Conversation) -> Result<()> {
        let route = self.route_for(row, Action::Clear)?;
        self.record_change(attempt, row, Via::Bridge).await?;
        self.call_bridge(attempt, &route, BridgeCommand::Clear, None).await.map(drop)
    }

    async fn clear_by_typing(&self, attempt: &Attempt, pane: ConfirmedPane, command: &str) -> Result<()> {
        let typist = PaneTypist::prepare(pane, false, false).await?;
        self.record_change(attempt, &typist.pane.row, Via::Keys).await?;
        let id = attempt.command_id();
        match typist.submit(&self.deps.grant, command, || self.check_still_allowed(attempt)).await {
            Ok(()) => Ok(()),
            Err(TypingError::NotSubmitted(error)) => Err(self.settle_as_dropped(id, error).await),
            Err(TypingError::Unknown(failure)) => {
                Err(self.leave_unconfirmed(id, &failure, "the conversation may have been cleared").await)
            }
        }
    }

    async fn wait_for_new_conversation(&self, old: &Conversation, location: &Location) -> Option<Uuid> {
        let deadline = Instant::now() + NEW_CONVERSATION_TIMEOUT;
        let mut index = self.deps.index.clone();
        while Instant::now() < deadline {
            if let Some(id) = find_successor(&index.view().listing, old, location) {
                return Some(id);
            }
            if timeout(REREAD_INTERVAL, index.changed()).await.is_err()
                && let Some(client) = self.deps.sessions.client(&location.herdr_session)
            {
                self.deps.sessions.hint(Some(client.socket()), ReadHint::Confirm);
            }
        }
        // Some agents name a conversation only at its first prompt, so its row has a provisional id until then.
        index.view().listing.get(old.id)?.note(Note::MOVED_ON)?.conversation_id
    }
}

/// The other conversation that the terminal now shows, once the agent has named it. One with a turn behind it is not
/// new, and may be one that a person has switched to.
fn find_successor(listing: &Listing, old: &Conversation, location: &Location) -> Option<Uuid> {
    let is_same_terminal =
        |shown: &Location| shown.terminal_id == location.terminal_id && shown.herdr_session == location.herdr_session;
    let is_successor = |row: &&Arc<Conversation>| {
        row.environment_id == old.environment_id
            && row.provider == old.provider
            && !row.is_ended()
            && !row.has_id(old.id)
            && row.native_session_id.is_some()
            && row.last_turn.is_none()
            && row.sole_pane().is_ok_and(is_same_terminal)
    };
    listing.conversations.iter().find(is_successor).map(|row| row.id)
}

async fn check_has_no_draft(pane: &ConfirmedPane) -> Result<()> {
    let screen = pane.require_screen().await?;
    let refusal = match input_box::read(&pane.row.provider, &screen) {
        Some(typed) if typed.is_empty() => return Ok(()),
        Some(_) => Refusal::draft_would_be_lost(),
        None => Refusal::new("menu_open", "the agent's input box is not in sight, so it may hold a draft"),
    };
    Err(refusal_error(refusal))
}
