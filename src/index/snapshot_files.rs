//! Reads and writes the snapshot's files. Everything here blocks.
//!
//! `snapshot.json` has every row. Ended rows make it megabytes, so between whole saves `recent.json` holds only what
//! differs from it.

use std::{
    collections::{BTreeSet, HashMap},
    path::{Path, PathBuf},
    sync::Arc,
};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use uuid::Uuid;

use super::snapshot::IndexSnapshot;
use crate::{
    model::{Conversation, EnvironmentId, Error, Result, Time},
    platform::{
        HealthRegistry, files,
        state_file::{self, StateFile},
    },
};

const WHOLE_FILE: &str = "snapshot.json";
const RECENT_FILE: &str = "recent.json";
/// With this many ended rows or fewer, a second file would save nothing.
const MAX_ENDED_FOR_ONE_FILE: usize = 16;
/// When this many rows have ended or gone since the last whole save, the next is whole.
const MAX_RECENT_ENDED: usize = 100;

/// The form of both files.
#[derive(Serialize, Deserialize)]
struct SnapshotFile {
    #[serde(flatten)]
    snapshot: IndexSnapshot,
    /// In `recent.json`, the rows of the whole save that have gone.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    removed: Vec<Uuid>,
}

pub struct SnapshotFiles {
    directory: PathBuf,
    generation: Uuid,
    /// The rows in `snapshot.json`, the peers' too. Empty until this run has written it.
    whole: HashMap<Uuid, Arc<Conversation>>,
}

impl SnapshotFiles {
    pub fn new(directory: &Path) -> Self {
        Self { directory: directory.to_owned(), generation: Uuid::nil(), whole: HashMap::new() }
    }

    /// A damaged file is set aside, named in `troubles`, and reads as none.
    pub fn load(&self, health: &HealthRegistry) -> Result<Option<IndexSnapshot>> {
        // Reading it as `SnapshotFile` would hold the whole file in memory once more, because of the flattening.
        let Some(mut snapshot) = self.read::<IndexSnapshot>(WHOLE_FILE, health)? else { return Ok(None) };
        if let Some(recent) = self.read::<SnapshotFile>(RECENT_FILE, health)?
            && recent.snapshot.generation == snapshot.generation
        {
            tracing::debug!("adding the last run's recent changes");
            snapshot = merge(snapshot, recent);
        }
        Ok(Some(snapshot))
    }

    /// Sets the files aside because they belong to another environment id.
    pub fn set_aside_foreign(&self, owner: &EnvironmentId, health: &HealthRegistry) -> Result<()> {
        let moved = self.set_aside(WHOLE_FILE, "other-environment")?;
        if self.directory.join(RECENT_FILE).exists() {
            self.set_aside(RECENT_FILE, "other-environment")?;
        }
        health.report_transient("snapshot_set_aside", format!("{WHOLE_FILE} belonged to environment {owner}; {moved}"));
        Ok(())
    }

    /// Returns the bytes that count against the write budget. A large first save counts as none, because it has to be
    /// whole and must not delay the next.
    pub(super) fn save(&mut self, mut snapshot: IndexSnapshot) -> Result<u64> {
        let is_small = all_rows(&snapshot).filter(|row| row.is_ended()).count() <= MAX_ENDED_FOR_ONE_FILE;
        if !is_small && let Some(recent) = self.changes_in(&snapshot) {
            return self.write(RECENT_FILE, &recent);
        }
        snapshot.generation = Uuid::new_v4();
        let saved = SnapshotFile { snapshot, removed: Vec::new() };
        let bytes = self.write(WHOLE_FILE, &saved)?;
        let is_first = self.whole.is_empty();
        self.generation = saved.snapshot.generation;
        self.whole = all_rows(&saved.snapshot).map(|row| (row.id, row.clone())).collect();
        let _ = files::remove(&self.directory.join(RECENT_FILE));
        Ok(if is_first && !is_small { 0 } else { bytes })
    }

    /// Returns the contents for `recent.json`, or `None` if it is time for a whole save.
    fn changes_in(&mut self, snapshot: &IndexSnapshot) -> Option<SnapshotFile> {
        if self.whole.is_empty() || !self.directory.join(WHOLE_FILE).is_file() {
            return None;
        }
        let present: BTreeSet<Uuid> = all_rows(snapshot).map(|row| row.id).collect();
        let removed: Vec<Uuid> = self.whole.keys().filter(|id| !present.contains(id)).copied().collect();
        let mut recent = IndexSnapshot { generation: self.generation, ..snapshot.clone() };
        recent.conversations.retain(|row| !self.is_saved_as_ended(row));
        for peer in &mut recent.peers {
            peer.rows.retain(|row| !self.is_saved_as_ended(row));
        }
        let kept: BTreeSet<Uuid> = recent.conversations.iter().map(|row| row.id).collect();
        recent.runs.retain(|id, _| kept.contains(id));
        let ended_or_removed = removed.len() + all_rows(&recent).filter(|row| row.is_ended()).count();
        (ended_or_removed <= MAX_RECENT_ENDED).then_some(SnapshotFile { snapshot: recent, removed })
    }

    /// Whether `snapshot.json` has this ended row as it is. Availability is ignored, as every row is restored stale.
    fn is_saved_as_ended(&mut self, row: &Arc<Conversation>) -> bool {
        if !row.is_ended() {
            return false;
        }
        let Some(saved) = self.whole.get_mut(&row.id) else { return false };
        let is_same =
            Arc::ptr_eq(saved, row) || **saved == Conversation { availability: saved.availability, ..(**row).clone() };
        if is_same {
            // Sharing the row makes the next comparison quick, and frees the older copy.
            *saved = row.clone();
        }
        is_same
    }

    fn write(&self, name: &str, saved: &SnapshotFile) -> Result<u64> {
        let path = self.directory.join(name);
        state_file::save(&path, saved)?;
        let bytes = path.metadata().map_or(0, |metadata| metadata.len());
        tracing::debug!(name, bytes, "saved");
        Ok(bytes)
    }

    fn read<T: DeserializeOwned>(&self, name: &str, health: &HealthRegistry) -> Result<Option<T>> {
        match state_file::load(&self.directory.join(name))? {
            StateFile::Absent => Ok(None),
            StateFile::Found(content) => Ok(Some(content)),
            StateFile::Damaged(cause) => {
                let moved = self.set_aside(name, "damaged")?;
                health.report_transient("snapshot_set_aside", format!("{name} was damaged ({cause}); {moved}"));
                Ok(None)
            }
        }
    }

    /// Renames a file so that nothing is lost, and says where to.
    fn set_aside(&self, name: &str, why: &str) -> Result<String> {
        let path = self.directory.join(name);
        let aside = self.directory.join(format!("{name}.{why}-{}", Time::now().millis()));
        std::fs::rename(&path, &aside).map_err(|error| Error::file("set aside", &path, error))?;
        Ok(format!("it was moved to {}", aside.display()))
    }
}

fn all_rows(snapshot: &IndexSnapshot) -> impl Iterator<Item = &Arc<Conversation>> {
    snapshot.conversations.iter().chain(snapshot.peers.iter().flat_map(|peer| &peer.rows))
}

/// Returns the rows of `recent`, and those rows of `whole` that `recent` has neither replaced nor removed.
fn merge(whole: IndexSnapshot, recent: SnapshotFile) -> IndexSnapshot {
    let mut merged = recent.snapshot;
    let outdated: BTreeSet<Uuid> = all_rows(&merged).map(|row| row.id).chain(recent.removed).collect();
    let is_current = |row: &Arc<Conversation>| !outdated.contains(&row.id);
    merged.conversations.extend(whole.conversations.into_iter().filter(is_current));
    merged.runs.extend(whole.runs.into_iter().filter(|(id, _)| !outdated.contains(id)));
    for earlier in whole.peers {
        if let Some(peer) = merged.peers.iter_mut().find(|peer| peer.state.peer == earlier.state.peer) {
            peer.rows.extend(earlier.rows.into_iter().filter(is_current));
        }
    }
    merged
}
