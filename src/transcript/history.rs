//! A conversation's history, walked from its newest end.

use std::{io, ops::ControlFlow, time::Instant};

use regex::bytes::Regex;
use serde::{Deserialize, Serialize};

use crate::model::{Entry, Error, Reason, fingerprint};

/// Where a step is, and what it takes to resume the walk there.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Place {
    /// A byte offset or a time. Older steps have a smaller `(at, key)`.
    #[serde(rename = "a")]
    pub at: u64,
    #[serde(rename = "k", default, skip_serializing_if = "String::is_empty")]
    pub key: String,
    /// The walk's serialized state when it reached this step, such as the branch that it follows.
    #[serde(rename = "s", default, skip_serializing_if = "String::is_empty")]
    pub state: String,
}

impl Place {
    pub fn order(&self) -> (u64, &str) {
        (self.at, &self.key)
    }
}

/// One line of a log, or one message of a database.
#[derive(Debug, Default)]
pub struct Step {
    pub place: Place,
    /// Oldest first.
    pub entries: Vec<Entry>,
    pub damaged: bool,
    /// A record that a newer one names as its parent is not there.
    pub broken_link: bool,
}

pub enum Validity {
    Valid,
    /// The entries from this position on have been edited since the cursor was made.
    Revised(Place),
    Expired,
}

pub type Visit<'a> = dyn FnMut(&Entry) -> ControlFlow<()> + 'a;

pub trait History {
    /// Makes the next step the one at `position`, or the newest if that is `None`.
    fn seek(&mut self, position: Option<&Place>) -> io::Result<()>;

    /// Returns the next older step. Fails on reaching the start if no record was recognized.
    fn previous(&mut self) -> io::Result<Option<Step>>;

    /// A checksum of the history around a cursor, with which [`History::validate`] later detects changes.
    fn seal(&mut self, position: &Place, index: usize) -> io::Result<String>;

    fn check(&mut self, position: &Place, index: usize, checksum: &str) -> io::Result<Validity>;

    /// Callers use this to limit how much one page may read.
    fn cost(&self) -> u64;

    /// Whether older history used to exist. This is known only once the walk has reached the start.
    fn lacks_start(&self) -> bool {
        false
    }

    /// A position about `bytes` newer, if the walk can start there without coming from the newest end.
    fn ahead(&mut self, _position: &Place, _bytes: u64) -> io::Result<Option<Place>> {
        Ok(None)
    }

    /// Visits the entries from this point on, oldest first, as far as a call's result is likely to lie.
    /// Returns false if it gave up before the end. By default a result lies in its call's own step.
    fn entries_from(&mut self, position: &Place, index: usize, visit: &mut Visit) -> io::Result<bool> {
        self.seek(Some(position))?;
        let entries = self.previous()?.unwrap_or_default().entries;
        _ = entries.iter().skip(index).try_for_each(visit);
        Ok(true)
    }

    /// Lets the walk skip steps whose raw bytes do not match the filter. It may stop at the deadline.
    fn narrow(&mut self, _filter: &Regex, _deadline: Instant) {}
}

pub fn reason_for(error: &io::Error) -> Reason {
    if error.kind() == io::ErrorKind::NotFound { Reason::NotFound } else { Reason::Unreadable }
}

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// The file may have been replaced or truncated during the read, so a retry may work.
    #[error(transparent)]
    Read(#[from] io::Error),
    #[error(transparent)]
    Refused(#[from] Error),
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Refused(error) => error,
            Failure::Read(cause) => {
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
