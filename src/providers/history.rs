//! A conversation's history, walked from its newest end.

use std::{io, time::Instant};

use regex::bytes::Regex;
use serde::{Deserialize, Serialize};

use crate::model::Entry;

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

    /// Allows the walk to pass over steps whose stored bytes do not match, until the deadline.
    fn narrow(&mut self, _filter: &Regex, _deadline: Instant) {}
}
