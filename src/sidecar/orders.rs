//! Handling requests from the admin socket. Each has its own task, so that a hook never waits behind a slow request.

use std::path::PathBuf;

use tokio::{
    sync::{mpsc, oneshot},
    task::JoinSet,
};
use tokio_util::sync::CancellationToken;

use crate::{
    herdr::{Hint, Lead, Sessions},
    model::{Order, Report},
    platform::next_beat,
};

#[derive(Clone)]
pub struct Orders {
    pub sessions: Sessions,
    pub leads: mpsc::Sender<Lead>,
    pub reloads: mpsc::Sender<oneshot::Sender<()>>,
    pub report: Report,
    pub stop: CancellationToken,
}

impl Orders {
    pub async fn run(mut self, mut inbox: mpsc::Receiver<(Order, oneshot::Sender<Report>)>) {
        let mut running = JoinSet::new();
        loop {
            tokio::select! {
                Some((request, reply)) = inbox.recv() => {
                    self.report.hooks_heard += u64::from(matches!(request, Order::Hook { .. }));
                    running.spawn(self.clone().obey(request, reply));
                }
                Some(_) = running.join_next() => {}
                () = next_beat(), if self.report.started_by_herdr => self.stop_without_plugin(),
            }
        }
    }

    fn stop_without_plugin(&self) {
        if self.sessions.plugin_enabled() == Some(false) {
            tracing::info!("the plugin was disabled or removed");
            self.stop.cancel();
        }
    }

    async fn obey(self, request: Order, reply: oneshot::Sender<Report>) {
        tracing::debug!(?request);
        match request {
            Order::Hook { socket, pane_id } => {
                if !self.sessions.hint(socket.as_deref(), Hint::Hook(pane_id))
                    && let Some(socket) = socket
                {
                    self.follow_up(socket, false).await;
                    // We may already watch this socket under another spelling of its path.
                    self.sessions.hint(None, Hint::Confirm);
                }
            }
            Order::Watch { socket } => self.follow_up(socket, true).await,
            Order::Relink => {
                let (sender, done) = oneshot::channel();
                let _ = self.reloads.send(sender).await;
                let _ = done.await;
            }
            Order::Report => {}
            Order::Stop => self.stop.cancel(),
        }
        let _ = reply.send(Report { sockets: self.sessions.sockets(), ..self.report });
    }

    async fn follow_up(&self, socket: PathBuf, is_explicit: bool) {
        let (done, processed) = oneshot::channel();
        // The queue is full only if the disk hangs. The next hook or command names the socket again.
        if self.leads.try_send(Lead { socket, is_explicit, done }).is_ok() {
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
        let (orders, inbox) = mpsc::channel(2);
        let leads = mpsc::channel(1).0;
        let stop = CancellationToken::new();
        tokio::spawn(
            Orders { sessions: Sessions::default(), leads, reloads, report: Report::default(), stop }.run(inbox),
        );
        let (reply, mut relinked) = oneshot::channel();
        orders.send((Order::Relink, reply)).await.unwrap();
        let (reply, hooked) = oneshot::channel();
        orders.send((Order::Hook { socket: None, pane_id: None }, reply)).await.unwrap();
        let report = tokio::time::timeout(Duration::from_secs(1), hooked).await.unwrap().unwrap();
        assert_eq!(report.hooks_heard, 1);
        assert_eq!(relinked.try_recv().unwrap_err(), oneshot::error::TryRecvError::Empty);
    }
}
