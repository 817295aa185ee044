//! Rendering a transcript's entries as session updates.

use std::collections::HashMap;

use agent_client_protocol::v1::schema::{
    Content, SessionUpdate, ToolCall, ToolCallContent, ToolCallStatus, ToolCallUpdate, ToolCallUpdateFields, ToolKind,
};

use super::{
    sanitize_markdown::{escape_text, sanitize},
    update_sender::{UpdateSender, text_block},
};
use crate::model::{
    Entry, EntryKind, GapKind, Outcome, PromptMark, TranscriptPage,
    markdown::{code, code_span, fenced, request_body},
    text::{slug, verbatim_preview},
};

const MAX_TITLE_CHARS: usize = 100;
const MAX_DETAIL_BYTES: usize = 16 << 10;
/// Calls that never get a result must not pile up.
const MAX_OPEN_CALLS: usize = 256;

#[derive(Default)]
pub struct TranscriptRenderer {
    /// Prompts from this session, which its client already shows.
    pub own_prompts: Vec<PromptMark>,
    /// The content sent for each call that has no result yet. An update replaces the content, so it must repeat this.
    open_calls: HashMap<String, String>,
    /// Some agents rewrite an answer's entry as it grows. This is kept so that only the added text is sent.
    last_answer: Option<Entry>,
}

impl TranscriptRenderer {
    pub fn render_history(&mut self, updates: &UpdateSender, page: &TranscriptPage) {
        render_gaps(updates, page);
        if !updates.quirks.shows_only_agent_text() {
            return self.render_entries(updates, &page.entries);
        }
        // Calls are sent as text: a real call would split the text, and this client collapses all but the last piece.
        for entry in &page.entries {
            match entry.kind {
                EntryKind::ToolCall => {
                    let outcome = entry.outcome_label().map(|outcome| format!(" · {outcome}")).unwrap_or_default();
                    updates.send_notice(&format!("{}{outcome}", call_title(entry)));
                    render_diff(updates, entry);
                }
                EntryKind::ToolResult if !entry.concludes => {}
                _ => self.render_entry(updates, entry),
            }
        }
    }

    pub fn render_new_entries(&mut self, updates: &UpdateSender, page: &TranscriptPage) {
        self.render_entries(updates, &page.entries);
        if page.gaps.iter().any(|gap| matches!(gap.kind, GapKind::Damaged)) {
            render_gaps(updates, page);
        }
    }

    fn render_entries(&mut self, updates: &UpdateSender, entries: &[Entry]) {
        for entry in entries {
            self.render_entry(updates, entry);
        }
    }

    fn render_entry(&mut self, updates: &UpdateSender, entry: &Entry) {
        match entry.kind {
            EntryKind::Message if entry.is_prompt() => self.render_prompt(updates, entry),
            EntryKind::Message => self.render_answer(updates, entry),
            EntryKind::ToolCall => self.render_tool_call(updates, entry),
            EntryKind::ToolResult => self.render_tool_result(updates, entry),
            EntryKind::Reasoning => updates.send_thought(&entry.text),
            EntryKind::Notice => updates.send_notice(&format!("**Notice:** {}", escape_text(&entry.text))),
            // An open approval is shown from the row, with its id. A denial is shown as the outcome of its call.
            EntryKind::Approval => {}
        }
        if entry.concludes && entry.kind != EntryKind::Message {
            updates.send_markdown(&sanitize(&entry.text));
        }
        if entry.clipped && entry.kind == EntryKind::Message {
            updates.send_notice("**Gap:** that message was cut short.");
        }
    }

    fn render_prompt(&mut self, updates: &UpdateSender, entry: &Entry) {
        if let Some(own) = self.own_prompts.iter().position(|mark| mark.fits(entry)) {
            self.own_prompts.remove(own);
        } else {
            updates.send_user_text(&entry.text);
        }
    }

    fn render_answer(&mut self, updates: &UpdateSender, entry: &Entry) {
        let added = match self.last_answer.replace(entry.clone()) {
            Some(earlier) if earlier.id == entry.id => entry.text.strip_prefix(&earlier.text),
            _ => None,
        };
        updates.send_markdown(&sanitize(added.filter(|added| !added.is_empty()).unwrap_or(&entry.text)));
    }

    fn render_tool_call(&mut self, updates: &UpdateSender, entry: &Entry) {
        let (mut detail, is_cut) = request_body(&entry.text, entry.diff.as_deref(), &entry.questions, MAX_DETAIL_BYTES);
        if is_cut || entry.clipped {
            detail += "\nThis is cut short.\n";
        }
        let kind = if entry.diff.is_some() { ToolKind::Edit } else { ToolKind::Other };
        let call = ToolCall::new(call_id(entry), call_title(entry)).kind(kind).status(call_status(entry.outcome));
        if updates.quirks.shows_only_agent_text() {
            render_diff(updates, entry);
        }
        updates.send(SessionUpdate::ToolCall(call.content(call_content(detail.clone()))));
        if self.open_calls.len() >= MAX_OPEN_CALLS {
            self.open_calls.clear();
        }
        self.open_calls.insert(call_id(entry), detail);
    }

    fn render_tool_result(&mut self, updates: &UpdateSender, entry: &Entry) {
        let outcome = entry.outcome.unwrap_or(Outcome::Completed);
        let (output, is_cut) = fenced(&entry.text, MAX_DETAIL_BYTES);
        let cut_mark = if is_cut || entry.clipped { ", cut short" } else { "" };
        let label = entry.outcome_label().unwrap_or_else(|| "result".to_owned());
        let ending = format!("\n{label}{cut_mark}:\n\n{output}");
        let status = call_status(Some(outcome));
        updates.send(match self.open_calls.remove(&call_id(entry)) {
            Some(detail) => {
                let fields = ToolCallUpdateFields::new().status(status).content(call_content(detail + &ending));
                SessionUpdate::ToolCallUpdate(ToolCallUpdate::new(call_id(entry), fields))
            }
            None => {
                let title = entry.tool.as_deref().map_or_else(|| "tool".to_owned(), slug);
                SessionUpdate::ToolCall(
                    ToolCall::new(call_id(entry), title).status(status).content(call_content(ending)),
                )
            }
        });
    }
}

fn render_gaps(updates: &UpdateSender, page: &TranscriptPage) {
    for gap in page.gaps.iter().filter(|gap| gap.kind != GapKind::NewerEntries) {
        updates.send_notice(&format!("**Gap:** {}.", gap.explanation()));
    }
}

/// Sends the diff as text, for a client that does not show a call's content.
fn render_diff(updates: &UpdateSender, entry: &Entry) {
    if let Some(diff) = &entry.diff {
        let (body, is_cut) = request_body("", Some(diff), &[], MAX_DETAIL_BYTES);
        let cut_mark = if is_cut || entry.clipped { ", cut short" } else { "" };
        updates.send_notice(&format!("**Edit{cut_mark}:** {}\n{body}", code(&entry.text)));
    }
}

fn call_id(entry: &Entry) -> String {
    entry.tool_call_id.clone().unwrap_or_else(|| entry.id.clone())
}

/// Some clients read a title as Markdown.
fn call_title(entry: &Entry) -> String {
    let tool = slug(entry.tool.as_deref().unwrap_or("tool"));
    format!("{tool} {}", code_span(&verbatim_preview(&entry.text, MAX_TITLE_CHARS)))
}

fn call_content(markdown: String) -> Vec<ToolCallContent> {
    vec![ToolCallContent::Content(Content::new(text_block(markdown)))]
}

fn call_status(outcome: Option<Outcome>) -> ToolCallStatus {
    match outcome {
        None | Some(Outcome::Running) => ToolCallStatus::Pending,
        Some(Outcome::Completed) => ToolCallStatus::Completed,
        Some(Outcome::Failed | Outcome::Rejected | Outcome::Interrupted) => ToolCallStatus::Failed,
    }
}
