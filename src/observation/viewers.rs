//! Whether anyone is looking at the rows. A source that has to poll does so quickly only then.

use std::{sync::Arc, time::Duration};

use tokio::{sync::watch, time::Instant};

/// After one request, someone counts as looking for this long.
const REQUEST_COUNTS_FOR: Duration = Duration::from_secs(10);

#[derive(Clone, Default)]
pub struct ViewerTracker(Arc<watch::Sender<ViewerCount>>);

#[derive(Default)]
struct ViewerCount {
    viewers: usize,
    last_request: Option<Instant>,
}

/// Counts as someone looking, for as long as it lives.
pub struct ViewerGuard(ViewerTracker);

impl ViewerTracker {
    /// Returns `None` if there are already `limit` viewers.
    pub fn add_viewer(&self, limit: usize) -> Option<ViewerGuard> {
        let is_admitted = self.0.send_if_modified(|interest| {
            let has_room = interest.viewers < limit;
            interest.viewers += usize::from(has_room);
            has_room
        });
        is_admitted.then(|| ViewerGuard(self.clone()))
    }

    pub fn note_request(&self) {
        self.0.send_modify(|interest| interest.last_request = Some(Instant::now()));
    }

    /// Resolves as soon as someone is looking, which may be at once.
    pub async fn wait_for_viewer(&self) {
        let is_present = |interest: &ViewerCount| {
            interest.viewers > 0 || interest.last_request.is_some_and(|at| at.elapsed() < REQUEST_COUNTS_FOR)
        };
        let _ = self.0.subscribe().wait_for(is_present).await;
    }
}

impl Drop for ViewerGuard {
    fn drop(&mut self) {
        self.0.0.send_modify(|interest| interest.viewers -= 1);
    }
}
