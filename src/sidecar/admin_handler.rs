//! Handling requests from the admin socket. Each has its own task, so that a hook never waits behind a slow request.

use std::path::PathBuf;

use tokio::{
    sync::{mpsc, oneshot},
    task::JoinSet,
};
use tokio_util::sync::CancellationToken;

use crate::{
    herdr::{ReadHint, SocketHint, WatcherSet},
    model::{AdminRequest, SidecarStatus},
    platform::next_tick,
};

#[derive(Clone)]
pub struct AdminHandler {
    pub sessions: WatcherSet,
    pub socket_hints: mpsc::Sender<SocketHint>,
    pub reloads: mpsc::Sender<oneshot::Sender<()>>,
    pub report: SidecarStatus,
    pub stop: CancellationToken,
}

impl AdminHandler {
    pub async fn run(mut self, mut inbox: mpsc::Receiver<(AdminRequest, oneshot::Sender<SidecarStatus>)>) {
        let mut running = JoinSet::new();
        loop {
            tokio::select! {
                Some((request, reply)) = inbox.recv() => {
                    self.report.hooks_heard += u64::from(matches!(request, AdminRequest::Hook { .. }));
                    running.spawn(self.clone().handle(request, reply));
                }
                Some(_) = running.join_next() => {}
                () = next_tick(), if self.report.started_by_herdr => self.stop_if_plugin_disabled(),
            }
        }
    }

    fn stop_if_plugin_disabled(&self) {
        if self.sessions.plugin_enabled() == Some(false) {
            tracing::info!("the plugin was disabled or removed");
            self.stop.cancel();
        }
    }

    async fn handle(self, request: AdminRequest, reply: oneshot::Sender<SidecarStatus>) {
        tracing::debug!(?request);
        match request {
            AdminRequest::Hook { socket, pane_id } => {
                if !self.sessions.hint(socket.as_deref(), ReadHint::Hook(pane_id))
                    && let Some(socket) = socket
                {
                    self.watch_socket(socket, false).await;
                    // We may already watch this socket under another spelling of its path.
                    self.sessions.hint(None, ReadHint::Confirm);
                }
            }
            AdminRequest::Watch { socket } => self.watch_socket(socket, true).await,
            AdminRequest::Relink => {
                let (sender, done) = oneshot::channel();
                let _ = self.reloads.send(sender).await;
                let _ = done.await;
            }
            AdminRequest::SidecarStatus => {}
            AdminRequest::Stop => self.stop.cancel(),
        }
        let _ = reply.send(SidecarStatus { sockets: self.sessions.sockets(), ..self.report });
    }

    async fn watch_socket(&self, socket: PathBuf, is_explicit: bool) {
        let (done, processed) = oneshot::channel();
        // The queue is full only if the disk hangs. The next hook or command names the socket again.
        if self.socket_hints.try_send(SocketHint { socket, is_explicit, done }).is_ok() {
            let _ = processed.await;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_hook_does_not_wait_behind_a_relink_that_hangs() {
        let (reloads, _never_answered) = mpsc::channel(1);
        let (requests, inbox) = mpsc::channel(2);
        let socket_hints = mpsc::channel(1).0;
        let stop = CancellationToken::new();
        tokio::spawn(
            AdminHandler {
                sessions: WatcherSet::default(),
                socket_hints,
                reloads,
                report: SidecarStatus::default(),
                stop,
            }
            .run(inbox),
        );
        let (reply, mut relinked) = oneshot::channel();
        requests.send((AdminRequest::Relink, reply)).await.unwrap();
        let (reply, hooked) = oneshot::channel();
        requests.send((AdminRequest::Hook { socket: None, pane_id: None }, reply)).await.unwrap();
        let report = tokio::time::timeout(Duration::from_secs(1), hooked).await.unwrap().unwrap();
        assert_eq!(report.hooks_heard, 1);
        assert_eq!(relinked.try_recv().unwrap_err(), oneshot::error::TryRecvError::Empty);
    }
}
