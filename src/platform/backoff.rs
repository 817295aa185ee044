//! Waiting longer after each failure.

use std::time::Duration;

/// A delay that doubles up to a limit.
#[derive(Clone, Copy, Debug)]
pub struct Backoff {
    first: Duration,
    longest: Duration,
    next: Duration,
}

impl Backoff {
    pub const fn new(first: Duration, longest: Duration) -> Self {
        Self { first, longest, next: first }
    }

    /// How long to wait after this failure.
    pub fn next_delay(&mut self) -> Duration {
        let delay = self.next;
        self.next = self.longest.min(delay * 2);
        delay
    }

    pub fn reset(&mut self) {
        self.next = self.first;
    }
}
