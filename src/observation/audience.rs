//! Whether anyone is looking at the rows. A source that has to poll does so quickly only then.

use std::{sync::Arc, time::Duration};

use tokio::{sync::watch, time::Instant};

/// After one request, someone counts as looking for this long.
const ATTENTION: Duration = Duration::from_secs(10);

#[derive(Clone, Default)]
pub struct Audience(Arc<watch::Sender<Interest>>);

#[derive(Default)]
struct Interest {
    viewers: usize,
    last_request: Option<Instant>,
}

/// Counts as someone looking, for as long as it lives.
pub struct Viewer(Audience);

impl Audience {
    /// Returns `None` if there are already `limit` viewers.
    pub fn viewer(&self, limit: usize) -> Option<Viewer> {
        let is_admitted = self.0.send_if_modified(|interest| {
            let has_room = interest.viewers < limit;
            interest.viewers += usize::from(has_room);
            has_room
        });
        is_admitted.then(|| Viewer(self.clone()))
    }

    pub fn note_request(&self) {
        self.0.send_modify(|interest| interest.last_request = Some(Instant::now()));
    }

    /// Resolves as soon as someone is looking, which may be at once.
    pub async fn present(&self) {
        let is_present = |interest: &Interest| {
            interest.viewers > 0 || interest.last_request.is_some_and(|at| at.elapsed() < ATTENTION)
        };
        let _ = self.0.subscribe().wait_for(is_present).await;
    }
}

impl Drop for Viewer {
    fn drop(&mut self) {
        self.0.0.send_modify(|interest| interest.viewers -= 1);
    }
}
