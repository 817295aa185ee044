//! `live.subscribe`: the answers of one conversation, while they are being written.

use std::{sync::Arc, time::Duration};

use tokio::time::{Instant, sleep_until};
use uuid::Uuid;

use super::{Api, Permit, subscription::HEARTBEAT_INTERVAL};
use crate::{
    access::Caller,
    index::IndexReader,
    live::AnswerReader,
    model::{LiveEvent, LiveParams, Result},
};

/// Deltas that follow an event within this time are sent as one, since each event costs a write and a redraw.
const MIN_EVENT_GAP: Duration = Duration::from_millis(12);

pub struct LiveSubscription {
    api: Arc<Api>,
    index: IndexReader,
    conversation_id: Uuid,
    /// The process whose bridge the index believes, and its answers.
    source: Option<(u32, AnswerReader)>,
    has_open_answer: bool,
    last_event_at: Option<Instant>,
    _permit: Permit,
}

impl LiveSubscription {
    pub(super) async fn start(api: Arc<Api>, caller: Caller, params: LiveParams) -> Result<Self> {
        let (row, _) = api.find(caller, &params.target).await?;
        let mut subscription = Self {
            _permit: api.live_subscribers.acquire(caller)?,
            index: api.index.clone(),
            api,
            conversation_id: row.id,
            source: None,
            has_open_answer: false,
            last_event_at: None,
        };
        subscription.follow_bridge();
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
                    Some((_, reader)) => reader.next().await,
                    None => std::future::pending().await,
                }
            };
            tokio::select! {
                biased;
                event = next_answer => return event,
                () = self.index.changed() => {}
                () = sleep_until(last + HEARTBEAT_INTERVAL) => return LiveEvent::Heartbeat,
            }
            if self.follow_bridge() && self.has_open_answer {
                return LiveEvent::End { interrupted: true };
            }
        }
    }

    /// Reads from the bridge that the index believes now, and returns whether that is another than before.
    fn follow_bridge(&mut self) -> bool {
        let view = self.index.view();
        let row = view.listing.conversations.iter().find(|row| row.has_id(self.conversation_id));
        let bridge = row.and_then(|row| Some((row.key()?, *view.bridged_pids.get(&row.id)?)));
        if bridge.as_ref().map(|(_, pid)| pid) == self.source.as_ref().map(|(pid, _)| pid) {
            return false;
        }
        self.source = bridge.map(|(key, pid)| (pid, self.api.live_answers.reader(key, pid)));
        true
    }
}
