//! One beat a second for all the tasks that need one, so that an idle process wakes once for them all.

use std::{sync::LazyLock, time::Duration};

use tokio::time::{Instant, sleep_until};

static FIRST: LazyLock<Instant> = LazyLock::new(Instant::now);

/// Resolves at the next beat, which is at most a second away.
pub async fn next_beat() {
    let first = *FIRST;
    let now = Instant::now();
    let past_beat = Duration::new(0, now.duration_since(first).subsec_nanos());
    sleep_until(now + Duration::from_secs(1) - past_beat).await;
}
