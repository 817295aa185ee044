//! Keeping a watcher on each herdr session, and carrying out orders.

use std::time::Duration;

use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use crate::{
    channel::admin::{Order, Report},
    herdr::{Discovery, Hint, Reports, Sessions},
    index::Reader,
    model::SessionReport,
};

const LOOK_FOR_SESSIONS: Duration = Duration::from_secs(1);

pub struct Supervisor {
    pub discovery: Discovery,
    pub sessions: Sessions,
    pub reports: Reports,
    pub reloads: mpsc::Sender<oneshot::Sender<()>>,
    pub index: Reader,
    pub report: Report,
    pub stop: CancellationToken,
}

impl Supervisor {
    pub async fn run(mut self, mut orders: mpsc::Receiver<(Order, oneshot::Sender<Report>)>) {
        let mut clock = tokio::time::interval(LOOK_FOR_SESSIONS);
        clock.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        self.look().await;
        loop {
            tokio::select! {
                _ = clock.tick() => self.look().await,
                Some((order, reply)) = orders.recv() => {
                    self.obey(order).await;
                    let _ = reply.send(Report { sockets: self.sessions.sockets(), ..self.report.clone() });
                }
            }
        }
    }

    async fn look(&mut self) {
        for name in self.sessions.watch(self.discovery.sessions(&self.index.view().needed_sessions), &self.reports) {
            let _ = self.reports.sender.send((name, SessionReport::Forgotten)).await;
        }
        if self.report.started_by_herdr && self.sessions.plugin_enabled() == Some(false) {
            tracing::info!("the plugin was disabled or removed");
            self.stop.cancel();
        }
    }

    async fn obey(&mut self, order: Order) {
        match order {
            Order::Hook { socket, pane_id } => {
                self.report.hooks_heard += 1;
                if !self.sessions.hint(socket.as_deref(), Hint::Hook(pane_id)) {
                    socket
                        .filter(|_| !self.discovery.is_restricted())
                        .into_iter()
                        .for_each(|socket| self.discovery.add(&socket));
                    self.look().await;
                    // It may be one that we watch under another spelling of its path.
                    self.sessions.hint(None, Hint::Confirm);
                }
            }
            Order::Watch { socket } => {
                self.discovery.add(&socket);
                self.look().await;
            }
            Order::Confirm { session } => {
                self.sessions
                    .client(&session)
                    .into_iter()
                    .for_each(|client| _ = self.sessions.hint(Some(client.socket()), Hint::Confirm));
            }
            Order::Relink => {
                let (request, done) = oneshot::channel();
                let _ = self.reloads.send(request).await;
                let _ = done.await;
            }
            Order::Report => {}
            Order::Stop => self.stop.cancel(),
        }
    }
}
