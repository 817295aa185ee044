//! Polls the open conversations' transcripts between scans. macOS reports a write only when the file is closed, and
//! some agents never close theirs.

use std::{
    collections::BTreeMap,
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use super::provider::Provider;

/// The interval for [`BUSY_PERIOD`] after a transcript has changed, when more writes are likely.
const BUSY_INTERVAL: Duration = Duration::from_millis(100);
const BUSY_PERIOD: Duration = Duration::from_secs(30);
const IDLE_INTERVAL: Duration = Duration::from_secs(1);

/// A transcript as the last scan found it.
pub struct ScannedTranscript {
    pub provider: Arc<dyn Provider>,
    pub revision: String,
}

#[derive(Default)]
pub struct TranscriptPoller {
    transcripts: BTreeMap<PathBuf, ScannedTranscript>,
    changed_at: Option<Instant>,
}

impl TranscriptPoller {
    /// Replaces the set of polled transcripts.
    pub fn follow(&mut self, transcripts: BTreeMap<PathBuf, ScannedTranscript>) {
        let is_known = |(path, scanned): (&PathBuf, &ScannedTranscript)| {
            self.transcripts.get(path).is_some_and(|known| known.revision == scanned.revision)
        };
        if !transcripts.iter().all(is_known) {
            self.changed_at = Some(Instant::now());
        }
        self.transcripts = transcripts;
    }

    /// The time until the next poll, or `None` if there is nothing to poll.
    pub fn interval(&self) -> Option<Duration> {
        let is_busy = self.changed_at.is_some_and(|at| at.elapsed() < BUSY_PERIOD);
        (!self.transcripts.is_empty()).then_some(if is_busy { BUSY_INTERVAL } else { IDLE_INTERVAL })
    }

    /// Whether a transcript has changed since the last scan. This reads only metadata, and blocks.
    pub fn has_changed(&self) -> bool {
        self.transcripts
            .iter()
            .any(|(path, scanned)| !scanned.provider.revision(path).is_ok_and(|now| now == scanned.revision))
    }
}
