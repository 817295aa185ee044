//! Claude Code's permission mode. Its footer shows a change at once, and its transcript only with the next prompt.

use std::io;

use crate::{
    model::ApprovalMode,
    transcript::log::{Log, find_newest},
};

/// The footer's line about the mode begins with one of these.
const MODE_SYMBOLS: [char; 2] = ['⏵', '⏸'];
/// The first word of each mode's name, which may be all that a narrow pane shows.
/// The least strict come first, so that a word that is cut short counts as the least strict mode that it could be.
const FIRST_WORDS: [(&str, ApprovalMode); 6] = [
    ("bypass", ApprovalMode::SkipsApprovals),
    ("auto", ApprovalMode::ModelApproves),
    ("accept", ApprovalMode::AcceptsEdits),
    ("plan", ApprovalMode::Asks),
    ("don't", ApprovalMode::Asks),
    ("manual", ApprovalMode::Asks),
];
/// In manual mode, older versions show this in place of the mode.
const PLAIN_FOOTER: &str = "? for shortcuts";

/// The first line that names a mode counts, because the lines below it list tasks that the model has named.
pub fn shown_mode(footer: &[String]) -> Option<ApprovalMode> {
    footer.iter().find_map(|line| parse_mode_line(line.trim_start()))
}

fn parse_mode_line(line: &str) -> Option<ApprovalMode> {
    if line.starts_with(PLAIN_FOOTER) {
        return Some(ApprovalMode::Asks);
    }
    let name = line.strip_prefix(MODE_SYMBOLS)?.trim_start_matches(|c: char| !c.is_alphabetic());
    let first_word = name.split([' ', '…']).next()?;
    FIRST_WORDS.into_iter().find(|(word, _)| word.starts_with(first_word)).map(|(_, mode)| mode)
}

pub fn recorded_mode(log: Log) -> io::Result<Option<ApprovalMode>> {
    find_newest(log, r#""permissionMode""#, |record| match &*record.text("permissionMode")? {
        "default" | "manual" | "plan" | "dontAsk" => Some(ApprovalMode::Asks),
        "acceptEdits" => Some(ApprovalMode::AcceptsEdits),
        "bypassPermissions" => Some(ApprovalMode::SkipsApprovals),
        // This is `auto` or an unknown mode, which must not be taken for one that asks.
        _ => Some(ApprovalMode::ModelApproves),
    })
}
