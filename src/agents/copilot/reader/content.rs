//! What Copilot's events say, for the transcript and the state alike.

use crate::transcript::record::JsonRecord;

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

/// A shell's result ends with a line such as `<command started in background with shellId: 0>`.
/// Returns the shell, and whether it still runs.
pub fn parse_shell_status(result: &str) -> Option<(String, bool)> {
    let report = result.trim_end().lines().next_back()?.strip_prefix('<')?;
    let id = report.split_once("shellId: ")?.1.split([' ', '>', '.', ',']).next()?;
    let says_running = report.contains("background") || report.contains("still running");
    Some((id.to_owned(), says_running && !report.contains("exit code")))
}
