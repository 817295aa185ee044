//! Watches the agents' files for changes. If watching fails, the observer's polling still finds them, only later.

use std::{collections::BTreeSet, path::PathBuf, sync::Arc};

use notify::{Config, EventKindMask, PathOp, RecommendedWatcher, UpdatePathsError, Watcher};
use tokio::sync::Notify;

use crate::platform::{FACTS_OF, HealthRegistry, System};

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

    /// Makes all changes in one batch, because macOS stops and starts its stream of events for each batch.
    fn update(&mut self, wanted: BTreeSet<PathBuf>) -> notify::Result<()> {
        let removed = self.watched.difference(&wanted).map(PathOp::unwatch);
        let added = wanted.difference(&self.watched).filter(|directory| directory.is_dir());
        let batch: Vec<PathOp> = removed.chain(added.map(PathOp::watch_non_recursive)).collect();
        if batch.is_empty() {
            return Ok(());
        }
        let changed = self.changed.clone();
        let config = Config::default().with_event_kinds(event_kinds());
        let watcher = match &mut self.watcher {
            Some(watcher) => watcher,
            none => none.insert(RecommendedWatcher::new(move |_| changed.notify_one(), config)?),
        };
        let before = self.watched.clone();
        self.watched.extend(batch.iter().map(|change| change.as_path().to_owned()));
        self.watched.retain(|directory| wanted.contains(directory));
        let outcome = apply(watcher, batch, &mut self.watched);
        if self.watched != before {
            // A directory may have changed since the last scan, while it was not being watched.
            self.changed.notify_one();
        }
        outcome
    }
}

/// Takes each directory that could not be watched out of `watched`, so that it is tried again.
fn apply(
    watcher: &mut RecommendedWatcher,
    mut batch: Vec<PathOp>,
    watched: &mut BTreeSet<PathBuf>,
) -> notify::Result<()> {
    let mut outcome = Ok(());
    while let Err(UpdatePathsError { source, origin, remaining, .. }) = watcher.update_paths(batch) {
        match origin {
            // The watch of a deleted directory has ended already.
            Some(PathOp::Unwatch(_)) => {}
            Some(failed) => {
                watched.remove(failed.as_path());
                outcome = Err(source);
            }
            // The stream of events did not start, so nothing is watched.
            None => {
                watched.clear();
                return Err(source);
            }
        }
        batch = remaining;
    }
    outcome
}

/// Reads are left out, or our own would wake us.
fn event_kinds() -> EventKindMask {
    if cfg!(target_os = "linux") && FACTS_OF == System::Macos {
        // The tests' build for macOS's facts hears of a write only when the file is closed, as macOS does.
        return EventKindMask::CORE.difference(EventKindMask::MODIFY_DATA).union(EventKindMask::ACCESS_CLOSE);
    }
    EventKindMask::CORE
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_that_fails_does_not_stop_the_rest_of_its_batch() {
        let root = tempfile::tempdir().unwrap();
        let missing = root.path().join("missing");
        let mut watcher = RecommendedWatcher::new(|_| {}, Config::default()).unwrap();
        let mut watched = BTreeSet::from([missing.clone(), root.path().to_owned()]);
        let batch = vec![
            PathOp::unwatch(&missing),
            PathOp::watch_non_recursive(&missing),
            PathOp::watch_non_recursive(root.path()),
        ];
        assert!(apply(&mut watcher, batch, &mut watched).is_err());
        assert_eq!(watched, BTreeSet::from([root.path().to_owned()]));
        watcher.unwatch(root.path()).unwrap();
    }
}
