//! The trait that describes one agent's log records, and its access to the lines around a record.

use std::{fmt::Debug, io, ops::ControlFlow};

use serde::{Serialize, de::DeserializeOwned};

use super::lines::{Lines, Span};
use crate::transcript::{
    digest::Digest,
    entries::Sink,
    line::Line,
    record::{Record, lossy},
};

/// How a record relates to the conversation as it stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    /// The record was undone, or is not part of any branch.
    Hidden,
    /// The record is shown, though the live branch does not pass through it.
    Beside,
    /// The record is on the live branch, so everything older is as it was when this record was the newest.
    Live,
}

/// What one agent's records mean.
pub trait Format {
    /// A walk carries this from each record to the next older one, starting from the default. Cursors store it.
    type State: Serialize + DeserializeOwned + Default + PartialEq + Debug;

    /// The field that holds a record's own id.
    const ID: &str;
    /// Every record is live, so a walk can start anywhere.
    const IS_LINEAR: bool = false;
    /// A substring that finds the record of a user's title in the middle of a long log.
    const TITLE_MARK: Option<&str> = None;
    /// A substring that finds a prompt's record. Other records may contain it too.
    const PROMPT_MARK: Option<&str> = None;

    fn knows(&self, record: &Record) -> bool;

    fn standing(&self, _record: &Record, _state: &mut Self::State, _context: &mut Context) -> io::Result<Standing> {
        Ok(Standing::Live)
    }

    fn entries(&self, record: &Record, context: &mut Context, sink: &mut Sink) -> io::Result<()>;

    /// Adds a record to the digest, in the order of writing. `id` is that of the record's first entry.
    fn absorb(&self, record: &Record, id: &str, digest: &mut Digest);

    /// Whether history is missing, given the state in which the walk reached the start.
    fn lacks_start(&self, _state: &Self::State) -> bool {
        false
    }
}

/// The record's own id, or else one made from its time and position: it is number `index` on the line `span`.
pub fn record_id<F: Format>(record: &Record, span: Span, index: usize) -> String {
    let by_position =
        || format!("{:x}-{index}-{:x}", span.start, record.time("timestamp").unwrap_or_default().millis());
    record.first(&[F::ID]).unwrap_or_else(by_position)
}

/// The surroundings of the record being read.
pub struct Context<'a> {
    /// How many parent records this walk has failed to find.
    pub(super) broken_links: &'a mut u32,
    pub(super) span: Span,
    pub(super) nearby: &'a mut Lines,
}

impl Context<'_> {
    /// Visits the records of up to `limit` older lines, nearest first.
    pub fn older<T>(
        &mut self,
        limit: usize,
        mut visit: impl FnMut(&Record) -> ControlFlow<T>,
    ) -> io::Result<Option<T>> {
        let mut next = self.span.start;
        for _ in 0..limit {
            let Some(span) = self.nearby.line_before(next)? else { break };
            next = span.start;
            let found = self.read(span, |records| records.iter().rev().try_for_each(&mut visit))?;
            if let ControlFlow::Break(found) = found {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    /// Visits the records of up to `limit` newer lines, nearest first.
    pub fn newer<T>(
        &mut self,
        limit: usize,
        mut visit: impl FnMut(&Record) -> ControlFlow<T>,
    ) -> io::Result<Option<T>> {
        let mut start = self.span.next();
        for _ in 0..limit {
            let Some(span) = self.nearby.line_at(start)? else { break };
            start = span.next();
            if let ControlFlow::Break(found) = self.read(span, |records| records.iter().try_for_each(&mut visit))? {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    pub(super) fn read<T>(&mut self, span: Span, read: impl FnOnce(&[Record]) -> T) -> io::Result<T> {
        Ok(read(&Line::parse(&lossy(&self.nearby.bytes(span)?), span.terminated).records))
    }
}
