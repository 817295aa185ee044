//! The trait that describes one agent's log records, and its access to the lines around a record.

use std::{fmt::Debug, io, ops::ControlFlow};

use serde::{Serialize, de::DeserializeOwned};

use super::lines::{LineSpan, Lines};
use crate::transcript::{
    digest::Digest,
    entries::EntrySink,
    parsed_line::ParsedLine,
    record::{JsonRecord, utf8_lossy},
};

/// How a record relates to the conversation as it stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Visibility {
    /// The record was undone, or is not part of any branch.
    Hidden,
    /// The record is shown, though the live branch does not pass through it.
    OffBranch,
    /// The record is on the live branch, so everything older is as it was when this record was the newest.
    Live,
}

/// What one agent's records mean.
pub trait LogFormat {
    /// A walk carries this from each record to the next older one, starting from the default. Cursors store it.
    type State: Serialize + DeserializeOwned + Default + PartialEq + Debug;

    /// The field that holds a record's own id.
    const ID_FIELD: &str;
    /// Every record is live, so a walk can start anywhere.
    const IS_LINEAR: bool = false;
    /// A substring that finds the record of a user's title in the middle of a long log.
    const TITLE_MARKER: Option<&str> = None;
    /// A substring that finds a prompt's record. Other records may contain it too.
    const PROMPT_MARKER: Option<&str> = None;

    fn recognizes(&self, record: &JsonRecord) -> bool;

    fn visibility(
        &self,
        _record: &JsonRecord,
        _state: &mut Self::State,
        _context: &mut RecordContext,
    ) -> io::Result<Visibility> {
        Ok(Visibility::Live)
    }

    fn add_entries(&self, record: &JsonRecord, context: &mut RecordContext, sink: &mut EntrySink) -> io::Result<()>;

    /// Adds a record to the digest, in the order of writing. `id` is that of the record's first entry.
    fn update_digest(&self, record: &JsonRecord, id: &str, digest: &mut Digest);

    /// Whether history is missing, given the state in which the walk reached the start.
    fn is_start_missing(&self, _state: &Self::State) -> bool {
        false
    }
}

/// The record's own id, or else one made from its time and position: it is number `index` on the line `span`.
pub fn record_id<F: LogFormat>(record: &JsonRecord, span: LineSpan, index: usize) -> String {
    let by_position =
        || format!("{:x}-{index}-{:x}", span.start, record.time("timestamp").unwrap_or_default().millis());
    record.first_text(&[F::ID_FIELD]).unwrap_or_else(by_position)
}

/// The surroundings of the record being read.
pub struct RecordContext<'a> {
    /// How many parent records this walk has failed to find.
    pub(super) broken_links: &'a mut u32,
    pub(super) span: LineSpan,
    pub(super) nearby: &'a mut Lines,
}

impl RecordContext<'_> {
    /// Visits the records of up to `limit` older lines, nearest first.
    pub fn scan_older<T>(
        &mut self,
        limit: usize,
        mut visit: impl FnMut(&JsonRecord) -> ControlFlow<T>,
    ) -> io::Result<Option<T>> {
        let mut next = self.span.start;
        for _ in 0..limit {
            let Some(span) = self.nearby.line_before(next)? else { break };
            next = span.start;
            let found = self.with_records(span, |records| records.iter().rev().try_for_each(&mut visit))?;
            if let ControlFlow::Break(found) = found {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    /// Visits the records of up to `limit` newer lines, nearest first.
    pub fn scan_newer<T>(
        &mut self,
        limit: usize,
        mut visit: impl FnMut(&JsonRecord) -> ControlFlow<T>,
    ) -> io::Result<Option<T>> {
        let mut start = self.span.next_start();
        for _ in 0..limit {
            let Some(span) = self.nearby.line_at(start)? else { break };
            start = span.next_start();
            if let ControlFlow::Break(found) =
                self.with_records(span, |records| records.iter().try_for_each(&mut visit))?
            {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    pub(super) fn with_records<T>(&mut self, span: LineSpan, read: impl FnOnce(&[JsonRecord]) -> T) -> io::Result<T> {
        Ok(read(&ParsedLine::parse(&utf8_lossy(&self.nearby.bytes(span)?), span.terminated).records))
    }
}
