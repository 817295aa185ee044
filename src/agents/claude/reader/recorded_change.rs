//! The change that an edit made, as its result records it, with the file's own line numbers.

use crate::{
    agents::claude::calls::{self, CREATE_TITLE, OVERWRITE_TITLE},
    transcript::{diff, entries::EntrySink, record::JsonRecord},
};

/// `result` is a record's `toolUseResult`. That of a tool that edits nothing adds nothing.
pub fn add(result: &JsonRecord, sink: &mut EntrySink) {
    let title = match &*result.str("type") {
        "create" => Some(CREATE_TITLE),
        "update" => Some(OVERWRITE_TITLE),
        _ => None,
    };
    let diff = match result.text("old_source") {
        Some(old_source) => calls::cell_diff(result, Some(&old_source)),
        None => file_diff(result),
    };
    if let Some(diff) = diff {
        sink.recorded_change(title, diff);
    }
}

fn file_diff(result: &JsonRecord) -> Option<String> {
    let path = result.text("filePath").filter(|_| result.has("structuredPatch"))?;
    let hunks: String = if result.str("type") == "create" {
        diff::file_hunks("", &result.text("content")?)
    } else {
        result.items("structuredPatch").map(|hunk| hunk_text(&hunk)).collect::<Option<_>>()?
    };
    (!hunks.is_empty()).then(|| diff::with_header(&path, &hunks))
}

fn hunk_text(hunk: &JsonRecord) -> Option<String> {
    let range = |start: &str, length: &str| {
        let lines_before = hunk.number(start)?.saturating_sub(1);
        Some(diff::line_range(lines_before.try_into().ok()?, hunk.number(length)?.try_into().ok()?))
    };
    let old = range("oldStart", "oldLines")?;
    let new = range("newStart", "newLines")?;
    Some(format!("@@ -{old} +{new} @@\n{}\n", hunk.strings("lines").join("\n")))
}
