//! A shared tick each second, so that an idle process wakes only once for all its periodic tasks.

use std::{sync::LazyLock, time::Duration};

use tokio::time::{Instant, sleep_until};

static FIRST_TICK: LazyLock<Instant> = LazyLock::new(Instant::now);

/// Resolves at the next tick, which is at most a second away.
pub async fn next_tick() {
    let first = *FIRST_TICK;
    let now = Instant::now();
    let since_tick = Duration::new(0, now.duration_since(first).subsec_nanos());
    sleep_until(now + Duration::from_secs(1) - since_tick).await;
}
