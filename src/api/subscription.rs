//! `events.subscribe`: everything once, then only changes.

use std::{sync::Arc, time::Duration};

use tokio::{
    sync::broadcast::{Receiver, error::RecvError},
    time::{Instant, sleep_until},
};

use super::{Api, Permit, SUBSCRIBER_LIMITS};
use crate::{
    access::Caller,
    index::for_subscribers,
    model::{EnvironmentId, EnvironmentState, Error, Event, ListParams, Listing, Result, SubscribeParams, Time},
    observation::ViewerGuard,
};

pub(super) const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(4);

pub struct Subscription {
    api: Arc<Api>,
    caller: Caller,
    filter: ListParams,
    events: Receiver<(u64, Arc<Event>)>,
    /// The snapshot that is still to be sent.
    pending_snapshot: Option<Listing>,
    /// Events up to this one are part of the last snapshot.
    seq: u64,
    heartbeat_at: Instant,
    _viewer: ViewerGuard,
    _permit: Permit,
}

impl Subscription {
    pub(super) async fn start(api: Arc<Api>, caller: Caller, params: SubscribeParams) -> Result<Self> {
        let _permit = api.subscribers.acquire(caller)?;
        let limit = SUBSCRIBER_LIMITS.total;
        let _viewer = api.index.add_viewer(limit).ok_or_else(|| Error::busy(SUBSCRIBER_LIMITS.name, limit))?;
        let filter =
            ListParams { all: params.all.or(Some(true)), environment: params.environment, ..ListParams::default() };
        let events = api.index.events();
        let pending = Some(api.list(caller, &filter).await?);
        let heartbeat_at = Instant::now() + HEARTBEAT_INTERVAL;
        Ok(Self { api, caller, filter, events, pending_snapshot: pending, seq: 0, heartbeat_at, _viewer, _permit })
    }

    /// `None` if the stream cannot go on. Not safe to cancel and resume.
    pub async fn next(&mut self) -> Option<Arc<Event>> {
        loop {
            if let Some(mut listing) = self.pending_snapshot.take() {
                listing.conversations = listing.conversations.into_iter().map(for_subscribers).collect();
                self.seq = listing.seq;
                return Some(Arc::new(Event::Snapshot { listing, at: Time::now() }));
            }
            let received = tokio::select! {
                biased;
                // A heartbeat says that the subscriber's rows are current, so it waits until every event has been sent.
                () = sleep_until(self.heartbeat_at), if self.events.is_empty() => None,
                received = self.events.recv() => Some(received),
            };
            match received {
                Some(Ok((seq, _))) if seq <= self.seq => {}
                Some(Ok((_, event))) if matches!(*event, Event::Snapshot { .. }) => self.start_again().await?,
                Some(Ok((seq, event))) => {
                    self.seq = seq;
                    if self.is_relevant(&event) {
                        return Some(event);
                    }
                }
                Some(Err(RecvError::Lagged(_))) => self.start_again().await?,
                Some(Err(RecvError::Closed)) => return None,
                None => {
                    let listing = self.api.index.listing().await;
                    if listing.seq > self.seq {
                        continue;
                    }
                    self.heartbeat_at = Instant::now() + HEARTBEAT_INTERVAL;
                    let environments: Vec<_> =
                        listing.environments.iter().filter(|state| self.is_visible(state)).cloned().collect();
                    let observed_at = environments.first().and_then(|state| state.observed_at);
                    return Some(Arc::new(Event::Heartbeat {
                        seq: self.seq,
                        at: Time::now(),
                        observed_at,
                        environments,
                    }));
                }
            }
        }
    }

    /// Skips the events that wait, in favour of a new snapshot. `None` if the wanted environment is gone.
    async fn start_again(&mut self) -> Option<()> {
        self.events = self.api.index.events();
        self.pending_snapshot = Some(self.api.list(self.caller, &self.filter).await.ok()?);
        Some(())
    }

    fn is_visible(&self, state: &EnvironmentState) -> bool {
        self.api.is_visible(self.caller, state, self.filter.environment.as_deref())
    }

    fn is_relevant(&self, event: &Event) -> bool {
        let shows_id = |id: &EnvironmentId| {
            let view = self.api.index.view();
            view.listing.environments.iter().any(|state| state.environment.id == *id && self.is_visible(state))
        };
        match event {
            Event::Conversation { conversation, .. } => shows_id(&conversation.environment_id),
            Event::Removed { environment_id, .. } => shows_id(environment_id),
            Event::Environment { environment, .. } => self.is_visible(environment),
            Event::Snapshot { .. } | Event::Heartbeat { .. } | Event::Unknown => false,
        }
    }
}
