//! The one task that changes the index.

use std::sync::Arc;

use tokio::{
    sync::{broadcast, mpsc, watch},
    time::Instant,
};
use tokio_util::sync::CancellationToken;

use super::{
    changes::{RowChange, RowChanges},
    clock::ClockReading,
    reader::{IndexReader, IndexView},
    reconcile::reconcile,
    save_schedule::SaveScheduler,
    state::IndexState,
    watched_session::WatchedSession,
};
use crate::{
    model::{EnvironmentState, Event, Listing, Time},
    observation::{Observation, ViewerTracker, WatchList},
    platform::next_tick,
};

/// How far a subscriber may fall behind before it gets a fresh snapshot instead.
const EVENT_BACKLOG: usize = 1024;

pub struct IndexWriter {
    state: IndexState,
    scheduler: SaveScheduler,
    /// The zero of the steady clock.
    started: Instant,
    /// The number of the last event.
    seq: u64,
    /// The environments as they were last sent to subscribers.
    environments: Vec<EnvironmentState>,
    view: watch::Sender<Arc<IndexView>>,
    events: broadcast::Sender<(u64, Arc<Event>)>,
    watch_list: watch::Sender<WatchList>,
}

impl IndexWriter {
    pub fn new(state: IndexState, scheduler: SaveScheduler) -> Self {
        let mut writer = Self {
            environments: state.environments(),
            state,
            scheduler,
            started: Instant::now(),
            seq: 0,
            view: watch::Sender::default(),
            events: broadcast::Sender::new(EVENT_BACKLOG),
            watch_list: watch::Sender::default(),
        };
        writer.publish(RowChanges::default(), Time::now());
        writer
    }

    /// Those who read through the returned reader are counted in `viewers`.
    pub fn reader(&self, viewers: ViewerTracker) -> IndexReader {
        IndexReader { view: self.view.subscribe(), events: self.events.clone(), viewers }
    }

    /// What the rows need from the sources, kept up to date.
    pub fn watch_list(&self) -> watch::Receiver<WatchList> {
        self.watch_list.subscribe()
    }

    pub async fn run(mut self, mut observations: mpsc::Receiver<Observation>, stop: CancellationToken) {
        loop {
            let mut batch = Vec::new();
            tokio::select! {
                () = stop.cancelled() => break,
                1.. = observations.recv_many(&mut batch, usize::MAX) => {}
                () = self.scheduler.wait_until_due() => self.scheduler.start(&self.state),
                // Time alone changes rows: sessions go stale and graces end.
                () = next_tick() => {}
            }
            let now = ClockReading { wall: Time::now(), steady: self.started.elapsed() };
            let changes = reconcile(&mut self.state, batch, now);
            self.scheduler.record_changes(&changes, &self.state).await;
            self.publish(changes, now.wall);
        }
        self.scheduler.save_now(&self.state).await;
    }

    /// The view is published before the events, because a subscriber looks up in the view what an event names.
    fn publish(&mut self, changes: RowChanges, at: Time) {
        let environments = self.state.environments();
        let events = self.events_for(&environments, changes);
        self.environments.clone_from(&environments);
        let conversations = self.state.conversations().cloned().collect();
        self.view.send_replace(Arc::new(IndexView {
            listing: Arc::new(Listing { conversations, environments, seq: self.seq }),
            at,
            is_loaded: self.state.sessions.values().all(WatchedSession::has_reported),
            may_restore_panes: self.state.sessions.values().any(WatchedSession::may_restore_panes),
            bridged_pids: self.state.bridges.believed_pids.clone(),
            rows_by_pid: self.state.rows_by_pid(),
            threads: self.state.shown_threads(),
        }));
        self.watch_list.send_replace(self.state.watch_list(self.started.elapsed().as_secs() as usize));
        for (seq, event) in events {
            let _ = self.events.send((seq, Arc::new(event)));
        }
    }

    fn events_for(&mut self, environments: &[EnvironmentState], changes: RowChanges) -> Vec<(u64, Event)> {
        if changes.has_new_peer_settings {
            // Each subscription puts the rows that its caller may see in the place of this empty listing.
            self.seq += 1;
            return vec![(self.seq, Event::Snapshot { listing: Listing::default(), at: Time::now() })];
        }
        let mut events = Vec::new();
        for (before, after) in self.environments.iter().zip(environments) {
            if before.without_timestamps() == after.without_timestamps() {
                continue;
            }
            if before.gaps() != after.gaps() {
                tracing::info!(environment = after.name(), availability = %after.availability, gaps = ?after.gaps());
            }
            self.seq += 1;
            events.push((self.seq, Event::Environment { seq: self.seq, environment: after.clone() }));
        }
        for change in changes.list {
            self.seq += 1;
            let seq = self.seq;
            let event = match change {
                RowChange::Row(conversation) => Event::Conversation { seq, conversation },
                RowChange::Removed { id, environment_id, replaced_by } => {
                    Event::Removed { seq, conversation_id: id, environment_id, replaced_by }
                }
            };
            events.push((seq, event));
        }
        events
    }
}
