//! Watches the agents' files for changes. If watching fails, the observer's polling still finds them, only later.

use std::{collections::BTreeSet, path::PathBuf, sync::Arc};

use notify::{Config, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use tokio::sync::Notify;

use crate::platform::HealthRegistry;

pub struct FileWatcher {
    /// The watcher is created on first use. If that fails, the next call tries again.
    watcher: Option<RecommendedWatcher>,
    watched: BTreeSet<PathBuf>,
    changed: Arc<Notify>,
    health: HealthRegistry,
}

impl FileWatcher {
    /// Each change notifies `changed`.
    pub fn new(changed: Arc<Notify>, health: HealthRegistry) -> Self {
        Self { watcher: None, watched: BTreeSet::new(), changed, health }
    }

    /// Replaces the set of watched directories. This call blocks.
    pub fn watch(&mut self, directories: BTreeSet<PathBuf>) {
        let failure = self.update(directories).err();
        let message =
            |error| format!("cannot watch the agents' files ({error}); polling them every few seconds instead");
        self.health.report("file_watch_failed", failure.map(message));
    }

    fn update(&mut self, wanted: BTreeSet<PathBuf>) -> notify::Result<()> {
        if wanted == self.watched {
            return Ok(());
        }
        let changed = self.changed.clone();
        // Without the mask, our own reads would wake us.
        let config = Config::default().with_event_kinds(EventKindMask::CORE);
        let watcher = match &mut self.watcher {
            Some(watcher) => watcher,
            none => none.insert(RecommendedWatcher::new(move |_| changed.notify_one(), config)?),
        };
        for directory in self.watched.extract_if(.., |directory| !wanted.contains(directory)) {
            let _ = watcher.unwatch(&directory);
        }
        for directory in wanted {
            if !self.watched.contains(&directory) && directory.is_dir() {
                watcher.watch(&directory, RecursiveMode::NonRecursive)?;
                self.watched.insert(directory);
                // The directory may have changed between the last scan and the start of the watch.
                self.changed.notify_one();
            }
        }
        Ok(())
    }
}
