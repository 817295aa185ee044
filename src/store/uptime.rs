//! A clock that nobody can set, so that a change of the date neither expires a receipt nor revives one.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

/// The total milliseconds for which sidecars have run on this database. It is never faster than real time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Uptime(pub(super) i64);

impl Uptime {
    /// Zero if `earlier` is in fact later.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis(u64::try_from(self.0.saturating_sub(earlier.0)).unwrap_or(0))
    }

    pub(super) fn minus(self, span: Duration) -> Self {
        Self(self.0.saturating_sub(millis(span)))
    }
}

fn millis(span: Duration) -> i64 {
    i64::try_from(span.as_millis()).unwrap_or(i64::MAX)
}

#[derive(Clone, Copy)]
pub struct UptimeClock {
    resumed_from: Uptime,
    resumed_at: Instant,
}

impl UptimeClock {
    pub fn resume(from: Uptime) -> Self {
        Self { resumed_from: from, resumed_at: Instant::now() }
    }

    pub fn now(&self) -> Uptime {
        Uptime(self.resumed_from.0.saturating_add(millis(self.resumed_at.elapsed())))
    }
}
