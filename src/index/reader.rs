//! Reading the index, from any task, without holding up its writer.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::Duration,
};

use tokio::sync::{broadcast, watch};
use uuid::Uuid;

use crate::{
    model::{Availability, Event, Listing, Time},
    observation::{ShownThread, ViewerGuard, ViewerTracker},
};

/// The writer publishes every second. An older view means that the machine was asleep, or that the writer is stuck.
const VIEW_LIFETIME_MS: u64 = 3000;
const WRITER_TIMEOUT: Duration = Duration::from_secs(2);

/// Everything that the writer last concluded.
#[derive(Default)]
pub struct IndexView {
    /// In no particular order.
    pub listing: Arc<Listing>,
    pub at: Time,
    /// Whether every herdr session that was known at the start has answered or failed.
    pub is_loaded: bool,
    /// Whether a herdr session may be about to resume agents by itself.
    pub may_restore_panes: bool,
    /// For each conversation with a bridge that is believed, the agent's process.
    pub bridged_pids: HashMap<Uuid, u32>,
    /// The conversation that each agent process belongs to.
    pub rows_by_pid: BTreeMap<u32, Uuid>,
    pub threads: Vec<ShownThread>,
}

#[derive(Clone)]
pub struct IndexReader {
    pub(super) view: watch::Receiver<Arc<IndexView>>,
    pub(super) events: broadcast::Sender<(u64, Arc<Event>)>,
    pub(super) viewers: ViewerTracker,
}

impl IndexReader {
    pub fn view(&self) -> Arc<IndexView> {
        self.view.borrow().clone()
    }

    /// Resolves when a newer view has been published. Never resolves once the writer has stopped.
    pub async fn changed(&mut self) {
        if self.view.changed().await.is_err() {
            std::future::pending().await
        }
    }

    /// Returns current rows. After a suspend this waits for the writer, so that old rows are not shown as live.
    pub async fn listing(&self) -> Arc<Listing> {
        let is_current = |view: &Arc<IndexView>| view.at.millis().abs_diff(Time::now().millis()) < VIEW_LIFETIME_MS;
        let mut view = self.view.clone();
        if let Ok(Ok(view)) = tokio::time::timeout(WRITER_TIMEOUT, view.wait_for(is_current)).await {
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

    /// Returns `None` if there are already `limit` viewers.
    pub fn add_viewer(&self, limit: usize) -> Option<ViewerGuard> {
        self.viewers.add_viewer(limit)
    }

    pub fn note_request(&self) {
        self.viewers.note_request();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Conversation, Status};

    #[tokio::test(start_paused = true)]
    async fn a_view_from_before_a_suspend_is_not_shown_as_live() {
        for (age_ms, status) in [(0, Status::Idle), (60_000, Status::Unknown)] {
            let row =
                Conversation { status: Status::Idle, availability: Availability::Live, ..Conversation::default() };
            let listing = Arc::new(Listing { conversations: vec![row.into()], ..Listing::default() });
            let (_writer, view) = watch::channel(Arc::new(IndexView {
                listing,
                at: Time::now().shifted(-age_ms),
                ..IndexView::default()
            }));
            let reader = IndexReader { view, events: broadcast::Sender::new(1), viewers: ViewerTracker::default() };
            assert_eq!(reader.listing().await.conversations[0].status, status);
        }
    }
}
