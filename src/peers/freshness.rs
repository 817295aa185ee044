//! How old the newest thing is that a peer has told us.
//!
//! That a line has just arrived proves nothing: on a slow link it may have waited in a queue. So each time that the
//! peer wrote into a line is set against the quickest passage seen on this link, which needs no agreement of clocks.

use std::time::Duration;

use tokio::time::Instant;

use crate::model::Time;

/// Two heartbeats.
pub const LIVE_FOR: Duration = Duration::from_secs(10);

pub struct Freshness {
    /// A time on the peer's clock, and the moment on ours by which it had certainly come.
    anchor: (Time, Instant),
    /// The newest time on the peer's clock at which our copy was right.
    vouched: Time,
}

impl Freshness {
    /// From a link's first snapshot: its time, and when its first bytes came.
    pub fn new(sent: Time, arrived: Instant) -> Self {
        Self { anchor: (sent, arrived), vouched: sent }
    }

    /// A line has come that was sent at `sent` or later.
    pub fn vouch(&mut self, sent: Time, now: Instant) {
        self.vouched = self.vouched.max(sent);
        if self.ours(sent) > now {
            self.anchor = (sent, now);
        }
    }

    pub fn stale_at(&self) -> Instant {
        self.ours(self.vouched) + LIVE_FOR
    }

    fn ours(&self, theirs: Time) -> Instant {
        let (sent, arrived) = self.anchor;
        arrived + theirs.since(sent)
    }
}
