//! The running watchers. Each herdr session has its own, so that a hung session delays no other.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use tokio::sync::{mpsc, watch};
use tokio_util::task::AbortOnDropHandle;

use super::{
    client::HerdrClient,
    watcher::{self, ReadHint, WatcherDeps},
};
use crate::{
    observation::{SessionReport, ViewerTracker},
    platform::locked,
};

/// How many hints can wait during a read. Further hints are dropped, because they would add nothing.
const HINT_QUEUE_CAPACITY: usize = 8;

#[derive(Clone, Default)]
pub struct WatcherSet(Arc<Mutex<BTreeMap<String, WatcherHandle>>>);

struct WatcherHandle {
    client: HerdrClient,
    hints: mpsc::Sender<ReadHint>,
    plugin_enabled: watch::Receiver<Option<bool>>,
    task: AbortOnDropHandle<()>,
}

impl WatcherSet {
    /// Starts and stops watchers to match `wanted`, and replaces any that has failed. Returns the sessions that are no
    /// longer watched.
    pub(super) fn reconcile(
        &self,
        wanted: BTreeMap<String, PathBuf>,
        reports: &mpsc::Sender<(String, SessionReport)>,
        audience: &ViewerTracker,
    ) -> Vec<String> {
        let mut sessions = locked(&self.0);
        let dropped = sessions.keys().filter(|name| !wanted.contains_key(*name)).cloned().collect();
        sessions.retain(|name, watcher| {
            !watcher.task.is_finished() && wanted.get(name).is_some_and(|socket| socket == watcher.client.socket())
        });
        for (name, socket) in wanted {
            if sessions.contains_key(&name) {
                continue;
            }
            tracing::debug!(session = name, socket = %socket.display(), "watching");
            let client = HerdrClient::new(socket);
            let (hints, hint_receiver) = mpsc::channel(HINT_QUEUE_CAPACITY);
            let (plugin_sender, plugin_enabled) = watch::channel(None);
            let task = AbortOnDropHandle::new(tokio::spawn(watcher::run(WatcherDeps {
                name: name.clone(),
                client: client.clone(),
                hints: hint_receiver,
                reports: reports.clone(),
                plugin_enabled: plugin_sender,
                audience: audience.clone(),
            })));
            sessions.insert(name, WatcherHandle { client, hints, plugin_enabled, task });
        }
        dropped
    }

    pub fn client(&self, name: &str) -> Option<HerdrClient> {
        locked(&self.0).get(name).map(|watcher| watcher.client.clone())
    }

    pub fn sockets(&self) -> BTreeMap<String, PathBuf> {
        locked(&self.0).iter().map(|(name, watcher)| (name.clone(), watcher.client.socket().to_owned())).collect()
    }

    /// Sends the hint to the watcher of `socket`, or to all watchers if it is `None`. Returns whether any matched.
    pub fn hint(&self, socket: Option<&Path>, hint: ReadHint) -> bool {
        let mut is_known = false;
        for watcher in locked(&self.0).values() {
            if socket.is_none_or(|socket| socket == watcher.client.socket()) {
                let _ = watcher.hints.try_send(hint.clone());
                is_known = true;
            }
        }
        is_known
    }

    /// Whether our plugin is enabled; `None` while no session can say.
    pub fn plugin_enabled(&self) -> Option<bool> {
        locked(&self.0).values().filter_map(|watcher| *watcher.plugin_enabled.borrow()).max()
    }
}
