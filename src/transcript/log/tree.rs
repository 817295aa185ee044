//! Following the live branch through records that name their parents.
//!
//! Agents also attach bookkeeping to older records, and append copies of old records. So the records that the branch
//! bypasses count as undone only from a prompt onwards, and a copy undoes nothing.

use std::{borrow::Cow, io, ops::ControlFlow};

use memchr::memmem::Finder;
use serde::{Deserialize, Serialize};
use tracing::debug;

use super::format::{Context, Standing};
use crate::transcript::record::Record;

/// Each missing parent costs a read of all older lines. Once both limits are passed, a walk searches only nearby.
const MAX_FULL_SEARCHES: u32 = 16;
const MAX_SEARCHED_BYTES: u64 = 16 << 20;
const SHORT_SEARCH_BYTES: u64 = 16 << 10;
/// How far back a record's original is looked for. Each compaction costs one such search.
const MAX_COPY_DISTANCE: u64 = 16 << 20;
/// A longer id would not fit in a cursor.
const MAX_ID_BYTES: usize = 200;

pub struct Link<'a> {
    pub id: Cow<'a, str>,
    pub parent: Parent<'a>,
    pub part: Part,
}

pub enum Parent<'a> {
    Root,
    Named(Cow<'a, str>),
    /// The parent is whichever record was written just before.
    Previous,
}

impl<'a> Parent<'a> {
    pub fn in_field(record: &Record<'a>, field: &str) -> Self {
        match record.text(field) {
            Some(id) if id.len() <= MAX_ID_BYTES => Self::Named(id),
            _ if record.raw(field) == Some("null") => Self::Root,
            _ => Self::Previous,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    /// A rewind drops a prompt and everything after it.
    Prompt,
    /// An answer, a tool call or its result.
    Reply,
    Compaction,
    Bookkeeping,
}

pub type Linker = for<'a> fn(&Record<'a>) -> Option<Link<'a>>;

/// What a walk towards the start knows about the next older record.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Branch {
    /// The record is live, unless it is bookkeeping.
    #[default]
    Open,
    /// The record should be `parent`. After a compaction, `parent` may be a copy.
    #[serde(rename = "wanting")]
    Wanting {
        parent: String,
        child: String,
        compacted: bool,
    },
    /// The record is undone, and so are the older ones back to and including `prompt`.
    Undoing {
        parent: String,
        prompt: String,
    },
    /// The record is shown though it is off the branch, and so are the older ones until `parent`.
    #[serde(rename = "passing")]
    Passing {
        parent: String,
        compacted: bool,
    },
    /// The record may be a copy, because the one just visited was a copy of the record at offset `original`.
    Copies {
        original: u64,
    },
    PastRoot,
}

impl Branch {
    /// Whether the oldest record names a parent that is not there.
    pub fn lacks_start(&self) -> bool {
        matches!(self, Self::Wanting { .. } | Self::Undoing { .. } | Self::Passing { .. })
    }

    /// Whether the walk is among records that a rewind dropped.
    pub fn is_undone(&self) -> bool {
        matches!(self, Self::Undoing { .. } | Self::PastRoot)
    }

    /// Moves past the record with this link, and returns that record's visibility.
    pub fn step(&mut self, link: &Link, parse_link: Linker, context: &mut Context) -> io::Result<Standing> {
        if let Self::Wanting { parent, child, compacted } = self
            && *parent != link.id
        {
            *self = classify_stretch(link, parent, child, *compacted, parse_link, context)?;
        }
        match self {
            Self::PastRoot => Ok(Standing::Hidden),
            Self::Open if link.part == Part::Bookkeeping => Ok(Standing::Beside),
            Self::Undoing { parent, prompt } if *parent != link.id => {
                if *prompt == link.id {
                    *self = Self::Passing { parent: std::mem::take(parent), compacted: false };
                }
                Ok(Standing::Hidden)
            }
            Self::Passing { parent, .. } if *parent != link.id => Ok(Standing::Beside),
            _ => self.follow(link, parse_link, context),
        }
    }

    /// Handles a record that the live branch has reached, by moving on to its parent unless it is a copy.
    fn follow(&mut self, link: &Link, parse_link: Linker, context: &mut Context) -> io::Result<Standing> {
        let compacted = matches!(self, Self::Wanting { compacted: true, .. } | Self::Passing { compacted: true, .. });
        let here = context.span.start;
        let mut original = None;
        // Copies keep their order, so the next original lies just before the last.
        if let Self::Copies { original: last } = *self {
            original = find(&link.id, last.min(here), MAX_COPY_DISTANCE, parse_link, context)?;
        }
        let is_root = matches!(link.parent, Parent::Root);
        let may_be_copy = matches!(self, Self::Copies { .. }) || (compacted && link.part != Part::Bookkeeping);
        if original.is_none() && (is_root || may_be_copy) {
            original = find(&link.id, here, if is_root { here } else { MAX_COPY_DISTANCE }, parse_link, context)?;
        }
        if let Some(original) = original {
            *self = Self::Copies { original };
            return Ok(Standing::Hidden);
        }
        *self = match &link.parent {
            // A reply without a parent does not restart the conversation, as a prompt without one does.
            Parent::Root if link.part == Part::Reply => Self::Open,
            Parent::Root => Self::PastRoot,
            Parent::Previous => Self::Open,
            Parent::Named(parent) => Self::Wanting {
                parent: parent.to_string(),
                child: link.id.chars().take(MAX_ID_BYTES).collect(),
                compacted: link.part == Part::Compaction || (compacted && link.part == Part::Bookkeeping),
            },
        };
        Ok(Standing::Live)
    }
}

/// Where the record with this id starts, if that is within `reach` bytes before `end`.
fn find(id: &str, mut end: u64, reach: u64, parse_link: Linker, context: &mut Context) -> io::Result<Option<u64>> {
    let finder = Finder::new(id);
    let floor = end.saturating_sub(reach);
    let is_wanted = |record: &Record| parse_link(record).is_some_and(|link| link.id == id);
    while let Some(span) = context.nearby.last_with(&finder, floor..end)? {
        if context.read(span, |records| records.iter().any(is_wanted))? {
            return Ok(Some(span.start));
        }
        end = span.start;
    }
    Ok(None)
}

/// Decides whether the bypassed records from `first` back to `parent` are undone or shown. If the parent was damaged or
/// never written, the walk continues from here, since dropping all older history would be the worse guess.
fn classify_stretch(
    first: &Link,
    parent: &str,
    child: &str,
    compacted: bool,
    parse_link: Linker,
    context: &mut Context,
) -> io::Result<Branch> {
    let here = context.span.start;
    let searched = here.saturating_mul((*context.broken_links).into());
    let may_search_all = *context.broken_links < MAX_FULL_SEARCHES || searched < MAX_SEARCHED_BYTES;
    if find(parent, here, if may_search_all { here } else { SHORT_SEARCH_BYTES }, parse_link, context)?.is_none() {
        debug!(parent, "a record's parent is not in the log");
        *context.broken_links = context.broken_links.saturating_add(1);
        return Ok(Branch::Open);
    }
    let mut oldest_prompt = None;
    let mut visit = |link: &Link| {
        // The link is false if the child is a copy, or if a compaction points to before an earlier compaction.
        let is_false_link = link.id == child || (compacted && link.part == Part::Compaction);
        if link.id == parent || is_false_link {
            return ControlFlow::Break(link.id != parent);
        }
        if link.part == Part::Prompt && link.id.len() <= MAX_ID_BYTES {
            oldest_prompt = Some(link.id.to_string());
        }
        ControlFlow::Continue(())
    };
    let is_false_link = match visit(first) {
        ControlFlow::Break(is_false) => Some(is_false),
        ControlFlow::Continue(()) => context
            .older(usize::MAX, |record| parse_link(record).map_or(ControlFlow::Continue(()), |link| visit(&link)))?,
    };
    let parent = parent.to_owned();
    Ok(match oldest_prompt {
        _ if is_false_link == Some(true) => Branch::Open,
        Some(prompt) => Branch::Undoing { parent, prompt },
        None => Branch::Passing { parent, compacted },
    })
}
