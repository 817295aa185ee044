//! Noticing that the config file has changed, and reading it again.
//!
//! The file is checked on the shared tick. Unlike a file watch, that needs no care for a rename, a link or a missing
//! folder, and it does not wake the process more often.

use std::{io, path::Path, sync::Arc};

use crate::{
    config::{ResolvedConfig, keys_that_need_restart, last_valid},
    platform::{
        HealthRegistry, blocking,
        files::{self, FileStamp},
        next_tick,
    },
};

/// A file that is being written is not read until it has stayed the same for this many ticks.
const SETTLE_TICKS: u32 = 1;
/// An editor or a sync tool may remove or empty the file before it writes the new text.
const SETTLE_TICKS_IF_EMPTY: u32 = 5;

type FileState = Result<FileStamp, io::ErrorKind>;

pub struct ConfigWatcher {
    started_with: Arc<ResolvedConfig>,
    health: HealthRegistry,
    /// This is `None` before the first check, because the file may have changed while the sidecar started.
    seen: Option<FileState>,
    /// This is `None` while there is no change to read.
    ticks_until_read: Option<u32>,
}

impl ConfigWatcher {
    /// Blocks.
    pub fn new(started_with: Arc<ResolvedConfig>, health: HealthRegistry) -> Self {
        save_copy(&started_with);
        Self { started_with, health, seen: None, ticks_until_read: None }
    }

    /// Resolves when the file should be read again. Safe to cancel.
    pub async fn changed(&mut self) {
        loop {
            next_tick().await;
            let path = self.started_with.dirs.config_file();
            if let Ok(state) = blocking(move || file_state(&path)).await
                && self.has_settled(state)
            {
                return;
            }
        }
    }

    fn has_settled(&mut self, state: FileState) -> bool {
        if self.seen.replace(state) == Some(state) {
            self.ticks_until_read = self.ticks_until_read.and_then(|ticks| ticks.checked_sub(1));
        } else {
            let is_empty = matches!(state, Ok(FileStamp { len: 0, .. }) | Err(io::ErrorKind::NotFound));
            self.ticks_until_read = Some(if is_empty { SETTLE_TICKS_IF_EMPTY } else { SETTLE_TICKS });
        }
        self.ticks_until_read == Some(0)
    }

    /// Returns `None` if the file is wrong. That, and any change that needs a restart, is reported as a problem.
    pub async fn read(&self) -> Option<Arc<ResolvedConfig>> {
        let vars = self.started_with.vars.clone();
        let loaded = blocking(move || ResolvedConfig::load(vars).inspect(save_copy)).await.ok()?;
        let mistake = loaded.as_ref().err().map(|error| format!("{error}; the last valid settings stay in use"));
        self.health.report("invalid_config", mistake);
        let resolved = loaded.ok()?;
        let keys = Vec::from_iter(keys_that_need_restart(&self.started_with.config, &resolved.config));
        let advice = format!(
            "the change to `{}` in {} is not in effect until you stop the sidecar and start it again",
            keys.join("`, `"),
            resolved.dirs.config_file().display()
        );
        self.health.report("restart_needed", (!keys.is_empty()).then_some(advice));
        Some(Arc::new(resolved))
    }
}

fn file_state(path: &Path) -> FileState {
    files::open_regular(path).and_then(|file| FileStamp::of(&file)).map_err(|error| error.kind())
}

fn save_copy(resolved: &ResolvedConfig) {
    if let Err(error) = last_valid::save(&resolved.dirs, &resolved.config) {
        tracing::warn!("{error}");
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::platform::Vars;

    #[test]
    fn a_file_is_read_once_it_has_settled_and_an_empty_or_missing_one_later() {
        let home = tempfile::tempdir().unwrap();
        let resolved = ResolvedConfig::load(Vars::for_home(home.path())).unwrap();
        let mut watcher = ConfigWatcher::new(Arc::new(resolved), HealthRegistry::default());
        let file = |len| Ok(FileStamp { identity: 1, len, modified: std::time::UNIX_EPOCH });
        let missing = Err(io::ErrorKind::NotFound);
        let timeline = [
            (file(9), 4, vec![1]),
            (file(0), 5, vec![]),
            (file(3), 1, vec![]),
            (missing, 9, vec![5]),
            (file(9), 2, vec![1]),
        ];
        for (state, ticks, expected) in timeline {
            assert_eq!((0..ticks).filter(|_| watcher.has_settled(state)).collect::<Vec<_>>(), expected, "{state:?}");
        }
    }
}
