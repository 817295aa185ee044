//! One watcher for each session, so that a hung one delays no other.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use super::{Client, Hint, watcher::Watcher};
use crate::{model::SessionReport, platform::locked};

/// Hints that wait while a read is under way. More would say nothing new.
const WAITING_HINTS: usize = 8;

/// Where the watchers' reads go, and whether anyone is looking at the result.
#[derive(Clone)]
pub struct Reports {
    pub sender: mpsc::Sender<(String, SessionReport)>,
    pub is_watched: Arc<dyn Fn() -> bool + Send + Sync>,
}

#[derive(Clone, Default)]
pub struct Sessions(Arc<Mutex<BTreeMap<String, Watched>>>);

struct Watched {
    client: Client,
    hints: mpsc::Sender<Hint>,
    plugin_enabled: Arc<Mutex<Option<bool>>>,
    _task: AbortOnDropHandle<()>,
}

impl Sessions {
    /// Starts and stops watchers to match `wanted`. Returns the sessions that are no longer watched.
    pub fn watch(&self, wanted: BTreeMap<String, PathBuf>, reports: &Reports) -> Vec<String> {
        let mut sessions = locked(&self.0);
        let dropped = sessions.keys().filter(|name| !wanted.contains_key(*name)).cloned().collect();
        sessions.retain(|name, watched| wanted.get(name).is_some_and(|socket| socket == watched.client.socket()));
        for (name, socket) in wanted {
            sessions.entry(name.clone()).or_insert_with(|| {
                let (client, (hints, receiver), plugin_enabled) =
                    (Client::new(socket), mpsc::channel(WAITING_HINTS), Arc::default());
                let watcher =
                    Watcher::new(name, client.clone(), reports.clone(), receiver, Arc::clone(&plugin_enabled));
                Watched { client, hints, plugin_enabled, _task: AbortOnDropHandle::new(tokio::spawn(watcher.run())) }
            });
        }
        dropped
    }

    pub fn client(&self, name: &str) -> Option<Client> {
        locked(&self.0).get(name).map(|watched| watched.client.clone())
    }

    pub fn sockets(&self) -> BTreeMap<String, PathBuf> {
        locked(&self.0).iter().map(|(name, watched)| (name.clone(), watched.client.socket().to_owned())).collect()
    }

    /// Hints the session on `socket`, or all if none is named. Returns whether there was one.
    pub fn hint(&self, socket: Option<&Path>, hint: Hint) -> bool {
        let sessions = locked(&self.0);
        let named = sessions.values().filter(|watched| socket.is_none_or(|socket| socket == watched.client.socket()));
        named.inspect(|watched| _ = watched.hints.try_send(hint.clone())).count() > 0
    }

    /// Whether our plugin is enabled; `None` while no session can say.
    pub fn plugin_enabled(&self) -> Option<bool> {
        locked(&self.0).values().filter_map(|watched| *locked(&watched.plugin_enabled)).max()
    }
}
