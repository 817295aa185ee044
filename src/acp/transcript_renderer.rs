//! Rendering a transcript's entries as session updates.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use agent_client_protocol::v1::schema::{
    Content, SessionUpdate, ToolCall, ToolCallContent, ToolCallStatus, ToolCallUpdate, ToolCallUpdateFields, ToolKind,
};

use super::{
    sanitize_markdown::{escape_text, sanitize},
    update_sender::{UpdateSender, text_block},
};
use crate::model::{
    Entry, EntryKind, GapKind, Outcome, PromptMark, TranscriptPage,
    markdown::{code, code_span, fenced, request_body, request_facts},
    text::{inert, slug, verbatim_preview},
};

const CLIPPED_MESSAGE: &str = "**Gap:** that message was cut short.";
const MAX_TITLE_CHARS: usize = 100;
const MAX_DETAIL_BYTES: usize = 16 << 10;
/// Calls that never get a result must not pile up.
const MAX_OPEN_CALLS: usize = 256;
/// t3code says "Running" of any call without a result, so it is told of one only after this much work on it.
const SLOW_CALL: Duration = Duration::from_secs(2);

struct OpenCall {
    entry: Entry,
    /// When the call was read, while the client has not been told of it.
    unsent_since: Option<Instant>,
}

#[derive(Default)]
pub struct TranscriptRenderer {
    /// Prompts from this session, which its client already shows.
    pub own_prompts: Vec<PromptMark>,
    /// The calls that have no result yet. A result replaces a call's content, so it must repeat that.
    open_calls: HashMap<String, OpenCall>,
    /// Some agents rewrite an answer's entry as it grows. This is kept so that only the added text is sent.
    last_answer: Option<Entry>,
    /// The start of the newest prompt, as Markdown.
    last_prompt: Option<String>,
}

impl TranscriptRenderer {
    pub fn render_history(&mut self, updates: &UpdateSender, page: &TranscriptPage) {
        render_gaps(updates, page);
        if !updates.quirks.shows_only_agent_text() {
            return self.render_entries(updates, &page.entries);
        }
        // Finished calls are sent as text, since this client folds real ones.
        let last_prompt = page.entries.iter().rposition(Entry::is_prompt);
        for (index, entry) in page.entries.iter().enumerate() {
            let may_be_open = entry.outcome == Some(Outcome::Running) && Some(index) > last_prompt;
            match entry.kind {
                EntryKind::ToolCall if !may_be_open => updates.send_notice(&call_notice(entry, entry.outcome_label())),
                EntryKind::ToolResult if !entry.concludes => {}
                _ => self.render_entry(updates, entry),
            }
        }
    }

    /// Ends an answer whose start was sent while it was being written.
    pub fn render_rest_of_answer(&mut self, updates: &UpdateSender, rest: &str, entry: Entry) {
        updates.send_answer_end(rest);
        if entry.clipped {
            updates.send_notice(CLIPPED_MESSAGE);
        }
        self.last_answer = Some(entry);
    }

    /// Makes the next answer be sent whole, even if it is an entry that has grown.
    pub fn forget_last_answer(&mut self) {
        self.last_answer = None;
    }

    fn render_entries(&mut self, updates: &UpdateSender, entries: &[Entry]) {
        for entry in entries {
            self.render_entry(updates, entry);
        }
    }

    pub fn render_entry(&mut self, updates: &UpdateSender, entry: &Entry) {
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
            updates.send_notice(CLIPPED_MESSAGE);
        }
    }

    fn render_prompt(&mut self, updates: &UpdateSender, entry: &Entry) {
        self.last_prompt = Some(code(&entry.text_with_attachments()));
        // A call that an earlier turn abandoned must not be shown as running in this one.
        if !entry.steering {
            self.open_calls.retain(|_, call| call.unsent_since.is_none());
        }
        if let Some(own) = self.own_prompts.iter().position(|mark| mark.fits(entry)) {
            self.own_prompts.remove(own);
        } else {
            updates.send_user_text(&entry.text_with_attachments());
        }
    }

    fn render_answer(&mut self, updates: &UpdateSender, entry: &Entry) {
        let added = match self.last_answer.replace(entry.clone()) {
            Some(earlier) if earlier.id == entry.id => entry.text.strip_prefix(&earlier.text),
            _ => None,
        };
        // Alone, it would pass for the answer to the last prompt that was typed in the client.
        let may_stand_alone = updates.turn_text().may_stand_alone();
        if let Some(prompt) = self.last_prompt.as_ref().filter(|_| may_stand_alone) {
            updates.send_notice(&format!("**In answer to** {prompt}"));
        }
        updates.send_markdown(&sanitize(added.filter(|added| !added.is_empty()).unwrap_or(&entry.text)));
    }

    fn render_tool_call(&mut self, updates: &UpdateSender, entry: &Entry) {
        let unsent_since = updates.quirks.shows_only_agent_text().then(Instant::now);
        if unsent_since.is_none() {
            updates.send(SessionUpdate::ToolCall(tool_call(entry).content(call_content(call_detail(entry)))));
        }
        if self.open_calls.len() >= MAX_OPEN_CALLS {
            self.open_calls.clear();
        }
        self.open_calls.insert(call_id(entry), OpenCall { entry: entry.clone(), unsent_since });
    }

    /// Sends the calls that were held back and still have no result. The agent must be at work, and not waiting.
    pub fn render_slow_calls(&mut self, updates: &UpdateSender) {
        for call in self.open_calls.values_mut() {
            if call.unsent_since.take_if(|since| since.elapsed() >= SLOW_CALL).is_some() {
                updates.send(SessionUpdate::ToolCall(tool_call(&call.entry)));
            }
        }
    }

    fn render_tool_result(&mut self, updates: &UpdateSender, entry: &Entry) {
        let call = self.open_calls.remove(&call_id(entry));
        let status = call_status(Some(entry.outcome.unwrap_or(Outcome::Completed)));
        let content = call_content(if updates.quirks.shows_only_agent_text() {
            plain_result(entry)
        } else {
            call.as_ref().map(|call| call_detail(&call.entry)).unwrap_or_default() + &markdown_result(entry)
        });
        let Some(OpenCall { entry: call, unsent_since }) = call else {
            let title = entry.tool.as_deref().map_or_else(|| "tool".to_owned(), slug);
            let call = ToolCall::new(call_id(entry), title).status(status).content(content);
            return updates.send(SessionUpdate::ToolCall(call));
        };
        updates.send(if unsent_since.is_some() {
            SessionUpdate::ToolCall(tool_call(&call).status(status).content(content))
        } else {
            let fields = ToolCallUpdateFields::new().status(status).content(content);
            SessionUpdate::ToolCallUpdate(ToolCallUpdate::new(call_id(entry), fields))
        });
        // This client shows no call's diff, and no call at all in a finished turn.
        let is_hidden = call.diff.is_some() || updates.turn_text().is_folded();
        if is_hidden && updates.quirks.shows_only_agent_text() {
            updates.send_minor_notice(&call_notice(&call, entry.outcome_label()));
        }
    }
}

fn tool_call(call: &Entry) -> ToolCall {
    let kind = if call.diff.is_some() { ToolKind::Edit } else { ToolKind::Other };
    ToolCall::new(call_id(call), call_title(call)).kind(kind).status(call_status(call.outcome))
}

fn call_detail(call: &Entry) -> String {
    let (body, is_cut) = request_body(&call.text, call.diff.as_deref(), &call.questions, MAX_DETAIL_BYTES);
    let cut_notice = if is_cut || call.clipped { "\nThis is cut short.\n" } else { "" };
    format!("{}{body}{cut_notice}", call.facts.as_deref().map(request_facts).unwrap_or_default())
}

fn markdown_result(result: &Entry) -> String {
    let (output, is_cut) = fenced(&result.text, MAX_DETAIL_BYTES);
    let cut_mark = if is_cut || result.clipped { ", cut short" } else { "" };
    let label = result.outcome_label().unwrap_or_else(|| "result".to_owned());
    format!("\n{label}{cut_mark}:\n\n{output}")
}

/// A result for a client that shows a call's content as plain text.
fn plain_result(result: &Entry) -> String {
    let output = inert(&result.text);
    let kept = &output[..output.floor_char_boundary(MAX_DETAIL_BYTES)];
    let cut_notice = if kept.len() < output.len() || result.clipped { "\nThis is cut short." } else { "" };
    format!("{kept}{cut_notice}")
}

pub fn render_gaps(updates: &UpdateSender, page: &TranscriptPage) {
    for gap in page.gaps.iter().filter(|gap| gap.kind != GapKind::NewerEntries) {
        updates.send_notice(&format!("**Gap:** {}.", gap.explanation()));
    }
}

/// A finished call as text, with its diff.
fn call_notice(call: &Entry, outcome: Option<String>) -> String {
    let mut notice = call_title(call);
    notice.extend(outcome.map(|outcome| format!(" · {outcome}")));
    if let Some(diff) = &call.diff {
        let (body, is_cut) = request_body("", Some(diff), &[], MAX_DETAIL_BYTES);
        notice += &format!("{}\n{body}", if is_cut || call.clipped { " · cut short" } else { "" });
    }
    notice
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
