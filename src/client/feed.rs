//! A live copy of the rows, for commands that go on running. It outlasts restarts of the sidecar.

use std::{sync::Arc, time::Duration};

use tokio::time::{Instant, sleep_until, timeout_at};
use uuid::Uuid;

use super::{connection::SidecarClient, launch::SidecarLauncher, watchdog};
use crate::model::{Availability, Conversation, Event, Listing, Result, SubscribeParams, Time};

/// Two heartbeats.
pub(super) const SILENCE_TIMEOUT: Duration = Duration::from_secs(10);
pub(super) const RECONNECT_INTERVAL: Duration = Duration::from_millis(300);

pub struct LiveListing {
    launcher: SidecarLauncher,
    client: Option<SidecarClient>,
    /// When to give up on a silent sidecar or, while disconnected, when to reconnect.
    deadline: Instant,
    /// Every row is unknown while the sidecar does not answer.
    pub listing: Listing,
}

impl LiveListing {
    pub async fn open(launcher: &SidecarLauncher) -> Result<Self> {
        let mut feed =
            Self { launcher: launcher.clone(), client: None, deadline: Instant::now(), listing: Listing::default() };
        feed.subscribe(launcher.client().await?).await?;
        Ok(feed)
    }

    async fn subscribe(&mut self, mut client: SidecarClient) -> Result<()> {
        self.listing.apply(client.call(SubscribeParams::default()).await?);
        self.client = Some(client);
        self.deadline = Instant::now() + SILENCE_TIMEOUT;
        Ok(())
    }

    pub fn is_connected(&self) -> bool {
        self.client.is_some()
    }

    /// Resolves when the listing may have changed. Safe to cancel.
    pub async fn changed(&mut self) {
        let Some(client) = &mut self.client else { return self.reconnect().await };
        let availability = match timeout_at(self.deadline, client.next::<Event>()).await {
            Ok(Ok(event)) => {
                self.listing.apply(event);
                self.deadline = Instant::now() + SILENCE_TIMEOUT;
                return;
            }
            Ok(Err(_)) => Availability::Offline,
            Err(_) => Availability::Stale,
        };
        self.listing.lose_contact(availability, Time::now());
        self.client = None;
        self.deadline = Instant::now() + RECONNECT_INTERVAL;
    }

    /// Resolves when one row has changed. Safe to cancel.
    pub async fn row_changed(&mut self, id: Uuid) {
        let before: Option<Arc<Conversation>> = self.listing.get(id).cloned();
        while self.listing.get(id) == before.as_ref() {
            self.changed().await;
        }
    }

    async fn reconnect(&mut self) {
        loop {
            sleep_until(self.deadline).await;
            self.deadline = Instant::now() + RECONNECT_INTERVAL;
            // A sidecar that crashed is restarted. If the user stopped it, we only wait for it to return.
            if self.launcher.may_start {
                let _ = watchdog::restart_if_crashed(&self.launcher.vars, &self.launcher.dirs);
            }
            if self.subscribe(SidecarClient::for_read_socket(&self.launcher.dirs)).await.is_ok() {
                return;
            }
        }
    }
}
