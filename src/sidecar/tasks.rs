//! The sidecar's tasks, as one group that stops together.

use std::time::Duration;

use tokio::{task::JoinSet, time::timeout};
use tokio_util::sync::CancellationToken;

/// The time that tasks get to save, mark the published folder offline and clear tags.
const STOP_PATIENCE: Duration = Duration::from_secs(3);

/// No task returns before `stop` is cancelled, unless it has failed.
#[derive(Default)]
pub struct Tasks {
    pub stop: CancellationToken,
    /// Tasks that are aborted at shutdown.
    pub servers: JoinSet<()>,
    /// Tasks that have cleanup to do once `stop` is cancelled.
    pub finishers: JoinSet<()>,
}

pub enum Ending {
    Asked,
    Failed,
}

impl Tasks {
    pub async fn ending(&mut self) -> Ending {
        tokio::select! {
            biased;
            () = self.stop.cancelled() => Ending::Asked,
            _ = self.servers.join_next() => Ending::Failed,
            _ = self.finishers.join_next() => Ending::Failed,
        }
    }

    pub async fn finish(mut self) {
        self.stop.cancel();
        let _ = timeout(STOP_PATIENCE, async { while self.finishers.join_next().await.is_some() {} }).await;
        self.finishers.shutdown().await;
        self.servers.shutdown().await;
    }
}
