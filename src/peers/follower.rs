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
    command::PeerCommand,
    link::{self, CommandStreams, LinkFailure, PeerContext},
};
use crate::{
    model::{Availability, Problem},
    observation::PeerReport,
    platform::Backoff,
};

const INITIAL_RETRY_DELAY: Duration = Duration::from_millis(500);
/// A distro that is shutting down is still listed as running, and must not be booted again.
const INITIAL_WSL_RETRY_DELAY: Duration = Duration::from_secs(5);
const MAX_RETRY_DELAY: Duration = Duration::from_secs(10);
const MISSING_SECRETS_HINT: &str = "; if it needs a secret variable of your shell, which the sidecar was started \
    without, stop the sidecar and start it from that shell";

pub struct PeerFollower {
    pub(super) command: PeerCommand,
    pub(super) context: PeerContext,
}

impl PeerFollower {
    /// Never returns.
    pub async fn run(mut self) {
        let first = if self.command.wsl_distro.is_some() { INITIAL_WSL_RETRY_DELAY } else { INITIAL_RETRY_DELAY };
        let mut retry = Backoff::new(first, MAX_RETRY_DELAY);
        loop {
            let began = Instant::now();
            let mut failure = match self.command.spawn().await {
                Ok(child) => self.follow(child).await,
                Err(problem) => LinkFailure { problem, had_snapshot: false },
            };
            if self.command.lacks_secrets && self.command.command.is_some() && !failure.had_snapshot {
                failure.problem.message += MISSING_SECRETS_HINT;
            }
            if failure.had_snapshot && began.elapsed() > MAX_RETRY_DELAY {
                retry.reset();
            }
            let delay = retry.next_delay();
            tracing::debug!(peer = self.context.name, ?delay, problem = ?failure.problem, "the link has ended");
            let may_be_alive =
                failure.had_snapshot && matches!(failure.problem.kind.as_str(), "not_answering" | "behind");
            let availability = if may_be_alive { Availability::Stale } else { Availability::Offline };
            self.context.report(PeerReport::Lost(availability, failure.problem)).await;
            self.refuse_requests_for(delay).await;
        }
    }

    /// The command is killed as `child` is dropped.
    async fn follow(&mut self, mut child: Child) -> LinkFailure {
        let (Some(input), Some(output), Some(errors)) = (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return LinkFailure {
                problem: Problem::new("command_failed", "its command has no streams"),
                had_snapshot: false,
            };
        };
        link::run(&mut self.context, CommandStreams { input, output, errors }).await
    }

    async fn refuse_requests_for(&mut self, duration: Duration) {
        let mut end = std::pin::pin!(sleep(duration));
        loop {
            tokio::select! {
                () = &mut end => return,
                Some(request) = self.context.inbox.recv() => drop(request),
            }
        }
    }
}
