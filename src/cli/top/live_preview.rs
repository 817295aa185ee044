//! The answer that is being written in the conversation whose transcript is shown.

use std::time::{Duration, Instant};

use futures_util::future::OptionFuture;
use tokio::time::sleep_until;
use uuid::Uuid;

use super::app::{Preview, TopApp};
use crate::{
    cli::{entries, output::Output},
    client::{AnswerFeed, PartialAnswerTracker},
    model::Entry,
    platform::Dirs,
};

/// Each redraw lays out the whole preview, so deltas cause one no more often than this.
const MIN_REDRAW_GAP: Duration = Duration::from_millis(50);

struct Subscription {
    conversation_id: Uuid,
    feed: AnswerFeed,
    tracker: PartialAnswerTracker,
    /// The newest entry that the tracker has been given.
    last_entry: Option<Entry>,
}

#[derive(Default)]
pub struct LivePreview(Option<Subscription>);

impl LivePreview {
    /// Follows the conversation that `app` shows, and no other. Returns its partial answer as text.
    pub fn update(&mut self, app: &TopApp, dirs: &Dirs, output: Output) -> Option<String> {
        let wanted = app.selection().filter(|row| !app.shows_terminal && !row.is_ended()).map(|row| row.id);
        if wanted != self.0.as_ref().map(|subscription| subscription.conversation_id) {
            self.0 = wanted.map(|conversation_id| Subscription {
                conversation_id,
                feed: AnswerFeed::open(dirs, conversation_id),
                tracker: PartialAnswerTracker::default(),
                last_entry: None,
            });
        }
        let subscription = self.0.as_mut()?;
        if let Preview::Transcript(page) = app.current_preview()? {
            subscription.add_page(&page.entries);
        }
        subscription.tracker.shown(Instant::now()).map(|answer| entries::render_partial_answer(output, answer))
    }

    /// Resolves when the partial answer may have changed. Safe to cancel.
    pub async fn changed(&mut self, drawn_at: Instant) {
        let Some(Subscription { feed, tracker, .. }) = &mut self.0 else { return std::future::pending().await };
        sleep_until((drawn_at + MIN_REDRAW_GAP).into()).await;
        let expiry = tracker.expires_at().filter(|at| *at > drawn_at);
        tokio::select! {
            events = feed.next_events() => for event in &events {
                tracker.apply(event, Instant::now());
            },
            Some(()) = OptionFuture::from(expiry.map(|at| sleep_until(at.into()))) => {}
        }
    }
}

impl Subscription {
    /// Each page repeats the entries of the one before.
    fn add_page(&mut self, entries: &[Entry]) {
        if entries.last() == self.last_entry.as_ref() {
            return;
        }
        let last = std::mem::replace(&mut self.last_entry, entries.last().cloned());
        let Some(index) = last.as_ref().and_then(|last| entries.iter().rposition(|entry| entry.id == last.id)) else {
            return self.tracker.add_history(entries);
        };
        for entry in entries[index..].iter().filter(|entry| Some(*entry) != last.as_ref()) {
            self.tracker.add_entry(entry);
        }
    }
}
