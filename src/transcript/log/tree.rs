//! Following the live branch through records that name their parents.
//!
//! Agents also attach bookkeeping to older records, and append copies of old records. So the records that the branch
//! bypasses count as undone only from a prompt onwards, and a copy undoes nothing.

use std::{borrow::Cow, io, ops::ControlFlow};

use memchr::memmem::Finder;
use serde::{Deserialize, Serialize};
use tracing::debug;

use super::format::{RecordContext, Visibility};
use crate::transcript::record::JsonRecord;

/// Each missing parent costs a read of all older lines. Once both limits are passed, a walk searches only nearby.
const MAX_FULL_SEARCHES: u32 = 16;
const MAX_SEARCHED_BYTES: u64 = 16 << 20;
const SHORT_SEARCH_BYTES: u64 = 16 << 10;
/// How far back a record's original is looked for. Each compaction costs two such searches.
const MAX_COPY_DISTANCE: u64 = 16 << 20;
/// A summary and other bookkeeping lie between a compaction and the next message.
const MAX_LINES_TO_FIRST_MESSAGE: usize = 256;
/// A longer id would not fit in a cursor.
const MAX_ID_BYTES: usize = 200;

pub struct TreeLink<'a> {
    pub id: Cow<'a, str>,
    pub parent: ParentRef<'a>,
    pub kind: RecordKind,
}

pub enum ParentRef<'a> {
    Root,
    Named(Cow<'a, str>),
    /// The parent is whichever record was written just before.
    Previous,
}

impl<'a> ParentRef<'a> {
    pub fn from_field(record: &JsonRecord<'a>, field: &str) -> Self {
        match record.text(field) {
            Some(id) if id.len() <= MAX_ID_BYTES => Self::Named(id),
            _ if record.raw(field) == Some("null") => Self::Root,
            _ => Self::Previous,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum RecordKind {
    /// A rewind drops a prompt and everything after it.
    Prompt,
    /// An answer, a tool call or its result.
    Reply,
    Compaction,
    Bookkeeping,
}

pub type LinkParser = for<'a> fn(&JsonRecord<'a>) -> Option<TreeLink<'a>>;

/// What a walk towards the start knows about the next older record.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BranchState {
    /// The record is live, unless it is bookkeeping.
    #[default]
    Open,
    /// The record should be `parent`. After a compaction, `parent` may be a copy.
    #[serde(rename = "wanting")]
    Expecting {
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
    OffBranch {
        parent: String,
        compacted: bool,
    },
    /// The record may be a copy, because the one just visited was a copy of the record at offset `original`.
    Copies {
        original: u64,
    },
    PastRoot,
}

impl BranchState {
    /// Whether the oldest record names a parent that is not there.
    pub fn is_start_missing(&self) -> bool {
        matches!(self, Self::Expecting { .. } | Self::Undoing { .. } | Self::OffBranch { .. })
    }

    /// Whether the walk is among records that a rewind dropped.
    pub fn is_undone(&self) -> bool {
        matches!(self, Self::Undoing { .. } | Self::PastRoot)
    }

    /// Moves past the record with this link, and returns that record's visibility.
    pub fn advance(
        &mut self,
        link: &TreeLink,
        parse_link: LinkParser,
        context: &mut RecordContext,
    ) -> io::Result<Visibility> {
        if let Self::Expecting { parent, child, compacted } = self
            && *parent != link.id
        {
            *self = classify_bypassed(link, parent, child, *compacted, parse_link, context)?;
        }
        match self {
            Self::PastRoot => Ok(Visibility::Hidden),
            Self::Open if link.kind == RecordKind::Bookkeeping => Ok(Visibility::OffBranch),
            Self::Undoing { parent, prompt } if *parent != link.id => {
                if *prompt == link.id {
                    *self = Self::OffBranch { parent: std::mem::take(parent), compacted: false };
                }
                Ok(Visibility::Hidden)
            }
            Self::OffBranch { parent, .. } if *parent != link.id => Ok(Visibility::OffBranch),
            _ => self.follow(link, parse_link, context),
        }
    }

    /// Handles a record that the live branch has reached, by moving on to its parent unless it is a copy.
    fn follow(
        &mut self,
        link: &TreeLink,
        parse_link: LinkParser,
        context: &mut RecordContext,
    ) -> io::Result<Visibility> {
        let compacted =
            matches!(self, Self::Expecting { compacted: true, .. } | Self::OffBranch { compacted: true, .. });
        let here = context.span.start;
        let mut original = None;
        // Copies keep their order, so the next original lies just before the last.
        if let Self::Copies { original: last } = *self {
            original = find_record(&link.id, last.min(here), MAX_COPY_DISTANCE, parse_link, context)?;
        }
        let is_root = matches!(link.parent, ParentRef::Root);
        let may_be_copy = matches!(self, Self::Copies { .. }) || (compacted && link.kind != RecordKind::Bookkeeping);
        if original.is_none() && (is_root || may_be_copy) {
            original =
                find_record(&link.id, here, if is_root { here } else { MAX_COPY_DISTANCE }, parse_link, context)?;
        }
        if let Some(original) = original {
            *self = Self::Copies { original };
            return Ok(Visibility::Hidden);
        }
        if link.kind == RecordKind::Compaction && begins_replay(link, parse_link, context)? {
            // The walk has already shown the copies, so it hides their originals, back to the original compaction.
            *self = Self::Undoing { parent: link.id.to_string(), prompt: String::new() };
            return Ok(Visibility::Hidden);
        }
        *self = match &link.parent {
            // A reply without a parent does not restart the conversation, as a prompt without one does.
            ParentRef::Root if link.kind == RecordKind::Reply => Self::Open,
            ParentRef::Root => Self::PastRoot,
            ParentRef::Previous => Self::Open,
            ParentRef::Named(parent) => Self::Expecting {
                parent: parent.to_string(),
                child: link.id.chars().take(MAX_ID_BYTES).collect(),
                compacted: link.kind == RecordKind::Compaction || (compacted && link.kind == RecordKind::Bookkeeping),
            },
        };
        Ok(Visibility::Live)
    }
}

/// Whether this compaction and the messages after it repeat an older stretch, as an agent may write when it resumes.
fn begins_replay(compaction: &TreeLink, parse_link: LinkParser, context: &mut RecordContext) -> io::Result<bool> {
    if compaction.id.len() > MAX_ID_BYTES {
        return Ok(false);
    }
    let here = context.span.start;
    let Some(original) = find_record(&compaction.id, here, MAX_COPY_DISTANCE, parse_link, context)? else {
        return Ok(false);
    };
    let first_message = context.scan_newer(MAX_LINES_TO_FIRST_MESSAGE, |record| match parse_link(record) {
        Some(link) if link.kind != RecordKind::Bookkeeping => ControlFlow::Break(link.id.into_owned()),
        _ => ControlFlow::Continue(()),
    })?;
    let Some(id) = first_message else { return Ok(false) };
    Ok(find_record(&id, here, here - original, parse_link, context)?.is_some())
}

/// Where the record with this id starts, if that is within `reach` bytes before `end`.
fn find_record(
    id: &str,
    mut end: u64,
    reach: u64,
    parse_link: LinkParser,
    context: &mut RecordContext,
) -> io::Result<Option<u64>> {
    let finder = Finder::new(id);
    let floor = end.saturating_sub(reach);
    let is_wanted = |record: &JsonRecord| parse_link(record).is_some_and(|link| link.id == id);
    while let Some(span) = context.nearby.last_containing(&finder, floor..end)? {
        if context.with_records(span, |records| records.iter().any(is_wanted))? {
            return Ok(Some(span.start));
        }
        end = span.start;
    }
    Ok(None)
}

/// Decides whether the bypassed records from `first` back to `parent` are undone or shown. If the parent was damaged or
/// never written, the walk continues from here, since dropping all older history would be the worse guess.
fn classify_bypassed(
    first: &TreeLink,
    parent: &str,
    child: &str,
    compacted: bool,
    parse_link: LinkParser,
    context: &mut RecordContext,
) -> io::Result<BranchState> {
    let here = context.span.start;
    let searched = here.saturating_mul((*context.broken_links).into());
    let may_search_all = *context.broken_links < MAX_FULL_SEARCHES || searched < MAX_SEARCHED_BYTES;
    if find_record(parent, here, if may_search_all { here } else { SHORT_SEARCH_BYTES }, parse_link, context)?.is_none()
    {
        debug!(parent, "a record's parent is not in the log");
        *context.broken_links = context.broken_links.saturating_add(1);
        return Ok(BranchState::Open);
    }
    let mut oldest_prompt = None;
    let mut visit = |link: &TreeLink| {
        // The link is false if the child is a copy, or if a compaction points to before an earlier compaction.
        let is_false_link = link.id == child || (compacted && link.kind == RecordKind::Compaction);
        if link.id == parent || is_false_link {
            return ControlFlow::Break(link.id != parent);
        }
        if link.kind == RecordKind::Prompt && link.id.len() <= MAX_ID_BYTES {
            oldest_prompt = Some(link.id.to_string());
        }
        ControlFlow::Continue(())
    };
    let is_false_link = match visit(first) {
        ControlFlow::Break(is_false) => Some(is_false),
        ControlFlow::Continue(()) => context.scan_older(usize::MAX, |record| {
            parse_link(record).map_or(ControlFlow::Continue(()), |link| visit(&link))
        })?,
    };
    let parent = parent.to_owned();
    Ok(match oldest_prompt {
        _ if is_false_link == Some(true) => BranchState::Open,
        Some(prompt) => BranchState::Undoing { parent, prompt },
        None => BranchState::OffBranch { parent, compacted },
    })
}
