//! `live.subscribe`: the answers of one conversation, while they are being written.

use std::{sync::Arc, time::Duration};

use tokio::time::{Instant, sleep_until};
use tokio_util::task::AbortOnDropHandle;
use uuid::Uuid;

use super::{Api, Permit, subscription::HEARTBEAT_INTERVAL};
use crate::{
    access::Caller,
    index::IndexReader,
    live::{self, AnswerReader},
    model::{ConversationKey, LiveEvent, LiveParams, Result},
};

/// Deltas that follow an event within this time are sent as one, since each event costs a write and a redraw.
const MIN_EVENT_GAP: Duration = Duration::from_millis(12);

pub struct LiveSubscription {
    api: Arc<Api>,
    index: IndexReader,
    conversation_id: Uuid,
    caller: Caller,
    source: Option<Source>,
    has_open_answer: bool,
    last_event_at: Option<Instant>,
    _permit: Permit,
}

/// Where a conversation's answers come from.
#[derive(Clone, PartialEq)]
enum Origin {
    /// The bridge that the index believes, which runs in this process.
    Bridge(ConversationKey, u32),
    Peer(String, Uuid),
}

struct Source {
    origin: Origin,
    reader: AnswerReader,
    _peer_relay: Option<AbortOnDropHandle<()>>,
}

impl LiveSubscription {
    pub(super) async fn start(api: Arc<Api>, caller: Caller, params: LiveParams) -> Result<Self> {
        let (row, _) = api.find(caller, &params.target).await?;
        let mut subscription = Self {
            _permit: api.live_subscribers.acquire(caller)?,
            index: api.index.clone(),
            api,
            caller,
            conversation_id: row.id,
            source: None,
            has_open_answer: false,
            last_event_at: None,
        };
        subscription.follow_origin();
        Ok(subscription)
    }

    pub async fn next(&mut self) -> Option<LiveEvent> {
        let event = match self.last_event_at {
            Some(last) => self.event_after(last).await,
            None => LiveEvent::Heartbeat,
        };
        match event {
            LiveEvent::Start { .. } => self.has_open_answer = true,
            LiveEvent::End { .. } => self.has_open_answer = false,
            _ => {}
        }
        self.last_event_at = Some(Instant::now());
        Some(event)
    }

    async fn event_after(&mut self, last: Instant) -> LiveEvent {
        sleep_until(last + MIN_EVENT_GAP).await;
        loop {
            let next_answer = async {
                match &mut self.source {
                    Some(source) => source.reader.next().await,
                    None => std::future::pending().await,
                }
            };
            tokio::select! {
                biased;
                // Text that flows without a pause must not put off the check of whose it is.
                () = self.index.changed() => {}
                event = next_answer => return event,
                () = sleep_until(last + HEARTBEAT_INTERVAL) => return LiveEvent::Heartbeat,
            }
            if self.follow_origin() && self.has_open_answer {
                return LiveEvent::End { interrupted: true };
            }
        }
    }

    /// Reads from the conversation's present origin, and returns whether that is another than before.
    fn follow_origin(&mut self) -> bool {
        let origin = self.current_origin();
        if origin.as_ref() == self.source.as_ref().map(|source| &source.origin) {
            return false;
        }
        self.source = origin.map(|origin| self.open(origin));
        true
    }

    /// It is `None` without a bridge, and once the caller may no longer see the conversation.
    fn current_origin(&self) -> Option<Origin> {
        let view = self.index.view();
        let row = view.listing.conversations.iter().find(|row| row.has_id(self.conversation_id))?;
        let environment = view.listing.environments.iter().find(|state| state.environment.id == row.environment_id)?;
        if !self.api.is_visible(self.caller, environment, None) {
            return None;
        }
        match &environment.peer {
            Some(peer) => Some(Origin::Peer(peer.clone(), row.id)),
            None => Some(Origin::Bridge(row.key()?, *view.bridged_pids.get(&row.id)?)),
        }
    }

    fn open(&self, origin: Origin) -> Source {
        match origin.clone() {
            Origin::Bridge(key, pid) => {
                Source { origin, reader: self.api.live_answers.reader(key, pid), _peer_relay: None }
            }
            Origin::Peer(name, id) => {
                let (writer, reader) = live::private_channel();
                let relay = tokio::spawn(self.api.peers.clone().relay_answers(name, id, writer));
                Source { origin, reader, _peer_relay: Some(AbortOnDropHandle::new(relay)) }
            }
        }
    }
}
