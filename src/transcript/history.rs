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
    /// What the walk knew on arriving, such as the branch that it follows.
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
    /// Entries from this place on have changed in place since the cursor was made.
    Revised(Place),
    Expired,
}

pub type Visit<'a> = dyn FnMut(&Entry) -> ControlFlow<()> + 'a;

pub trait History {
    /// Makes the next step the one at `place`, or the newest.
    fn seek(&mut self, place: Option<&Place>) -> io::Result<()>;

    /// The next older step. Fails at the start if nothing on the way was understood.
    fn previous(&mut self) -> io::Result<Option<Step>>;

    /// A proof of what the history is like around a cursor, for [`History::check`].
    fn seal(&mut self, place: &Place, index: usize) -> io::Result<String>;

    fn check(&mut self, place: &Place, index: usize, seal: &str) -> io::Result<Validity>;

    /// The bytes read so far, by which a page's cost is bounded.
    fn cost(&self) -> u64;

    /// Once the walk has reached the start: whether older history used to exist.
    fn lacks_start(&self) -> bool {
        false
    }

    /// A place about `bytes` newer, if the walk can start there without coming from the newest end.
    fn ahead(&mut self, _place: &Place, _bytes: u64) -> io::Result<Option<Place>> {
        Ok(None)
    }

    /// Visits the entries from this point on, oldest first, as far as a call's result is likely to lie.
    /// Returns false if it gave up before the end. By default a result lies in its call's own step.
    fn entries_from(&mut self, place: &Place, index: usize, visit: &mut Visit) -> io::Result<bool> {
        self.seek(Some(place))?;
        let entries = self.previous()?.unwrap_or_default().entries;
        _ = entries.iter().skip(index).try_for_each(visit);
        Ok(true)
    }

    /// Allows the walk to pass over steps whose stored bytes do not match, until the deadline.
    fn narrow(&mut self, _filter: &Regex, _deadline: Instant) {}
}

pub fn reason_for(error: &io::Error) -> Reason {
    if error.kind() == io::ErrorKind::NotFound { Reason::NotFound } else { Reason::Unreadable }
}

/// Why a history gave no answer.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// The file may have been replaced or cut under us, so another try may work.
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

/// For seals and revisions.
pub fn short_hash(bytes: &[u8]) -> String {
    format!("{:010x}", fingerprint(bytes) >> 24)
}
