use crate::model::{Code, Result};

/// Runs work that may wait for a disk, or take long, away from the runtime's one thread.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    let outcome = tokio::task::spawn_blocking(work).await;
    outcome.map_err(|error| Code::ServerError.because("internal", format!("work in the background failed: {error}")))
}
