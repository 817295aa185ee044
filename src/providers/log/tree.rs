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
    if let (Some(mut mark), wanted) = (state.next(), state.as_str())
        && wanted != link.id
    {
        if matches!(mark, WANTING | WANTING_IN_TOOL_ROUND) {
            let wanted = wanted.to_owned();
            match classify_stretch(link.part, mark, &wanted, link_of, context)? {
                Some(verdict) => (mark, *context.state) = (verdict, format!("{verdict}{wanted}")),
                // The parent was damaged or never written. Losing all that is older would be the worse guess.
                None => context.broken_link = true,
            }
        }
        if !context.broken_link {
            let is_shown = mark == PASSING_PARALLEL && matches!(link.part, Part::Reply | Part::ToolResult);
            return Ok(if is_shown { Standing::Beside } else { Standing::Hidden });
        }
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

/// What the records from here back to the wanted one are; `None` if it is not there.
fn classify_stretch(
    first: Part,
    mark: char,
    wanted: &str,
    link_of: Linker,
    context: &mut Context,
) -> io::Result<Option<char>> {
    let is_undone = |part| part == Part::Prompt || (part == Part::Reply && mark != WANTING_IN_TOOL_ROUND);
    let nearby = |record: &Record| match link_of(record) {
        Some(link) if link.id == wanted => ControlFlow::Break(true),
        Some(link) if is_undone(link.part) => ControlFlow::Break(false),
        _ => ControlFlow::Continue(()),
    };
    if !is_undone(first) && context.older(MAX_PARALLEL_LINES, |_| true, nearby)? == Some(true) {
        return Ok(Some(PASSING_PARALLEL));
    }
    let finder = Finder::new(wanted);
    let anywhere = |record: &Record| match link_of(record) {
        Some(link) if link.id == wanted => ControlFlow::Break(PASSING_UNDONE),
        _ => ControlFlow::Continue(()),
    };
    context.older(usize::MAX, |line| finder.find(line).is_some(), anywhere)
}

/// Whether the oldest record names a parent that is not there.
pub fn lacks_start(state: &str) -> bool {
    !state.is_empty() && state != PAST_ROOT
}
