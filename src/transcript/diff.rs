//! Unified diffs. A hunk whose line numbers are not those of the file says so in its header.

use std::time::Duration;

use similar::{DiffOp, TextDiff};

const CONTEXT_LINES: usize = 3;
/// After this time the diff is still right, but longer than it need be.
const MAX_COMPARE_TIME: Duration = Duration::from_secs(1);

/// The note for a text that is written without regard to what the file has now.
pub const WHOLE_FILE_NOTE: &str = "the whole file; any lines that it replaces are not shown";

pub fn with_header(path: &str, hunks: &str) -> String {
    format!("--- {path}\n+++ {path}\n{hunks}")
}

/// The hunks between two versions of a whole file.
pub fn file_hunks(old: &str, new: &str) -> String {
    hunks(old, new, None)
}

/// One hunk with every line of both texts. `note` says what its line numbers count.
pub fn excerpt_hunk(old: &str, new: &str, note: &str) -> String {
    hunks(old, new, Some(note))
}

/// The range of a hunk's header. An empty range names the line before it.
pub fn line_range(lines_before: usize, length: usize) -> String {
    match length {
        0 => format!("{lines_before},0"),
        1 => lines_before.saturating_add(1).to_string(),
        _ => format!("{},{length}", lines_before.saturating_add(1)),
    }
}

fn hunks(old: &str, new: &str, excerpt_note: Option<&str>) -> String {
    // The library would also end a line at a lone carriage return, which would shift the line numbers.
    let old_lines: Vec<&str> = old.split_inclusive('\n').collect();
    let new_lines: Vec<&str> = new.split_inclusive('\n').collect();
    let diff = TextDiff::configure().timeout(MAX_COMPARE_TIME).diff_slices(&old_lines, &new_lines);
    let context = if excerpt_note.is_some() { old_lines.len() } else { CONTEXT_LINES };
    let note = excerpt_note.map(|note| format!(" {note}")).unwrap_or_default();
    let mut text = String::new();
    for group in diff.grouped_ops(context) {
        text += &format!("@@ {} @@{note}\n", ranges(&group));
        for change in group.iter().flat_map(|operation| diff.iter_changes(operation)) {
            let line: &str = change.value();
            text += &format!("{}{line}", change.tag());
            if !line.ends_with('\n') {
                text += if excerpt_note.is_some() { "\n" } else { "\n\\ No newline at end of file\n" };
            }
        }
    }
    text
}

fn ranges(group: &[DiffOp]) -> String {
    // Only a hunk at the very start has no context before it.
    let (old_start, new_start) = match group.first() {
        Some(&DiffOp::Equal { old_index, new_index, .. }) => (old_index, new_index),
        _ => (0, 0),
    };
    let old_length = group.iter().map(|operation| operation.old_range().len()).sum();
    let new_length = group.iter().map(|operation| operation.new_range().len()).sum();
    format!("-{} +{}", line_range(old_start, old_length), line_range(new_start, new_length))
}
