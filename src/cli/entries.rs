//! A transcript's entries as text.

use super::{
    output::{BAD, BOLD, DIM, GOOD, Output, PLAIN, WARNING},
    request,
};
use crate::{
    client::{PartialAnswer, TranscriptUpdate},
    model::{
        Entry, EntryKind, GapKind, Outcome, Result, Role, TranscriptPage,
        text::{inert, inert_line},
    },
};

/// The limit for a result, a notice or reasoning. Messages, tool calls and approvals are never cut.
const MAX_DETAIL_LINES: usize = 12;
/// Enough of a call's id to tell parallel calls apart.
const CALL_TAG_CHARS: usize = 4;

pub fn print_update(output: Output, update: &TranscriptUpdate, reports_older_entries: bool) -> Result<()> {
    match update {
        TranscriptUpdate::History(page) => return print_page(output, page, reports_older_entries),
        TranscriptUpdate::Entries(page) => return print_page(output, page, false),
        TranscriptUpdate::Rewound => {
            output.print_notice("The conversation was rewound; some entries above may be undone.")
        }
        TranscriptUpdate::Waiting(error) => output.print_notice(&format!("Waiting: {error}")),
    }
    Ok(())
}

pub fn print_page(output: Output, page: &TranscriptPage, reports_older_entries: bool) -> Result<()> {
    for gap in &page.gaps {
        let is_reported = match gap.kind {
            GapKind::OlderEntries => reports_older_entries,
            GapKind::NewerEntries => false,
            _ => true,
        };
        if is_reported {
            output.print_notice(&format!("Gap: {}", gap.explanation()));
        }
    }
    output.result(page, || render(output, page))
}

/// The page's entries, with each approval and result under its call.
pub fn render(output: Output, page: &TranscriptPage) -> String {
    let mut text = String::new();
    for thread in page.grouped_by_call() {
        let is_question = thread.iter().any(|entry| !entry.questions.is_empty());
        for (place, entry) in thread.iter().enumerate() {
            text += &heading(output, entry, is_question);
            let call = thread[0];
            let is_repeat = place > 0
                && entry.is_call_or_approval()
                && entry.request_text() == call.text
                && entry.diff == call.diff
                && (entry.facts.is_none() || entry.facts == call.facts);
            if !is_repeat {
                text += &body(output, entry);
            }
        }
        text.push('\n');
    }
    text
}

/// An answer that has no entry yet.
pub fn render_partial_answer(output: Output, answer: &PartialAnswer) -> String {
    let text = format!("{}{}", if answer.lacks_beginning { "…" } else { "" }, answer.text.trim());
    let entry = Entry { kind: EntryKind::Message, role: Role::Assistant, text, ..Entry::default() };
    partial_answer_heading(output, answer.ended_at.is_none().then_some("writing")) + &body(output, &entry)
}

pub fn partial_answer_heading(output: Output, note: Option<&str>) -> String {
    let note = note.map(|note| output.paint(DIM, &format!(" · {note}"))).unwrap_or_default();
    format!("{}{note}\n", output.paint(BOLD, &Role::Assistant.to_string()))
}

fn heading(output: Output, entry: &Entry, is_question: bool) -> String {
    let kind = entry.kind.to_string().replace('_', " ");
    let (style, mut name) = match entry.kind {
        EntryKind::Message if entry.role == Role::User => (GOOD.bold(), entry.role.to_string()),
        EntryKind::Message => (BOLD, entry.role.to_string()),
        EntryKind::ToolResult if is_question => (GOOD, "answer".to_owned()),
        EntryKind::Approval => (WARNING, kind),
        _ => (DIM, kind),
    };
    if let Some(tool) = &entry.tool
        && entry.kind != EntryKind::Message
    {
        name += &format!(" {tool}");
    }
    // While following, an answer arrives long after its request was printed.
    if let Some(call) = &entry.tool_call_id {
        let tag: String = call.chars().skip(call.chars().count().saturating_sub(CALL_TAG_CHARS)).collect();
        name += &format!(" #{tag}");
    }
    let mut line = output.paint(style, &inert_line(&name, 200));
    if let Some(outcome) = entry.outcome_label() {
        let is_bad = matches!(entry.outcome, Some(Outcome::Failed | Outcome::Rejected));
        line += &output.paint(if is_bad { BAD } else { DIM }, &format!(" · {outcome}"));
    }
    if let Some(at) = entry.at {
        line += &format!("  {}", output.paint(DIM, &at.to_readable()));
    }
    line + "\n"
}

/// The body is indented, so that it cannot be mistaken for a heading.
fn body(output: Output, entry: &Entry) -> String {
    let clip_note = if entry.clipped { "  [clipped]\n" } else { "" };
    if entry.is_call_or_approval() {
        let facts = entry.facts.as_ref().map(|facts| request::render_facts(output, facts)).unwrap_or_default();
        let subject = request::render_body(output, entry.request_text(), entry.diff.as_deref(), &entry.questions);
        return format!("{facts}{subject}{clip_note}");
    }
    let style = match entry.kind {
        EntryKind::Message => PLAIN,
        EntryKind::Notice if entry.outcome == Some(Outcome::Failed) => BAD,
        _ => DIM,
    };
    let mut lines: Vec<String> = inert(entry.text_with_attachments().trim_end()).lines().map(str::to_owned).collect();
    if entry.kind != EntryKind::Message && lines.len() > MAX_DETAIL_LINES {
        let more = lines.drain(MAX_DETAIL_LINES - 1..).count();
        lines.push(format!("[{more} more lines; `logs --json` has them]"));
    }
    lines.iter().map(|line| format!("  {}\n", output.paint(style, line))).collect::<String>() + clip_note
}
