//! The files in which the sidecar records acts. Nothing else in the fault run knows their names.

use std::{
    fs,
    path::{Path, PathBuf},
    time::SystemTime,
};

/// Each act is appended to one of these before it is sent.
const LOGS: [&str; 2] = ["commands.jsonl", "state.db-wal"];
const OTHER_FILES: [&str; 2] = ["state.db", "state.db-shm"];

/// Some of them may not exist.
pub fn files(state: &Path) -> Vec<PathBuf> {
    LOGS.iter().chain(&OTHER_FILES).map(|name| state.join(name)).collect()
}

/// The log's size and its time of change. The size alone would miss a write, because SQLite reuses its log.
pub fn last_write(state: &Path) -> Option<(u64, SystemTime)> {
    let log = LOGS.iter().find_map(|name| state.join(name).metadata().ok())?;
    Some((log.len(), log.modified().ok()?))
}

/// A copy of the files. Take it and restore it only while no sidecar runs.
pub struct Backup(Vec<(PathBuf, Option<Vec<u8>>)>);

impl Backup {
    pub fn take(state: &Path) -> Self {
        Self(files(state).into_iter().map(|path| (path.clone(), fs::read(path).ok())).collect())
    }

    /// The sidecar forgets every act since the backup, and has no damage by which to notice.
    pub fn restore(self) {
        for (path, content) in self.0 {
            match content {
                Some(content) => fs::write(path, content).unwrap(),
                None if path.exists() => fs::remove_file(path).unwrap(),
                None => {}
            }
        }
    }
}
