//! Keeping a watcher on each herdr session.

use std::path::PathBuf;

use tokio::sync::{mpsc, oneshot, watch};

use super::{discovery::SessionDiscovery, watcher_set::WatcherSet};
use crate::{
    observation::{SessionReport, ViewerTracker, WatchList},
    platform::next_tick,
};

/// A socket that may belong to a session which is not watched yet.
pub struct SocketHint {
    pub socket: PathBuf,
    /// The user named the socket, so it is watched even if the config lists the sessions.
    pub is_explicit: bool,
    /// This is dropped once the socket is being watched, or has been ignored.
    pub done: oneshot::Sender<()>,
}

pub struct WatcherSupervisor {
    pub discovery: SessionDiscovery,
    pub sessions: WatcherSet,
    pub socket_hints: mpsc::Receiver<SocketHint>,
    pub watch_list: watch::Receiver<WatchList>,
    pub reports: mpsc::Sender<(String, SessionReport)>,
    pub audience: ViewerTracker,
}

impl WatcherSupervisor {
    /// Returns only if the discovery task has failed.
    pub async fn run(mut self) {
        let mut hint: Option<SocketHint> = None;
        loop {
            let needed = self.watch_list.borrow().sessions.clone();
            let mut discovery = self.discovery;
            let is_allowed = |hint: &&SocketHint| hint.is_explicit || !discovery.is_restricted();
            let socket = hint.as_ref().filter(is_allowed).map(|hint| hint.socket.clone());
            let discovering = tokio::task::spawn_blocking(move || {
                if let Some(socket) = socket {
                    discovery.add(&socket);
                }
                (discovery.refresh(&needed), discovery)
            });
            let Ok((wanted, discovery)) = discovering.await else { return };
            self.discovery = discovery;
            for name in self.sessions.reconcile(wanted, &self.reports, &self.audience) {
                tracing::debug!(session = name, "no longer watching");
                let _ = self.reports.send((name, SessionReport::Forgotten)).await;
            }
            if let Some(hint) = hint.take() {
                drop(hint.done);
            }
            tokio::select! {
                Some(next) = self.socket_hints.recv() => hint = Some(next),
                () = next_tick() => {}
            }
        }
    }
}
