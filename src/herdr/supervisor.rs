//! Keeping a watcher on each herdr session.

use std::path::PathBuf;

use tokio::sync::{mpsc, oneshot, watch};

use super::{discovery::Discovery, sessions::Sessions};
use crate::{
    observation::{Audience, Questions, SessionReport},
    platform::next_beat,
};

/// A socket that may belong to a session which is not watched yet.
pub struct Lead {
    pub socket: PathBuf,
    /// The user named the socket, so it is watched even if the config lists the sessions.
    pub is_explicit: bool,
    /// This is dropped once the socket is being watched, or has been ignored.
    pub done: oneshot::Sender<()>,
}

pub struct Supervisor {
    pub discovery: Discovery,
    pub sessions: Sessions,
    pub leads: mpsc::Receiver<Lead>,
    pub questions: watch::Receiver<Questions>,
    pub reports: mpsc::Sender<(String, SessionReport)>,
    pub audience: Audience,
}

impl Supervisor {
    /// Returns only if the discovery task has failed.
    pub async fn run(mut self) {
        let mut hint: Option<Lead> = None;
        loop {
            let needed = self.questions.borrow().sessions.clone();
            let mut discovery = self.discovery;
            let is_allowed = |hint: &&Lead| hint.is_explicit || !discovery.is_restricted();
            let socket = hint.as_ref().filter(is_allowed).map(|hint| hint.socket.clone());
            let discovering = tokio::task::spawn_blocking(move || {
                if let Some(socket) = socket {
                    discovery.add(&socket);
                }
                (discovery.sessions(&needed), discovery)
            });
            let Ok((wanted, discovery)) = discovering.await else { return };
            self.discovery = discovery;
            for name in self.sessions.watch(wanted, &self.reports, &self.audience) {
                tracing::debug!(session = name, "no longer watching");
                let _ = self.reports.send((name, SessionReport::Forgotten)).await;
            }
            if let Some(hint) = hint.take() {
                drop(hint.done);
            }
            tokio::select! {
                Some(next) = self.leads.recv() => hint = Some(next),
                () = next_beat() => {}
            }
        }
    }
}
