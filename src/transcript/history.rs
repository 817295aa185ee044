//! A conversation's history, walked from its newest end.

use std::{io, ops::ControlFlow, time::Instant};

use regex::bytes::Regex;
use serde::{Deserialize, Serialize};

use crate::model::{Entry, Error, Reason, fingerprint};

/// Where a step is, and what it takes to resume the walk there.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StepPosition {
    /// A byte offset or a time. Older steps have a smaller `(at, key)`.
    #[serde(rename = "a")]
    pub at: u64,
    #[serde(rename = "k", default, skip_serializing_if = "String::is_empty")]
    pub key: String,
    /// The walk's serialized state when it reached this step, such as the branch that it follows.
    #[serde(rename = "s", default, skip_serializing_if = "String::is_empty")]
    pub state: String,
}

impl StepPosition {
    pub fn sort_key(&self) -> (u64, &str) {
        (self.at, &self.key)
    }
}

/// One line of a log, or one message of a database.
#[derive(Debug, Default)]
pub struct HistoryStep {
    pub position: StepPosition,
    /// Oldest first.
    pub entries: Vec<Entry>,
    pub damaged: bool,
    /// A record that a newer one names as its parent is not there.
    pub broken_link: bool,
}

pub enum CursorValidity {
    Valid,
    /// The entries from this position on have been edited since the cursor was made.
    Revised(StepPosition),
    Expired,
}

pub type EntryVisitor<'a> = dyn FnMut(&Entry) -> ControlFlow<()> + 'a;

pub trait History {
    /// Makes the next step the one at `position`, or the newest if that is `None`.
    fn seek(&mut self, position: Option<&StepPosition>) -> io::Result<()>;

    /// Returns the next older step. Fails on reaching the start if no record was recognized.
    fn previous(&mut self) -> io::Result<Option<HistoryStep>>;

    /// A checksum of the history around a cursor, with which [`History::validate`] later detects changes.
    fn checksum(&mut self, position: &StepPosition, index: usize) -> io::Result<String>;

    fn validate(&mut self, position: &StepPosition, index: usize, checksum: &str) -> io::Result<CursorValidity>;

    /// Callers use this to limit how much one page may read.
    fn bytes_read(&self) -> u64;

    /// Whether older history used to exist. This is known only once the walk has reached the start.
    fn is_start_missing(&self) -> bool {
        false
    }

    /// A position about `bytes` newer, if the walk can start there without coming from the newest end.
    fn position_ahead(&mut self, _position: &StepPosition, _bytes: u64) -> io::Result<Option<StepPosition>> {
        Ok(None)
    }

    /// Visits the entries from this point on, oldest first, as far as a call's result is likely to lie.
    /// Returns false if it gave up before the end. By default a result lies in its call's own step.
    fn visit_entries_from(
        &mut self,
        position: &StepPosition,
        index: usize,
        visit: &mut EntryVisitor,
    ) -> io::Result<bool> {
        self.seek(Some(position))?;
        let entries = self.previous()?.unwrap_or_default().entries;
        _ = entries.iter().skip(index).try_for_each(visit);
        Ok(true)
    }

    /// Lets the walk skip steps whose raw bytes do not match the filter. It may stop at the deadline.
    fn set_prefilter(&mut self, _filter: &Regex, _deadline: Instant) {}
}

pub fn reason_for(error: &io::Error) -> Reason {
    if error.kind() == io::ErrorKind::NotFound { Reason::NotFound } else { Reason::Unreadable }
}

#[derive(Debug, thiserror::Error)]
pub enum HistoryError {
    /// The file may have been replaced or truncated during the read, so a retry may work.
    #[error(transparent)]
    Read(#[from] io::Error),
    #[error(transparent)]
    Refused(#[from] Error),
}

impl From<HistoryError> for Error {
    fn from(failure: HistoryError) -> Self {
        match failure {
            HistoryError::Refused(error) => error,
            HistoryError::Read(cause) => {
                let mut error = Self::no_transcript(reason_for(&cause)).with("cause", cause.to_string());
                error.message = format!("{} ({cause})", error.message);
                error
            }
        }
    }
}

/// The hash in cursor checksums and revisions.
pub fn short_hash(bytes: &[u8]) -> String {
    format!("{:010x}", fingerprint(bytes) >> 24)
}
