//! The files in which the sidecar records acts. Nothing else in the fault run knows their names.

use std::{
    fs,
    path::{Path, PathBuf},
    time::SystemTime,
};

const DATABASE: &str = "state.db";

/// The database and its journal, which may not exist.
pub fn files(state: &Path) -> Vec<PathBuf> {
    [DATABASE, "state.db-journal"].map(|name| state.join(name)).into()
}

/// The database's size and its time of change. Each act is written to it before it is sent.
pub fn last_write(state: &Path) -> Option<(u64, SystemTime)> {
    let database = state.join(DATABASE).metadata().ok()?;
    Some((database.len(), database.modified().ok()?))
}

/// A copy of the files. Take it and restore it only while no sidecar runs.
pub struct Backup(Vec<(PathBuf, Option<Vec<u8>>)>);

impl Backup {
    pub fn take(state: &Path) -> Self {
        Self(files(state).into_iter().map(|path| (path.clone(), fs::read(path).ok())).collect())
    }

    /// Makes the sidecar forget every act since the backup. The files are intact, so the sidecar cannot notice.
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
