//! The files that a tool call has edited.

use std::path::{Path, PathBuf};

use super::record::JsonRecord;
use crate::model::{Entry, EntryKind, Outcome};

/// The tools that change the file at their `path`, in lower case. Some of their calls have no diff.
const EDITING_TOOLS: [&str; 2] = ["edit", "write"];
const PATCH_HEADINGS: [&str; 4] = ["*** Add File: ", "*** Update File: ", "*** Delete File: ", "*** Move to: "];

/// The paths as the call names them, so they may be relative to the conversation's folder.
/// There are none unless the call succeeded.
pub fn edited_paths(entry: &Entry) -> Vec<PathBuf> {
    if entry.kind != EntryKind::ToolCall || entry.outcome != Some(Outcome::Completed) {
        return Vec::new();
    }
    let tool = entry.tool.as_deref().unwrap_or_default().to_lowercase();
    let names: Vec<String> = if entry.diff.is_some() {
        entry.text.lines().map(str::to_owned).collect()
    } else if entry.text.starts_with("apply_patch") {
        // An agent may give its patch to the shell tool, which applies it without running a shell.
        let named = |line: &str| PATCH_HEADINGS.iter().find_map(|start| line.strip_prefix(start)).map(str::to_owned);
        entry.text.lines().filter_map(named).collect()
    } else if EDITING_TOOLS.contains(&&*tool) {
        let arguments = JsonRecord::parse(&entry.text).unwrap_or_default();
        Vec::from_iter(arguments.first_text(&["path", "file_path", "filePath"]))
    } else {
        Vec::new()
    };
    let folder = Path::new(entry.facts.as_ref().and_then(|facts| facts.cwd.as_deref()).unwrap_or_default());
    names.iter().map(|name| folder.join(name)).collect()
}
