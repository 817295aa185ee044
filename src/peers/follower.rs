//! Keeping a link to one peer.
//!
//! # Recovery
//! Whatever goes wrong, the command is ended, the cause is reported, and the command is restarted with backoff.

use std::time::Duration;

use tokio::{
    process::Child,
    time::{Instant, sleep},
};

use super::{
    launch::Launch,
    link::{self, Ending, Streams, Wiring},
};
use crate::{
    model::{Availability, Problem},
    observation::PeerReport,
    platform::Backoff,
};

const FIRST_RETRY: Duration = Duration::from_millis(500);
/// A distro that is shutting down is still listed as running, and must not be booted again.
const FIRST_WSL_RETRY: Duration = Duration::from_secs(5);
const LONGEST_RETRY: Duration = Duration::from_secs(10);

pub struct Follower {
    pub(super) launch: Launch,
    pub(super) wiring: Wiring,
}

impl Follower {
    /// Never returns.
    pub async fn run(mut self) {
        let first = if self.launch.wsl_distro.is_some() { FIRST_WSL_RETRY } else { FIRST_RETRY };
        let mut retry = Backoff::new(first, LONGEST_RETRY);
        loop {
            let began = Instant::now();
            let failure = match self.launch.spawn().await {
                Ok(child) => self.follow(child).await,
                Err(problem) => Ending { problem, was_heard: false },
            };
            if failure.was_heard && began.elapsed() > LONGEST_RETRY {
                retry.reset();
            }
            let delay = retry.delay();
            tracing::debug!(peer = self.wiring.name, ?delay, problem = ?failure.problem, "the link has ended");
            let may_be_alive = failure.was_heard && matches!(failure.problem.kind.as_str(), "not_answering" | "behind");
            let availability = if may_be_alive { Availability::Stale } else { Availability::Offline };
            self.wiring.report(PeerReport::Lost(availability, failure.problem)).await;
            self.refuse_requests_for(delay).await;
        }
    }

    /// The command is killed as `child` is dropped.
    async fn follow(&mut self, mut child: Child) -> Ending {
        let (Some(input), Some(output), Some(errors)) = (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Ending { problem: Problem::new("command_failed", "its command has no streams"), was_heard: false };
        };
        link::run(&mut self.wiring, Streams { input, output, errors }).await
    }

    async fn refuse_requests_for(&mut self, duration: Duration) {
        let mut end = std::pin::pin!(sleep(duration));
        loop {
            tokio::select! {
                () = &mut end => return,
                Some(request) = self.wiring.inbox.recv() => drop(request),
            }
        }
    }
}
