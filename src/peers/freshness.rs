//! Measuring how old our copy of a peer's rows is.
//!
//! A line that has just arrived may have waited in a queue on a slow link. So the timestamp in each line is compared
//! with the fastest delivery seen on this link, which works even if the two clocks disagree.

use std::time::Duration;

use tokio::time::Instant;

use crate::model::Time;

/// Two heartbeats.
pub const MAX_LIVE_AGE: Duration = Duration::from_secs(10);

pub struct Freshness {
    /// A time on the peer's clock, and the instant on our clock by which that time had certainly passed.
    anchor: (Time, Instant),
    /// The newest time on the peer's clock at which our copy was right.
    confirmed_at: Time,
}

impl Freshness {
    /// Takes the timestamp of a link's first snapshot, and the instant at which its first bytes arrived.
    pub fn new(sent: Time, arrived: Instant) -> Self {
        Self { anchor: (sent, arrived), confirmed_at: sent }
    }

    /// Records the arrival of a line that was sent at `sent` or later.
    pub fn confirm(&mut self, sent: Time, now: Instant) {
        self.confirmed_at = self.confirmed_at.max(sent);
        if self.to_local_instant(sent) > now {
            self.anchor = (sent, now);
        }
    }

    pub fn stale_at(&self) -> Instant {
        self.to_local_instant(self.confirmed_at) + MAX_LIVE_AGE
    }

    fn to_local_instant(&self, theirs: Time) -> Instant {
        let (sent, arrived) = self.anchor;
        arrived + theirs.since(sent)
    }
}
