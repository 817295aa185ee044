use std::{
    collections::BTreeSet,
    sync::{
        Arc,
        atomic::{AtomicI64, AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use tokio::sync::{broadcast, watch};

use crate::model::{Availability, Event, Listing, Questions, Time};

/// The writer publishes every second. An older view means that we were asleep, or that it is stuck.
const VIEW_LIFETIME_MS: u64 = 3000;
const WAIT_FOR_WRITER: Duration = Duration::from_secs(2);
/// After one request, someone counts as looking for this long.
const ATTENTION_MS: u64 = 10_000;

/// Everything that the writer last concluded.
#[derive(Default)]
pub struct View {
    /// In no particular order.
    pub listing: Arc<Listing>,
    pub at: Time,
    /// Every herdr session known at the start has answered or failed.
    pub is_loaded: bool,
    pub questions: Questions,
    pub needed_sessions: BTreeSet<String>,
}

#[derive(Clone)]
pub struct Reader {
    pub(super) view: watch::Receiver<Arc<View>>,
    pub(super) events: broadcast::Sender<(u64, Arc<Event>)>,
    pub(super) audience: Arc<Audience>,
}

#[derive(Default)]
pub(super) struct Audience {
    viewers: AtomicUsize,
    last_request_ms: AtomicI64,
}

/// Counts as someone looking, for as long as it lives.
pub struct Viewer(Arc<Audience>);

impl Drop for Viewer {
    fn drop(&mut self) {
        self.0.viewers.fetch_sub(1, Relaxed);
    }
}

impl Reader {
    pub fn view(&self) -> Arc<View> {
        self.view.borrow().clone()
    }

    /// Resolves when a newer view has been published. Never resolves once the writer has stopped.
    pub async fn changed(&mut self) {
        if self.view.changed().await.is_err() {
            std::future::pending().await
        }
    }

    /// Rows that are true now: after a suspend this waits for the writer rather than show the past as live.
    pub async fn listing(&self) -> Arc<Listing> {
        let is_current = |view: &Arc<View>| view.at.millis().abs_diff(Time::now().millis()) < VIEW_LIFETIME_MS;
        let mut view = self.view.clone();
        if let Ok(Ok(view)) = tokio::time::timeout(WAIT_FOR_WRITER, view.wait_for(is_current)).await {
            return view.listing.clone();
        }
        let mut listing = Listing::clone(&self.view().listing);
        listing.lose_contact(Availability::Stale, Time::now());
        Arc::new(listing)
    }

    /// Each event with its `seq`. Subscribe before taking the listing, then skip what it already includes.
    pub fn events(&self) -> broadcast::Receiver<(u64, Arc<Event>)> {
        self.events.subscribe()
    }

    /// `None` if there are `limit` already.
    pub fn viewer(&self, limit: usize) -> Option<Viewer> {
        let viewer = Viewer(self.audience.clone());
        (self.audience.viewers.fetch_add(1, Relaxed) < limit).then_some(viewer)
    }

    pub fn note_request(&self) {
        self.audience.last_request_ms.store(Time::now().millis(), Relaxed);
    }

    pub fn is_watched(&self) -> bool {
        self.audience.viewers.load(Relaxed) > 0
            || self.audience.last_request_ms.load(Relaxed).abs_diff(Time::now().millis()) < ATTENTION_MS
    }
}
