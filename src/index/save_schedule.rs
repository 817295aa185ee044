//! Decides when the rows are saved. One save runs at a time, off the runtime's thread.
//!
//! | What has changed | It is saved |
//! |---|---|
//! | An id or a path was given out | Before anyone sees it |
//! | A conversation has ended | After [`MIN_SAVE_INTERVAL`] |
//! | Anything else in a row | As soon as [`BYTES_PER_SECOND`] allows |
//! | Observation times alone | After [`MAX_SAVE_INTERVAL`] |

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use tokio::{
    task::JoinHandle,
    time::{Instant, timeout},
};

use super::{changes::RowChanges, snapshot::IndexSnapshot, snapshot_files::SnapshotFiles, state::IndexState};
use crate::{
    model::Result,
    platform::{HealthRegistry, locked},
};

const MIN_SAVE_INTERVAL: Duration = Duration::from_millis(250);
const MAX_SAVE_INTERVAL: Duration = Duration::from_secs(60);
/// The most that a constantly changing row may make us write: 1 MB a minute.
const BYTES_PER_SECOND: f64 = 1e6 / 60.0;
/// Even a small file takes a block, and its sync another.
const MIN_BYTES_PER_SAVE: u64 = 8192;
const RETRY_INTERVAL: Duration = Duration::from_secs(2);
/// A disk that hangs must not freeze the rows.
const SAVE_TIMEOUT: Duration = Duration::from_secs(1);

/// What kind of change is not on disk yet, from least to most urgent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Unsaved {
    Times,
    Details,
    Ending,
    /// The last save failed.
    Everything,
}

pub struct SaveScheduler {
    store: Arc<Mutex<SnapshotFiles>>,
    health: HealthRegistry,
    /// The save that is under way. It returns the number of bytes that count against the write budget.
    running: Option<JoinHandle<Result<u64>>>,
    /// What has changed since the last save began.
    unsaved: Unsaved,
    began: Instant,
    /// How long to wait after the last save to stay within [`BYTES_PER_SECOND`].
    throttle_interval: Duration,
}

impl SaveScheduler {
    pub fn new(store: SnapshotFiles, health: HealthRegistry) -> Self {
        Self {
            store: Arc::new(Mutex::new(store)),
            health,
            running: None,
            unsaved: Unsaved::Details,
            began: Instant::now(),
            throttle_interval: MIN_SAVE_INTERVAL,
        }
    }

    /// Call before `changes` are shown. Waits only if they include a new identity.
    pub(super) async fn record_changes(&mut self, changes: &RowChanges, state: &IndexState) {
        if changes.has_new_identity || changes.has_ending {
            self.unsaved = self.unsaved.max(Unsaved::Ending);
        } else if !changes.list.is_empty() {
            self.unsaved = self.unsaved.max(Unsaved::Details);
        }
        if changes.has_new_identity {
            self.save_now(state).await;
        }
    }

    /// Resolves when [`Self::start`] should be called. Safe to cancel.
    pub(super) async fn wait_until_due(&mut self) {
        self.finish().await;
        tokio::time::sleep_until(self.began + self.interval()).await;
    }

    pub(super) fn start(&mut self, state: &IndexState) {
        tracing::debug!(unsaved = ?self.unsaved, "saving");
        let snapshot = IndexSnapshot::of(state);
        let store = self.store.clone();
        self.unsaved = Unsaved::Times;
        self.began = Instant::now();
        self.running = Some(tokio::task::spawn_blocking(move || locked(&store).save(snapshot)));
    }

    pub(super) async fn save_now(&mut self, state: &IndexState) {
        if timeout(SAVE_TIMEOUT, self.finish()).await.is_ok() {
            self.start(state);
            let _ = timeout(SAVE_TIMEOUT, self.finish()).await;
        }
    }

    fn interval(&self) -> Duration {
        match self.unsaved {
            Unsaved::Times => MAX_SAVE_INTERVAL,
            Unsaved::Details => self.throttle_interval,
            Unsaved::Ending => MIN_SAVE_INTERVAL,
            Unsaved::Everything => RETRY_INTERVAL,
        }
    }

    /// Waits for the save that is under way, if any.
    async fn finish(&mut self) {
        let Some(running) = &mut self.running else { return };
        let failure = match running.await {
            Ok(Ok(bytes)) => {
                let seconds = bytes.max(MIN_BYTES_PER_SAVE) as f64 / BYTES_PER_SECOND;
                self.throttle_interval = Duration::from_secs_f64(seconds).min(MAX_SAVE_INTERVAL);
                None
            }
            Ok(Err(error)) => Some(error.to_string()),
            Err(panic) => Some(panic.to_string()),
        };
        self.running = None;
        if failure.is_some() {
            self.unsaved = Unsaved::Everything;
        }
        self.health.report("snapshot_not_saved", failure.map(|cause| format!("{cause}; retrying")));
    }
}

#[cfg(test)]
mod tests {
    use uuid::Uuid;

    use super::*;
    use crate::{
        index::{changes::RowChange, row::LocalRow},
        model::{Conversation, Status},
    };

    struct SaveFixture {
        folder: tempfile::TempDir,
        state: IndexState,
        scheduler: SaveScheduler,
    }

    impl SaveFixture {
        /// Has one open row, number 0, and `ended` ended rows, and has saved them once.
        async fn new(ended: u128) -> Self {
            let folder = tempfile::tempdir().unwrap();
            let scheduler = SaveScheduler::new(SnapshotFiles::new(folder.path()), HealthRegistry::default());
            let mut fixture = Self { folder, state: IndexState::default(), scheduler };
            for number in 0..=ended {
                fixture.put(number, if number == 0 { Status::Idle } else { Status::Ended });
            }
            fixture.scheduler.save_now(&fixture.state).await;
            fixture
        }

        fn put(&mut self, number: u128, status: Status) -> RowChanges {
            let id = Uuid::from_u128(number);
            let conversation = Arc::new(Conversation { id, status, ..Conversation::default() });
            self.state.rows.insert(id, LocalRow { conversation: conversation.clone(), ..LocalRow::default() });
            RowChanges { list: vec![RowChange::Row(conversation)], ..RowChanges::default() }
        }

        /// Returns how many milliseconds pass until the next save.
        async fn save_after(&mut self, changes: RowChanges) -> u128 {
            let began = Instant::now();
            self.scheduler.record_changes(&changes, &self.state).await;
            self.scheduler.wait_until_due().await;
            self.scheduler.start(&self.state);
            self.scheduler.finish().await;
            began.elapsed().as_millis()
        }

        /// Makes the first save of a new sidecar, which is always whole.
        async fn restart(&mut self) {
            self.scheduler = SaveScheduler::new(SnapshotFiles::new(self.folder.path()), HealthRegistry::default());
            self.scheduler.save_now(&self.state).await;
        }

        /// What a start would find now.
        fn stored(&self) -> Vec<(u128, Status)> {
            let snapshot = SnapshotFiles::new(self.folder.path()).load(&HealthRegistry::default()).unwrap().unwrap();
            let mut rows: Vec<_> = snapshot.conversations.iter().map(|row| (row.id.as_u128(), row.status)).collect();
            rows.sort_by_key(|row| row.0);
            assert!(snapshot.runs.keys().map(Uuid::as_u128).eq(rows.iter().map(|row| row.0)));
            rows
        }

        fn size(&self, name: &str) -> Option<u64> {
            Some(self.folder.path().join(name).metadata().ok()?.len())
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_change_is_saved_as_soon_as_it_matters() {
        let mut fixture = SaveFixture::new(0).await;
        assert_eq!(fixture.save_after(RowChanges::default()).await, 60_000);
        let changes = fixture.put(0, Status::Working);
        assert_eq!(fixture.save_after(changes).await, 492);
        let changes = RowChanges { has_ending: true, ..fixture.put(0, Status::Ended) };
        assert_eq!(fixture.save_after(changes).await, 250);
        let changes = RowChanges { has_new_identity: true, ..fixture.put(1, Status::Idle) };
        fixture.scheduler.record_changes(&changes, &fixture.state).await;
        assert_eq!(fixture.stored(), [(0, Status::Ended), (1, Status::Idle)]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_failed_save_is_named_and_tried_again() {
        let mut fixture = SaveFixture::new(0).await;
        std::fs::remove_dir_all(fixture.folder.path()).unwrap();
        let changes = fixture.put(0, Status::Blocked);
        fixture.save_after(changes).await;
        assert_eq!(fixture.scheduler.health.list()[0].kind, "snapshot_not_saved");
        std::fs::create_dir(fixture.folder.path()).unwrap();
        assert_eq!(fixture.save_after(RowChanges::default()).await, 2000);
        assert_eq!((fixture.stored(), fixture.scheduler.health.list()), (vec![(0, Status::Blocked)], vec![]));
    }

    #[tokio::test(start_paused = true)]
    async fn ended_rows_are_not_written_again_and_a_crash_loses_no_change() {
        let mut fixture = SaveFixture::new(300).await;
        let whole = std::fs::read(fixture.folder.path().join("snapshot.json")).unwrap();
        fixture.state.rows.remove(&Uuid::from_u128(1));
        fixture.put(0, Status::Ended);
        let changes = fixture.put(2, Status::Working);
        fixture.save_after(changes).await;
        assert_eq!(std::fs::read(fixture.folder.path().join("snapshot.json")).unwrap(), whole);
        assert!(fixture.size("recent.json").unwrap() < 4096);
        let stored = fixture.stored();
        assert_eq!(
            (&stored[..3], stored.len()),
            (&[(0, Status::Ended), (2, Status::Working), (3, Status::Ended)][..], 300)
        );

        // This is as if the next whole save had been cut short before it removed `recent.json`.
        let recent = std::fs::read(fixture.folder.path().join("recent.json")).unwrap();
        fixture.put(2, Status::Blocked);
        fixture.restart().await;
        assert_eq!(fixture.size("recent.json"), None);
        std::fs::write(fixture.folder.path().join("recent.json"), recent).unwrap();
        assert_eq!(fixture.stored()[1], (2, Status::Blocked));
    }

    #[tokio::test(start_paused = true)]
    async fn a_snapshot_without_a_generation_opens_alone_and_a_crash_after_the_upgrade_loses_nothing() {
        let mut fixture = SaveFixture::new(20).await;
        let leftover = fixture.put(21, Status::Idle);
        fixture.save_after(leftover).await;
        fixture.state.rows.remove(&Uuid::from_u128(21));
        let path = fixture.folder.path().join("snapshot.json");
        let mut whole: serde_json::Value = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
        whole.as_object_mut().unwrap().remove("generation").unwrap();
        std::fs::write(&path, whole.to_string()).unwrap();
        assert!(fixture.size("recent.json").is_some());
        assert_eq!(fixture.stored().len(), 21, "the leftover `recent.json` belongs to another save");

        fixture.restart().await;
        fixture.state.rows.remove(&Uuid::from_u128(1));
        let changes = fixture.put(0, Status::Blocked);
        fixture.save_after(changes).await;
        let stored = fixture.stored();
        assert_eq!((&stored[..2], stored.len()), (&[(0, Status::Blocked), (2, Status::Ended)][..], 20));
    }

    #[tokio::test(start_paused = true)]
    async fn many_newly_ended_rows_move_to_the_whole_file() {
        let mut fixture = SaveFixture::new(20).await;
        for (last, has_recent) in [(120, true), (121, false)] {
            for number in 21..=last {
                fixture.put(number, Status::Ended);
            }
            fixture.save_after(RowChanges::default()).await;
            assert_eq!((fixture.size("recent.json").is_some(), fixture.stored().len() as u128), (has_recent, last + 1));
        }
    }
}
