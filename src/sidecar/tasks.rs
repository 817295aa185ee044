//! The sidecar's tasks, as one group that stops together.

use std::time::Duration;

use tokio::{task::JoinSet, time::timeout};
use tokio_util::sync::CancellationToken;

/// The time that tasks get to save, mark the published folder offline and clear tags.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(3);

/// No task returns before `stop` is cancelled, unless it has failed.
#[derive(Default)]
pub struct Tasks {
    pub stop: CancellationToken,
    /// Tasks that are aborted at shutdown.
    pub background: JoinSet<()>,
    /// Tasks that have cleanup to do once `stop` is cancelled.
    pub graceful: JoinSet<()>,
}

pub enum StopCause {
    Requested,
    TaskFailed,
}

impl Tasks {
    pub async fn wait_for_stop(&mut self) -> StopCause {
        tokio::select! {
            biased;
            () = self.stop.cancelled() => StopCause::Requested,
            _ = self.background.join_next() => StopCause::TaskFailed,
            _ = self.graceful.join_next() => StopCause::TaskFailed,
        }
    }

    pub async fn shut_down(mut self) {
        self.stop.cancel();
        let _ = timeout(SHUTDOWN_TIMEOUT, async { while self.graceful.join_next().await.is_some() {} }).await;
        self.graceful.shutdown().await;
        self.background.shutdown().await;
    }
}
