//! Describes the calls of Claude Code's own tools from their arguments, for both the reader and the bridge.

use crate::transcript::{call_arguments::CallArguments, call_details::CallDetails, diff, record::JsonRecord};

pub const CREATE_TITLE: &str = "Create file";
pub const OVERWRITE_TITLE: &str = "Overwrite file";

/// `input` is JSON.
pub fn describe(tool: &str, input: &str) -> CallDetails {
    let arguments = || CallArguments::new(JsonRecord::parse(input).unwrap_or_default());
    let described = match tool {
        "NotebookEdit" => notebook_edit(tool, arguments()),
        "WebFetch" => fetch(tool, arguments()),
        "Workflow" => workflow(tool, arguments()),
        _ => None,
    };
    described.unwrap_or_else(|| CallDetails::from_call(tool, input))
}

fn about(tool: &str, subject: String, arguments: CallArguments) -> CallDetails {
    let mut details = CallDetails::approval(tool, "");
    details.set_subject(subject, arguments);
    details
}

fn fetch(tool: &str, mut arguments: CallArguments) -> Option<CallDetails> {
    let url = arguments.take_text(&["url"])?;
    let prompt = arguments.take_text(&["prompt"]);
    let mut details = about(tool, url, arguments);
    details.facts.reason = prompt;
    Some(details)
}

fn workflow(tool: &str, mut arguments: CallArguments) -> Option<CallDetails> {
    // Either of these names another script, which may run in place of the one that is given.
    if arguments.fields.has("scriptPath") || arguments.fields.has("name") {
        return None;
    }
    let script = arguments.take_text(&["script"])?;
    Some(about(tool, script, arguments))
}

fn notebook_edit(tool: &str, mut arguments: CallArguments) -> Option<CallDetails> {
    let diff = cell_diff(&arguments.fields, None)?;
    let path = arguments.take_text(&["notebook_path"])?;
    arguments.mark_shown("new_source");
    let cell = arguments.take_text(&["cell_id"]);
    let action = match (arguments.take_text(&["edit_mode"]).as_deref(), cell) {
        (Some("insert"), Some(cell)) => format!("insert a new cell after cell {cell}"),
        (Some("insert"), None) => "insert a new cell at the start".to_owned(),
        (Some("delete"), Some(cell)) => format!("delete cell {cell}"),
        (Some("replace") | None, Some(cell)) => format!("replace the contents of cell {cell}"),
        _ => return None,
    };
    let mut details = about(tool, path, arguments);
    details.facts.title = Some(format!("Edit notebook: {action}"));
    details.diff = Some(diff);
    Some(details)
}

/// The diff of a notebook's cell. `edit` is the call's input or its result, which have the same fields.
pub fn cell_diff(edit: &JsonRecord, old_source: Option<&str>) -> Option<String> {
    let mode = edit.str("edit_mode");
    let new_source = if mode == "delete" { "".into() } else { edit.text("new_source")? };
    let (old_source, note) = match old_source {
        _ if mode == "insert" => ("", "the new cell"),
        Some(old_source) => (old_source, "line numbers are the cell's"),
        None => ("", "the whole cell; the lines that it replaces are not shown"),
    };
    Some(diff::with_header(&edit.text("notebook_path")?, &diff::excerpt_hunk(old_source, &new_source, note)))
}
