//! Claude Code's permission mode. Its footer shows a change at once, and its transcript only with the next prompt.

use std::io;

use crate::{
    model::ApprovalMode,
    transcript::log::{Log, find_newest},
};

/// How the footer's line about the mode begins, after its symbol. Older versions have only the last for manual mode.
const FOOTER_TEXTS: [(&str, ApprovalMode); 7] = [
    ("bypass permissions on", ApprovalMode::SkipsApprovals),
    ("auto mode on", ApprovalMode::ModelApproves),
    ("accept edits on", ApprovalMode::AcceptsEdits),
    ("plan mode on", ApprovalMode::Asks),
    ("don't ask on", ApprovalMode::Asks),
    ("manual mode on", ApprovalMode::Asks),
    ("for shortcuts", ApprovalMode::Asks),
];

/// The first line that names a mode counts, because the lines below it list tasks that the model has named.
pub fn shown_mode(footer: &[String]) -> Option<ApprovalMode> {
    footer.iter().find_map(|line| {
        let words = line.trim_start_matches(|c: char| !c.is_alphabetic());
        FOOTER_TEXTS.into_iter().find(|(text, _)| words.starts_with(text)).map(|(_, mode)| mode)
    })
}

pub fn recorded_mode(log: Log) -> io::Result<Option<ApprovalMode>> {
    find_newest(log, r#""permissionMode""#, |record| match &*record.text("permissionMode")? {
        "default" | "manual" | "plan" | "dontAsk" => Some(ApprovalMode::Asks),
        "acceptEdits" => Some(ApprovalMode::AcceptsEdits),
        "bypassPermissions" => Some(ApprovalMode::SkipsApprovals),
        // This is `auto`, or a mode that is newer than we are, which must not pass for one that asks.
        _ => Some(ApprovalMode::ModelApproves),
    })
}
