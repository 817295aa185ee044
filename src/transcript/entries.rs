//! Building transcript entries the same way for every agent.

use super::call_details::CallDetails;
use crate::model::{
    APPROVAL_PREFIX, Entry, EntryKind, Outcome, RequestFacts, Role, Time, split_attachments, text::one_line,
};

/// Limits an entry's text, diff and questions, so that it fits in a page even if each byte needs a six-byte escape.
pub const MAX_TEXT_BYTES: usize = 128 << 10;
/// The longest id or tool name.
const MAX_LABEL_CHARS: usize = 200;
const MAX_LISTED_ATTACHMENTS: usize = 100;

pub const COMPACTED_NOTICE: &str = "Context compacted; earlier entries are kept here";

/// The id of a record's first entry.
pub fn entry_id(record_id: &str) -> String {
    one_line(record_id, MAX_LABEL_CHARS)
}

/// Collects the entries of one record.
#[derive(Default)]
pub struct EntrySink {
    pub entries: Vec<Entry>,
    id: String,
    at: Option<Time>,
    index_in_record: usize,
}

impl EntrySink {
    /// Starts a record. Its id must stay the same for as long as the record exists.
    pub fn begin_record(&mut self, id: &str, at: Option<Time>) {
        self.id = entry_id(id);
        self.at = at;
        self.index_in_record = 0;
    }

    /// Adds `entry` with its id, its time and this text.
    fn push(&mut self, text: &str, entry: Entry) {
        let is_tool = matches!(entry.kind, EntryKind::ToolCall | EntryKind::ToolResult);
        if !is_tool && entry.attachments.is_empty() && text.trim().is_empty() {
            return;
        }
        let kept = text.floor_char_boundary(MAX_TEXT_BYTES);
        self.entries.push(Entry {
            id: if self.index_in_record == 0 {
                self.id.clone()
            } else {
                format!("{}:{}", self.id, self.index_in_record)
            },
            text: text[..kept].to_owned(),
            at: self.at,
            clipped: entry.clipped || kept < text.len(),
            ..entry
        });
        self.index_in_record += 1;
    }

    pub fn message(&mut self, role: Role, text: &str) {
        self.push(text, Entry { kind: EntryKind::Message, role, ..Entry::default() });
    }

    /// `steering` means that the prompt joined a turn that was already running.
    pub fn prompt(&mut self, text: &str, steering: bool) {
        let (text, mut attachments) = split_attachments(text);
        let clipped = attachments.len() > MAX_LISTED_ATTACHMENTS;
        attachments.truncate(MAX_LISTED_ATTACHMENTS);
        for attachment in &mut attachments {
            attachment.name = one_line(&attachment.name, MAX_LABEL_CHARS);
        }
        let entry = Entry { kind: EntryKind::Message, role: Role::User, steering, ..Entry::default() };
        self.push(&text, Entry { attachments, clipped, ..entry });
    }

    pub fn reasoning(&mut self, text: &str) {
        self.push(text, Entry { kind: EntryKind::Reasoning, role: Role::Assistant, ..Entry::default() });
    }

    pub fn notice(&mut self, text: &str) {
        self.push(text, Entry::default());
    }

    /// Adds the agent's final summary, for an agent that does not record it as a message.
    pub fn conclusion(&mut self, text: &str) {
        self.push(text, Entry { concludes: true, ..Entry::default() });
    }

    /// The turn failed here.
    pub fn error(&mut self, message: &str) {
        self.push(&format!("Error: {message}"), Entry { outcome: Some(Outcome::Failed), ..Entry::default() });
    }

    /// The turn was interrupted here.
    pub fn interrupted(&mut self) {
        self.push("Interrupted", Entry { outcome: Some(Outcome::Interrupted), ..Entry::default() });
    }

    /// The agent ended the turn here, because the person denied its request.
    pub fn ended_by_denial(&mut self) {
        let entry = Entry { outcome: Some(Outcome::Interrupted), ..Entry::default() };
        self.push("The request was denied, so the turn ended", entry);
    }

    /// A command that the person ran themselves.
    pub fn shell_escape(&mut self, command: &str) {
        self.notice(&format!("! {command}"));
    }

    /// The entry starts as running. Paging fills in its outcome from the answer.
    pub fn approval_request(&mut self, call_id: &str, mut details: CallDetails) {
        details.text.insert_str(0, APPROVAL_PREFIX);
        self.push_details(EntryKind::Approval, Role::System, call_id, details);
    }

    pub fn approval_answer(&mut self, call_id: &str, text: &str, outcome: Outcome) {
        let entry = Entry { kind: EntryKind::Approval, tool_call_id: label(call_id), ..Entry::default() };
        self.push(text, Entry { outcome: Some(outcome), ..entry });
    }

    /// `arguments` is JSON, or the free text that some tools take. Paging fills in the outcome from the call's result.
    pub fn tool_call(&mut self, tool: &str, call_id: &str, arguments: &str) {
        self.described_call(call_id, CallDetails::from_call(tool, arguments));
    }

    /// Like [`Self::tool_call`], for a reader that knows more about its agent's tools.
    pub fn described_call(&mut self, call_id: &str, details: CallDetails) {
        self.push_details(EntryKind::ToolCall, Role::Assistant, call_id, details);
    }

    fn push_details(&mut self, kind: EntryKind, role: Role, call_id: &str, details: CallDetails) {
        let CallDetails { tool, text, diff, questions, facts, clipped, .. } = details.clip_to(MAX_TEXT_BYTES);
        let facts = (facts != RequestFacts::default()).then(|| Box::new(facts));
        let entry = Entry { kind, role, tool: label(&tool), tool_call_id: label(call_id), ..Entry::default() };
        self.push(&text, Entry { diff, questions, facts, clipped, outcome: Some(Outcome::Running), ..entry });
    }

    pub fn tool_result(&mut self, tool: &str, call_id: &str, text: &str, outcome: Outcome) {
        let entry = Entry { kind: EntryKind::ToolResult, tool: label(tool), ..Entry::default() };
        self.push(text, Entry { tool_call_id: label(call_id), outcome: Some(outcome), ..entry });
    }

    /// Adds the change that a call made to the result that was just added. Paging moves it to the call.
    pub fn recorded_change(&mut self, title: Option<&str>, diff: String) {
        let has_room = |entry: &&mut Entry| entry.text.len() + diff.len() <= MAX_TEXT_BYTES;
        let Some(result) = self.entries.last_mut().filter(has_room) else { return };
        let facts = |title: &str| RequestFacts { title: Some(title.to_owned()), ..RequestFacts::default() };
        result.facts = title.map(facts).map(Box::new);
        result.diff = Some(diff);
    }
}

fn label(text: &str) -> Option<String> {
    (!text.is_empty()).then(|| one_line(text, MAX_LABEL_CHARS))
}
