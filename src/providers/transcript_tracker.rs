//! Keeping one open conversation's summary up to date. A transcript that is slow to read, or fails, delays only itself.

use std::{
    io,
    path::{Path, PathBuf},
    sync::{Arc, mpsc},
    time::{Duration, Instant},
};

use tokio::sync::Notify;

use super::{provider::Provider, registry::Providers};
use crate::{
    model::{ConversationKey, EntryKind, Reason, Time, text::one_line},
    platform::Backoff,
    transcript::{digest::Digest, history::reason_for},
};

const MAX_LAST_MESSAGE_CHARS: usize = 160;
/// How much is read in search of the last message.
const MAX_LAST_MESSAGE_SCAN_BYTES: u64 = 4 << 20;
/// A read that takes longer finishes in the background.
const READ_TIMEOUT: Duration = Duration::from_millis(25);
/// A conversation's first read gets longer, because its row would otherwise appear with no title.
const FIRST_READ_TIMEOUT: Duration = Duration::from_millis(250);
const RETRY_BACKOFF: Backoff = Backoff::new(Duration::from_secs(1), Duration::from_secs(3600));
/// After a failed read, the retry waits this multiple of the read's duration, by whether the file has changed since.
const CHANGED_BACKOFF_FACTOR: u32 = 10;
const UNCHANGED_BACKOFF_FACTOR: u32 = 300;

/// What all the reads of a scan share.
pub struct ReadContext {
    pub providers: Arc<Providers>,
    /// Notified when a background read ends or another read is needed. If it is `None`, reads have no timeout.
    pub finished: Option<Arc<Notify>>,
    /// A read has timed out in this scan, so no other gets [`FIRST_READ_TIMEOUT`].
    pub has_timed_out: bool,
}

/// What one revision of a transcript says.
#[derive(Clone, Default)]
pub struct TranscriptSummary {
    /// `None` until a read has finished.
    pub revision: Option<String>,
    pub digest: Digest,
    pub last_message: Option<String>,
}

#[derive(Default)]
pub struct TranscriptTracker {
    pub path: Option<PathBuf>,
    /// After a failure, this holds only the revision that failed.
    pub summary: TranscriptSummary,
    /// While a read is pending, the time since which the file may have been ahead of `summary`.
    pub unread_since: Option<Time>,
    /// Cleared by the next read that succeeds.
    failure: Option<ReadFailure>,
    pending: Option<PendingRead>,
}

struct PendingRead {
    revision: String,
    started_at: Time,
    outcome: mpsc::Receiver<(io::Result<TranscriptSummary>, Duration)>,
}

struct ReadFailure {
    error: io::Error,
    backoff: Backoff,
    /// The earliest times for a retry, if the file has changed and if it has not.
    retry_changed_at: Instant,
    retry_unchanged_at: Instant,
}

impl TranscriptTracker {
    /// Brings the summary up to date, if that is quick. Fails with why the transcript cannot be read.
    pub fn refresh(
        &mut self,
        context: &mut ReadContext,
        provider: &dyn Provider,
        key: &ConversationKey,
    ) -> Result<(), Reason> {
        let began = self.pending.as_ref().map(|pending| pending.started_at);
        if self.wait_for_read(Duration::ZERO) {
            let (path, revision) = self.locate(&context.providers, provider, key)?;
            if self.needs_read(&revision) {
                // A read that finished in the background shows the file as it was when that read began.
                self.unread_since = began.or(Some(Time::now()));
                self.start_read(context, key, path, revision);
            }
        }
        self.failure.as_ref().map_or(Ok(()), |failure| Err(reason_for(&failure.error)))
    }

    /// The revision that was last read. `None` while a read is pending or after one has failed.
    pub fn settled_revision(&self) -> Option<&String> {
        self.summary.revision.as_ref().filter(|_| self.pending.is_none() && self.failure.is_none())
    }

    /// The file and what is wrong with it, if it is there and cannot be read.
    pub fn problem(&self) -> Option<String> {
        let error = &self.failure.as_ref()?.error;
        let path = self.path.as_ref()?;
        (error.kind() != io::ErrorKind::NotFound).then(|| format!("{}: {error}", path.display()))
    }

    /// Finds the file and its revision. Forgets what was read if it cannot.
    fn locate(
        &mut self,
        providers: &Providers,
        provider: &dyn Provider,
        key: &ConversationKey,
    ) -> Result<(PathBuf, String), Reason> {
        let path = providers.locate(key).inspect_err(|_| *self = Self::default())?;
        self.path = Some(path.clone());
        match provider.revision(&path) {
            Ok(revision) => Ok((path, revision)),
            Err(error) => {
                let reason = reason_for(&error);
                self.failure = None;
                self.record_failure(error, None, Duration::ZERO);
                Err(reason)
            }
        }
    }

    fn needs_read(&self, revision: &str) -> bool {
        let has_changed = self.summary.revision.as_deref() != Some(revision);
        match &self.failure {
            None => has_changed || self.summary.digest.is_title_pending(),
            Some(failure) if has_changed => Instant::now() >= failure.retry_changed_at,
            // No record in the file was recognized, so reading it again would not help.
            Some(failure) if failure.error.kind() == io::ErrorKind::InvalidData => false,
            Some(failure) => Instant::now() >= failure.retry_unchanged_at,
        }
    }

    fn start_read(&mut self, context: &mut ReadContext, key: &ConversationKey, path: PathBuf, revision: String) {
        let timeout = match &context.finished {
            None => Duration::MAX,
            Some(_) if self.summary.revision.is_none() && !context.has_timed_out => FIRST_READ_TIMEOUT,
            Some(_) => READ_TIMEOUT,
        };
        let (sender, outcome) = mpsc::channel();
        self.pending = Some(PendingRead { revision, started_at: Time::now(), outcome });
        let providers = context.providers.clone();
        let finished = context.finished.clone();
        let summary = self.summary.clone();
        let own_key = key.clone();
        let began = Instant::now();
        // A thread that cannot start drops its sender, and so counts as a failed read.
        let _ = std::thread::Builder::new().spawn(move || {
            let Ok(provider) = providers.checked(&own_key) else { return };
            let outcome = summarise(&*provider, &own_key, &path, summary);
            let has_more = outcome.as_ref().is_ok_and(|summary| summary.digest.is_title_pending());
            let _ = sender.send((outcome, began.elapsed()));
            if let Some(finished) = finished
                && (has_more || began.elapsed() >= timeout)
            {
                finished.notify_one();
            }
        });
        if !self.wait_for_read(timeout) {
            tracing::debug!(?key, "going on without a transcript that is slow to read");
            context.has_timed_out = true;
        }
    }

    /// Waits for the pending read, if there is one, and stores its result. Returns false if it is still running.
    fn wait_for_read(&mut self, timeout: Duration) -> bool {
        let Some(pending) = self.pending.take() else { return true };
        let (outcome, took) = match pending.outcome.recv_timeout(timeout) {
            Ok(finished) => finished,
            Err(mpsc::RecvTimeoutError::Disconnected) => (Err(io::Error::other("its reader failed")), Duration::ZERO),
            Err(mpsc::RecvTimeoutError::Timeout) => {
                self.pending = Some(pending);
                return false;
            }
        };
        self.unread_since = None;
        match outcome {
            Ok(summary) => {
                self.summary = TranscriptSummary { revision: Some(pending.revision), ..summary };
                self.failure = None;
            }
            Err(error) => self.record_failure(error, Some(pending.revision), took),
        }
        true
    }

    fn record_failure(&mut self, error: io::Error, revision: Option<String>, took: Duration) {
        // One failure may only mean that the file was cut or replaced while we read it.
        let is_first = self.failure.is_none();
        let mut backoff = self.failure.take().map_or(RETRY_BACKOFF, |failure| failure.backoff);
        let rest = backoff.next_delay().max(took * UNCHANGED_BACKOFF_FACTOR);
        tracing::debug!(path = ?self.path, ?took, ?rest, "cannot read a transcript: {error}");
        let now = Instant::now();
        let changed_at = if is_first || took < READ_TIMEOUT { now } else { now + took * CHANGED_BACKOFF_FACTOR };
        self.failure =
            Some(ReadFailure { error, backoff, retry_changed_at: changed_at, retry_unchanged_at: now + rest });
        self.summary = TranscriptSummary { revision, ..TranscriptSummary::default() };
    }
}

/// Adds what was appended since `summary` was made.
fn summarise(
    provider: &dyn Provider,
    key: &ConversationKey,
    path: &Path,
    mut summary: TranscriptSummary,
) -> io::Result<TranscriptSummary> {
    provider.update_digest(&key.native_id, path, &mut summary.digest)?;
    let mut history = provider.open(&key.native_id, path)?;
    while history.bytes_read() < MAX_LAST_MESSAGE_SCAN_BYTES {
        let Some(step) = history.previous()? else {
            summary.last_message = None;
            break;
        };
        if let Some(message) = step.entries.iter().rfind(|entry| entry.kind == EntryKind::Message) {
            summary.last_message = Some(one_line(&message.text, MAX_LAST_MESSAGE_CHARS));
            break;
        }
    }
    Ok(summary)
}
