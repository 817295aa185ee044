//! Fills in the outcome of each tool call and approval request on a page, from the entries that follow it.
//!
//! A result may also record the change that its call made, which is truer than the diff made from the arguments.

use std::{io, ops::ControlFlow};

use super::history::{History, StepPosition};
use crate::model::{Entry, EntryKind, Outcome, text::json_line};

/// If newer entries exist, `rest` is the position of the page's last entry and the index after it.
/// The page may grow by `spare_bytes`.
pub fn fill_in(
    entries: &mut [Entry],
    history: &mut dyn History,
    rest: Option<(&StepPosition, usize)>,
    mut spare_bytes: usize,
) -> io::Result<()> {
    let mut open: Vec<&mut Entry> = Vec::new();
    for entry in entries {
        if has_change(entry) {
            copy_change(&mut open, entry);
            entry.diff = None;
            entry.facts = None;
        }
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
        if has_change(later)
            && let Some(left) = spare_bytes.checked_sub(json_line(later).len())
        {
            spare_bytes = left;
            copy_change(&mut open, later);
        }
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

fn has_change(entry: &Entry) -> bool {
    entry.kind == EntryKind::ToolResult && entry.diff.is_some()
}

fn copy_change(open: &mut [&mut Entry], result: &Entry) {
    let is_its_call = |entry: &Entry| entry.kind == EntryKind::ToolCall && entry.tool_call_id == result.tool_call_id;
    let Some(call) = open.iter_mut().find(|entry| is_its_call(entry)) else { return };
    call.diff.clone_from(&result.diff);
    if let Some(facts) = &result.facts {
        call.facts.get_or_insert_default().title.clone_from(&facts.title);
    }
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
