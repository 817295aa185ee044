//! Following the live branch through records that name their parents.
//!
//! The walk's state is one mark and the id of the record that it wants next.

use std::{borrow::Cow, io, ops::ControlFlow};

use memchr::memmem::Finder;

use super::{Context, Standing};
use crate::providers::record::Record;

/// Nothing is known yet about the records before the wanted one.
const WANTING: char = '?';
/// The same, coming from a tool result.
const WANTING_IN_TOOL_ROUND: char = 't';
/// The records before the wanted one are parallel tool calls and their results.
const PASSING_PARALLEL: char = 'p';
/// The records before the wanted one were undone.
const PASSING_UNDONE: char = 'u';
const PAST_ROOT: &str = "r";

/// Parallel calls lie close together; a longer stretch is an undone branch.
const MAX_PARALLEL_LINES: usize = 512;
/// Each missing parent costs a read of all that is older. Past both limits, a walk only looks close by.
const MAX_FULL_SEARCHES: u32 = 16;
const MAX_SEARCHED_BYTES: u64 = 16 << 20;
const SHORT_SEARCH_LINES: usize = 64;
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
    /// Whatever was written before.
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
    Prompt,
    Reply,
    ToolResult,
    Other,
}

pub type Linker = for<'a> fn(&Record<'a>) -> Option<Link<'a>>;

pub fn standing(link: Link, link_of: Linker, context: &mut Context) -> io::Result<Standing> {
    if context.state == PAST_ROOT {
        return Ok(Standing::Hidden);
    }
    let mut state = context.state.chars();
    let (mark, wanted) = (state.next(), state.as_str().to_owned());
    let passing = match mark.filter(|_| wanted != link.id) {
        Some(mark @ (WANTING | WANTING_IN_TOOL_ROUND)) => classify_stretch(link.part, mark, &wanted, link_of, context)?,
        mark => mark,
    };
    if let Some(mark) = passing {
        *context.state = format!("{mark}{wanted}");
        let is_shown = mark == PASSING_PARALLEL && matches!(link.part, Part::Reply | Part::ToolResult);
        return Ok(if is_shown { Standing::Beside } else { Standing::Hidden });
    }
    *context.state = match link.parent {
        Parent::Root => PAST_ROOT.to_owned(),
        Parent::Previous => String::new(),
        Parent::Named(id) => {
            format!("{}{id}", if link.part == Part::ToolResult { WANTING_IN_TOOL_ROUND } else { WANTING })
        }
    };
    Ok(Standing::Live)
}

/// What the records from here back to the wanted one are; `None` if it was damaged or never written.
/// The walk then goes on from here, since losing all that is older would be the worse guess.
fn classify_stretch(
    first: Part,
    mark: char,
    wanted: &str,
    link_of: Linker,
    context: &mut Context,
) -> io::Result<Option<char>> {
    let finder = Finder::new(wanted);
    let is_wanted = |record: &Record| match link_of(record) {
        Some(link) if link.id == wanted => ControlFlow::Break(()),
        _ => ControlFlow::Continue(()),
    };
    let searched = context.older_bytes().saturating_mul((*context.broken_links).into());
    let reach = if *context.broken_links < MAX_FULL_SEARCHES || searched < MAX_SEARCHED_BYTES {
        usize::MAX
    } else {
        SHORT_SEARCH_LINES
    };
    if context.older(reach, |line| finder.find(line).is_some(), is_wanted)?.is_none() {
        *context.broken_links = context.broken_links.saturating_add(1);
        return Ok(None);
    }
    let is_undone = |part| part == Part::Prompt || (part == Part::Reply && mark != WANTING_IN_TOOL_ROUND);
    let nearby = |record: &Record| match link_of(record) {
        Some(link) if link.id == wanted => ControlFlow::Break(true),
        Some(link) if is_undone(link.part) => ControlFlow::Break(false),
        _ => ControlFlow::Continue(()),
    };
    let is_parallel = !is_undone(first) && context.older(MAX_PARALLEL_LINES, |_| true, nearby)? == Some(true);
    Ok(Some(if is_parallel { PASSING_PARALLEL } else { PASSING_UNDONE }))
}

/// Whether the oldest record names a parent that is not there.
pub fn lacks_start(state: &str) -> bool {
    !state.is_empty() && state != PAST_ROOT
}
