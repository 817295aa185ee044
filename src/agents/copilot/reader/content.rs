//! What Copilot's events say, for the transcript and the state alike.

use crate::transcript::{call_details::CallDetails, record::JsonRecord};

/// These events are large, and tell us nothing.
pub fn is_noise(kind: &str) -> bool {
    kind.starts_with("model.") || kind == "system.message"
}

/// Older versions mark a subagent's events by their parent call.
pub fn is_from_subagent(record: &JsonRecord, data: &JsonRecord) -> bool {
    record.has("agentId") || data.has("parentToolCallId")
}

pub fn is_typed(message: &JsonRecord) -> bool {
    matches!(&*message.str("source"), "" | "user") && !message.flag("isAutopilotContinuation")
}

pub fn is_steering(message: &JsonRecord) -> bool {
    message.str("delivery") == "steering"
}

/// What the dialog of a `permission.requested` event is about.
pub fn permission_details(data: &JsonRecord) -> CallDetails {
    let request = data.child("permissionRequest");
    let subject = request.first_text(&["fullCommandText", "fileName", "path", "url"]);
    let whole = || request.raw("args").or(data.raw("permissionRequest")).unwrap_or_default().to_owned();
    let mut text = subject.unwrap_or_else(whole);
    // A path-access dialog may be about a path that the command does not spell out.
    for path in data.child("promptRequest").strings("paths") {
        if !text.contains(&*path) {
            text = format!("{text}\n\nPath: {path}");
        }
    }
    let tool = request.first_text(&["toolName", "shellType", "kind"]).unwrap_or_default();
    let mut details = CallDetails { diff: request.first_text(&["diff"]), ..CallDetails::approval(&tool, &text) };
    details.note_sandbox_bypass(request.flag("requestSandboxBypass"));
    details
}

/// A shell's result ends with a line such as `<command started in background with shellId: 0>`.
/// Returns the shell, and whether it still runs.
pub fn parse_shell_status(result: &str) -> Option<(String, bool)> {
    let report = result.trim_end().lines().next_back()?.strip_prefix('<')?;
    let id = report.split_once("shellId: ")?.1.split([' ', '>', '.', ',']).next()?;
    let says_running = report.contains("background") || report.contains("still running");
    Some((id.to_owned(), says_running && !report.contains("exit code")))
}
