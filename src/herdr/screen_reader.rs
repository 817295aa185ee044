//! Reading screens so that herdr's load does not grow with the number of viewers.

use std::{
    collections::HashMap,
    path::PathBuf,
    sync::{Arc, Mutex},
    time::Duration,
};

use tokio::time::{Instant, sleep_until};

use super::{client::HerdrClient, error::HerdrError};
use crate::{
    model::{ScreenFormat, Time},
    platform::locked,
};

/// The least time between two reads of one pane.
const MIN_READ_INTERVAL: Duration = Duration::from_millis(100);

/// The socket and the pane.
type ScreenKey = (PathBuf, String);
type CaptureResult = Result<(String, Time), HerdrError>;
type LastCapture = Arc<tokio::sync::Mutex<Option<(Instant, CaptureResult)>>>;

#[derive(Default)]
pub struct ScreenReader(Mutex<HashMap<ScreenKey, (Instant, LastCapture)>>);

impl ScreenReader {
    /// The capture has colours, and is never older than this call. Callers that wait for the same read share its result.
    pub async fn read(&self, client: &HerdrClient, pane_id: &str) -> CaptureResult {
        let asked_at = Instant::now();
        let slot = {
            let mut slots = locked(&self.0);
            slots.retain(|_, (used_at, slot)| Arc::strong_count(slot) > 1 || used_at.elapsed() < MIN_READ_INTERVAL * 2);
            let key = (client.socket().to_owned(), pane_id.to_owned());
            let (used_at, slot) = slots.entry(key).or_insert_with(|| (asked_at, LastCapture::default()));
            *used_at = asked_at;
            slot.clone()
        };
        let mut last = slot.lock().await;
        match &*last {
            Some((began, capture)) if *began >= asked_at => return capture.clone(),
            Some((began, _)) => sleep_until(*began + MIN_READ_INTERVAL).await,
            None => {}
        }
        let began = Instant::now();
        let captured_at = Time::now();
        let capture = client.screen(pane_id, ScreenFormat::Ansi).await.map(|text| (text, captured_at));
        *last = Some((began, capture.clone()));
        capture
    }
}
