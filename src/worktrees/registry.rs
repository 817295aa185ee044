//! The records of all worktrees, with a file for each in the state directory.

use std::{
    collections::{BTreeMap, HashSet},
    fs::File,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use uuid::Uuid;

use super::record::WorktreeRecord;
use crate::{
    model::{Error, Result},
    platform::{
        Dirs, files, locked,
        state_file::{self, StateFile},
    },
};

const FOLDER: &str = "worktrees";

pub struct Worktrees {
    pub(super) dirs: Dirs,
    records: Mutex<BTreeMap<Uuid, WorktreeRecord>>,
    reserved: Mutex<HashSet<Uuid>>,
    /// This is held from choosing a folder and a branch until they are on record.
    pub(super) naming_lock: Mutex<()>,
    /// git's `worktree` commands fail if they find another's entry half written. No checkout runs under this lock.
    pub(super) git_lock: Mutex<()>,
}

/// While this exists, a new worktree is not cleaned up although no agent is on record for it.
pub struct Reservation {
    worktrees: Arc<Worktrees>,
    pub id: Uuid,
    /// Where the agent starts.
    pub cwd: PathBuf,
}

impl Drop for Reservation {
    fn drop(&mut self) {
        locked(&self.worktrees.reserved).remove(&self.id);
    }
}

impl Worktrees {
    /// A record that cannot be read is left out, so its worktree is never removed.
    pub fn open(dirs: &Dirs) -> Arc<Self> {
        let paths = std::fs::read_dir(dirs.state.join(FOLDER)).into_iter().flatten().flatten().map(|it| it.path());
        let mut records = BTreeMap::new();
        for path in paths.filter(|path| path.extension().is_some_and(|extension| extension == "json")) {
            match state_file::load::<WorktreeRecord>(&path) {
                Ok(StateFile::Found(record)) => drop(records.insert(record.id, record)),
                _ => tracing::warn!("{} cannot be read, so its worktree is left alone", path.display()),
            }
        }
        Arc::new(Self {
            dirs: dirs.clone(),
            records: records.into(),
            reserved: Mutex::default(),
            naming_lock: Mutex::default(),
            git_lock: Mutex::default(),
        })
    }

    /// This does not block.
    pub fn get(&self, id: Uuid) -> Option<WorktreeRecord> {
        locked(&self.records).get(&id).cloned()
    }

    /// This does not block.
    pub fn matching(&self, matches: impl Fn(&WorktreeRecord) -> bool) -> Vec<WorktreeRecord> {
        locked(&self.records).values().filter(|record| matches(record)).cloned().collect()
    }

    /// The worktree that has this folder, or had it before it was removed. This does not block.
    pub fn containing(&self, folder: &Path) -> Option<WorktreeRecord> {
        self.matching(|record| record.contains(folder)).pop()
    }

    pub fn is_reserved(&self, id: Uuid) -> bool {
        locked(&self.reserved).contains(&id)
    }

    pub(super) fn reserve(self: &Arc<Self>, record: &WorktreeRecord, cwd: PathBuf) -> Result<Reservation> {
        locked(&self.reserved).insert(record.id);
        let reservation = Reservation { worktrees: self.clone(), id: record.id, cwd };
        self.save_intent(record)?;
        Ok(reservation)
    }

    fn file(&self, id: Uuid, extension: &str) -> PathBuf {
        self.dirs.state.join(FOLDER).join(format!("{id}.{extension}"))
    }

    /// Changes a record on disk, and only then in memory.
    pub(super) fn save_intent(&self, record: &WorktreeRecord) -> Result<()> {
        let path = self.file(record.id, "json");
        files::create_parent(&path).map_err(|error| Error::file("write", &path, error))?;
        state_file::save(&path, record)?;
        locked(&self.records).insert(record.id, record.clone());
        Ok(())
    }

    /// Records what has already happened. If the write fails, the next sidecar works that out again.
    pub(super) fn save_outcome(&self, record: &WorktreeRecord) {
        if let Err(error) = self.save_intent(record) {
            tracing::warn!("{error}");
            locked(&self.records).insert(record.id, record.clone());
        }
    }

    /// Drops the record of a worktree that has no folder.
    pub fn forget(&self, id: Uuid) {
        locked(&self.records).remove(&id);
        for extension in ["lock", "json"] {
            let _ = files::remove(&self.file(id, extension));
        }
    }

    /// Waits until nobody else works on this worktree. Each git that is started inherits the returned lock, so this
    /// also waits for one that has outlived a crashed sidecar.
    pub(super) fn lock(&self, id: Uuid) -> Result<File> {
        let path = self.file(id, "lock");
        let lock = || {
            files::append_private(&path)?;
            let file = File::open(&path)?;
            file.lock().map(|()| file)
        };
        lock().map_err(|error: std::io::Error| Error::file("lock", &path, error))
    }
}
