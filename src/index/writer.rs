//! The one task that changes the index.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc, time::Duration};

use tokio::{
    sync::{broadcast, mpsc, watch},
    task::JoinHandle,
    time::{Instant, timeout},
};
use tokio_util::sync::CancellationToken;

use super::{
    Reader,
    reader::View,
    reconcile::{Change, Changes, reconcile},
    session::Session,
    snapshot::{self, Snapshot},
    state::{Moment, Observation, State},
};
use crate::{
    model::{EnvironmentState, Event, Listing, Time, word},
    platform::{Troubles, stored},
};

/// Time alone changes rows: sessions go stale and graces end.
const TICK: Duration = Duration::from_secs(1);
/// How far a subscriber may fall behind before it gets a fresh snapshot instead.
const EVENT_BACKLOG: usize = 1024;
const MIN_SAVE_SPACING: Duration = Duration::from_millis(250);
/// Saving takes at most one part in this many of the time, however many rows there are.
const SAVE_DUTY: u32 = 100;
/// Observation times alone are saved this often.
const IDLE_SAVE_SPACING: Duration = Duration::from_secs(60);
const FAILED_SAVE_RETRY: Duration = Duration::from_secs(2);
/// A disk that hangs must not freeze the rows.
const LONGEST_WAIT_FOR_DISK: Duration = Duration::from_secs(1);

type Sockets = Box<dyn Fn() -> BTreeMap<String, PathBuf> + Send>;

pub struct Writer {
    state: State,
    started: Instant,
    seq: u64,
    environments: Vec<EnvironmentState>,
    view: watch::Sender<Arc<View>>,
    events: broadcast::Sender<(u64, Arc<Event>)>,
    saver: Saver,
}

struct Saver {
    path: PathBuf,
    sockets: Sockets,
    troubles: Troubles,
    /// Yields how long to rest afterwards, or `None` if it failed.
    running: Option<JoinHandle<Option<Duration>>>,
    is_dirty: bool,
    began: Instant,
    rest: Duration,
}

impl Writer {
    pub fn new(state: State, state_dir: &std::path::Path, sockets: Sockets, troubles: Troubles) -> (Self, Reader) {
        let (view, events) = (watch::Sender::default(), broadcast::Sender::new(EVENT_BACKLOG));
        let reader = Reader { view: view.subscribe(), events: events.clone(), audience: Arc::default() };
        let started = Instant::now();
        let saver = Saver {
            path: state_dir.join(snapshot::FILE),
            sockets,
            troubles,
            running: None,
            is_dirty: true,
            began: started,
            rest: Duration::ZERO,
        };
        let mut writer = Self { environments: state.environments(), state, started, seq: 0, view, events, saver };
        writer.publish(Changes::default(), Time::now());
        (writer, reader)
    }

    pub async fn run(mut self, mut observations: mpsc::Receiver<Observation>, stop: CancellationToken) {
        loop {
            let pause = if self.saver.is_dirty { MIN_SAVE_SPACING } else { TICK };
            let observation = tokio::select! {
                () = stop.cancelled() => break,
                Some(observation) = observations.recv() => observation,
                () = tokio::time::sleep(pause) => Observation::default(),
            };
            let now = Moment { wall: Time::now(), steady: self.started.elapsed() };
            let changes = reconcile(&mut self.state, observation, now);
            self.saver.is_dirty |= !changes.list.is_empty();
            if changes.new_identity {
                self.saver.save_now(&self.state).await;
            }
            self.publish(changes, now.wall);
            self.saver.save_if_due(&self.state).await;
        }
        self.saver.save_now(&self.state).await;
    }

    fn publish(&mut self, changes: Changes, at: Time) {
        let environments = self.state.environments();
        let mut events = Vec::new();
        let mut announce = |event: &dyn Fn(u64) -> Event| {
            self.seq += 1;
            events.push((self.seq, Arc::new(event(self.seq))));
        };
        for (before, after) in
            self.environments.iter().zip(&environments).filter(|(before, after)| before.timeless() != after.timeless())
        {
            if before.gaps() != after.gaps() {
                tracing::info!(environment = after.name(), availability = word(after.availability), gaps = ?after.gaps());
            }
            announce(&|seq| Event::Environment { seq, environment: after.clone() });
        }
        for change in changes.list {
            announce(&|seq| match &change {
                Change::Row(conversation) => Event::Conversation { seq, conversation: conversation.clone() },
                Change::Removed { id, environment_id, replaced_by } => Event::Removed {
                    seq,
                    conversation_id: *id,
                    environment_id: environment_id.clone(),
                    replaced_by: *replaced_by,
                },
            });
        }
        self.environments.clone_from(&environments);
        let round = self.started.elapsed().as_secs() as usize;
        self.view.send_replace(Arc::new(View {
            listing: Arc::new(Listing {
                conversations: self.state.conversations().cloned().collect(),
                environments,
                seq: self.seq,
            }),
            at,
            is_loaded: self.state.sessions.values().all(Session::has_reported),
            questions: self.state.questions(round),
            needed_sessions: self.state.needed_sessions(),
        }));
        events.into_iter().for_each(|event| _ = self.events.send(event));
    }
}

impl Saver {
    /// Returns whether no save is under way any more.
    async fn settle(&mut self, patience: Duration) -> bool {
        if let Some(running) = &mut self.running {
            if patience.is_zero() && !running.is_finished() {
                return false;
            }
            let Ok(outcome) = timeout(patience.max(MIN_SAVE_SPACING), running).await else { return false };
            let rest = outcome.ok().flatten();
            (self.running, self.rest, self.is_dirty) =
                (None, rest.unwrap_or(FAILED_SAVE_RETRY), self.is_dirty || rest.is_none());
        }
        true
    }

    fn start(&mut self, state: &State) {
        let (snapshot, path, troubles) =
            (Snapshot::of(state, (self.sockets)()), self.path.clone(), self.troubles.clone());
        (self.is_dirty, self.began) = (false, Instant::now());
        self.running = Some(tokio::task::spawn_blocking(move || {
            let began = std::time::Instant::now();
            let outcome = stored::save(&path, &snapshot);
            troubles.report("snapshot_not_saved", outcome.as_ref().err().map(|error| format!("{error}; retrying")));
            outcome.ok().map(|()| (began.elapsed() * SAVE_DUTY).clamp(MIN_SAVE_SPACING, IDLE_SAVE_SPACING / 10))
        }));
    }

    async fn save_now(&mut self, state: &State) {
        self.is_dirty = true;
        if self.settle(LONGEST_WAIT_FOR_DISK).await {
            self.start(state);
            self.settle(LONGEST_WAIT_FOR_DISK).await;
        }
    }

    async fn save_if_due(&mut self, state: &State) {
        if self.settle(Duration::ZERO).await
            && self.began.elapsed() >= if self.is_dirty { self.rest } else { IDLE_SAVE_SPACING }
        {
            self.start(state);
        }
    }
}
