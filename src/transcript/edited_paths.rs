//! The files that a transcript's tool calls have edited.

use std::path::{Path, PathBuf};

use super::record::JsonRecord;
use crate::model::{Entry, EntryKind, Outcome, TranscriptPage};

/// The tools that change the file at their `path`. Some of their calls have no diff.
const EDITING_TOOLS: [&str; 2] = ["edit", "write"];
const PATCH_HEADINGS: [&str; 4] = ["*** Add File: ", "*** Update File: ", "*** Delete File: ", "*** Move to: "];

/// The paths that the calls which succeeded name. They may be relative to the conversation's folder.
pub fn edited_paths(page: &TranscriptPage) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    for entries in page.grouped_by_call() {
        let has_succeeded =
            |call: &&&Entry| call.kind == EntryKind::ToolCall && call.outcome == Some(Outcome::Completed);
        let Some(call) = entries.first().filter(has_succeeded) else { continue };
        let result = entries.iter().find(|entry| entry.kind == EntryKind::ToolResult);
        let folder = Path::new(call.facts.as_ref().and_then(|facts| facts.cwd.as_deref()).unwrap_or_default());
        let names = edited_by(call, result.map_or("", |result| &result.text));
        paths.extend(names.iter().map(|name| folder.join(name)));
    }
    paths
}

fn edited_by(call: &Entry, result: &str) -> Vec<String> {
    let tool = call.tool.as_deref().unwrap_or_default();
    if call.diff.is_some() {
        return call.text.lines().map(str::to_owned).collect();
    }
    // An agent may give its patch to the shell tool, which applies it without running a shell.
    if call.text.starts_with("apply_patch") {
        return patched_files(&call.text);
    }
    // A script has its patch in a string. A script that throws still counts as a completed call.
    if tool == "exec" && call.text.contains("tools.apply_patch(") && result.starts_with("Script completed") {
        return patched_files(&call.text.replace(r"\n", "\n"));
    }
    let arguments = EDITING_TOOLS.contains(&tool).then(|| JsonRecord::parse(&call.text).unwrap_or_default());
    Vec::from_iter(arguments.and_then(|arguments| arguments.first_text(&["path", "filePath"])))
}

fn patched_files(patch: &str) -> Vec<String> {
    let named = |line: &str| PATCH_HEADINGS.iter().find_map(|start| line.strip_prefix(start)).map(str::to_owned);
    patch.lines().filter_map(named).collect()
}
