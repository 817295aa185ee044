//! Fills in the outcome of each tool call and approval request on a page, from the entries that follow it.

use std::{io, ops::ControlFlow};

use super::history::{History, StepPosition};
use crate::model::{Entry, EntryKind, Outcome};

/// If newer entries exist, `rest` is the position of the page's last entry and the index after it.
pub fn fill_in(
    entries: &mut [Entry],
    history: &mut dyn History,
    rest: Option<(&StepPosition, usize)>,
) -> io::Result<()> {
    let mut open: Vec<&mut Entry> = Vec::new();
    for entry in entries {
        close_finished(&mut open, entry);
        if entry.outcome == Some(Outcome::Running) {
            open.push(entry);
        }
    }
    let (position, index) = match rest {
        Some(rest) if !open.is_empty() => rest,
        _ => return Ok(()),
    };
    let has_read_all = history.visit_entries_from(position, index, &mut |later| {
        close_finished(&mut open, later);
        if open.is_empty() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })?;
    if !has_read_all {
        for entry in open {
            entry.outcome = None;
        }
    }
    Ok(())
}

/// Sets the outcome of each open entry that `later` finishes, and removes those entries from `open`.
fn close_finished(open: &mut Vec<&mut Entry>, later: &Entry) {
    open.retain_mut(|entry| {
        let is_call = entry.kind == EntryKind::ToolCall;
        let is_same_call = later.tool_call_id == entry.tool_call_id;
        let outcome = match later.kind {
            EntryKind::ToolResult if is_same_call => later.outcome,
            EntryKind::Approval if is_same_call && !is_call && later.outcome != Some(Outcome::Running) => later.outcome,
            EntryKind::Notice if later.outcome.is_some() => Some(Outcome::Interrupted),
            // The call's turn ended without a result. Requests stay open, as a subagent's can outlive a turn.
            EntryKind::Message if is_call && later.is_prompt() && !later.steering => None,
            _ => return true,
        };
        entry.outcome = outcome;
        false
    });
}
