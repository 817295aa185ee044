//! A live copy of the rows, for commands that go on running. It outlasts restarts of the sidecar.

use std::time::Duration;

use tokio::time::{Instant, sleep_until, timeout_at};

use super::{client::Client, context::Context};
use crate::{
    model::{Availability, Event, Listing, Method, Result, SubscribeParams, Time},
    sidecar::launch,
};

/// Two heartbeats.
const SILENCE_LIMIT: Duration = Duration::from_secs(10);
const RETRY: Duration = Duration::from_millis(300);

pub struct Feed {
    context: Context,
    client: Option<Client>,
    /// When to give up on a silent sidecar, or to try a lost one again.
    deadline: Instant,
    /// Every row is unknown while the sidecar cannot be heard.
    pub listing: Listing,
}

impl Feed {
    pub async fn open(context: &Context) -> Result<Self> {
        let mut feed =
            Self { context: context.clone(), client: None, deadline: Instant::now(), listing: Listing::default() };
        feed.subscribe(context.client().await?).await?;
        Ok(feed)
    }

    async fn subscribe(&mut self, mut client: Client) -> Result<()> {
        self.listing.apply(client.call(Method::Subscribe, SubscribeParams::default()).await?);
        (self.client, self.deadline) = (Some(client), Instant::now() + SILENCE_LIMIT);
        Ok(())
    }

    pub fn is_connected(&self) -> bool {
        self.client.is_some()
    }

    /// Resolves when the listing may have changed. Safe to cancel.
    pub async fn changed(&mut self) {
        while self.client.is_none() {
            sleep_until(self.deadline).await;
            self.deadline = Instant::now() + RETRY;
            // One that crashed is started again; one that the user stopped is waited for.
            let connected = match launch::has_crashed(&self.context.dirs) {
                true => self.context.client().await,
                false => Client::connect(&self.context.dirs).await,
            };
            if let Ok(client) = connected
                && self.subscribe(client).await.is_ok()
            {
                return;
            }
        }
        let Some(client) = &mut self.client else { return };
        match timeout_at(self.deadline, client.next::<Event>()).await {
            Ok(Ok(event)) => {
                self.listing.apply(event);
                self.deadline = Instant::now() + SILENCE_LIMIT;
            }
            failed => {
                self.listing.lose_contact(
                    if failed.is_ok() { Availability::Offline } else { Availability::Stale },
                    Time::now(),
                );
                (self.client, self.deadline) = (None, Instant::now() + RETRY);
            }
        }
    }
}
