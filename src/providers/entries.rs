//! Building transcript entries the same way for every agent.

use super::record::Record;
use crate::model::{Entry, EntryKind, Role, Time, text::one_line};

/// Even if every character needs a six-byte JSON escape, one entry fits in a page.
pub const MAX_TEXT_BYTES: usize = 128 << 10;
/// For ids and tool names.
const MAX_LABEL_CHARS: usize = 200;

pub const COMPACTED: &str = "Context compacted; earlier entries are kept here";
pub const INTERRUPTED: &str = "Interrupted";

/// Collects the entries of one record.
#[derive(Default)]
pub struct Sink {
    pub entries: Vec<Entry>,
    id: String,
    at: Option<Time>,
    in_record: usize,
}

impl Sink {
    /// Starts a record. Its id must stay the same for as long as the record exists.
    pub fn begin(&mut self, id: &str, at: Option<Time>) {
        (self.id, self.at, self.in_record) = (one_line(id, MAX_LABEL_CHARS), at, 0);
    }

    fn push(&mut self, kind: EntryKind, role: Role, text: &str, tool: &str, call_id: &str) {
        let is_tool = matches!(kind, EntryKind::ToolCall | EntryKind::ToolResult);
        if !is_tool && text.trim().is_empty() {
            return;
        }
        let label = |text: &str| (!text.is_empty()).then(|| one_line(text, MAX_LABEL_CHARS));
        let kept = text.floor_char_boundary(MAX_TEXT_BYTES);
        self.entries.push(Entry {
            id: if self.in_record == 0 { self.id.clone() } else { format!("{}:{}", self.id, self.in_record) },
            kind,
            role,
            text: text[..kept].to_owned(),
            tool: label(tool),
            tool_call_id: label(call_id),
            at: self.at,
            clipped: kept < text.len(),
            markdown: None,
        });
        self.in_record += 1;
    }

    pub fn message(&mut self, role: Role, text: &str) {
        self.push(EntryKind::Message, role, text, "", "");
    }

    pub fn reasoning(&mut self, text: &str) {
        self.push(EntryKind::Reasoning, Role::Assistant, text, "", "");
    }

    pub fn notice(&mut self, text: &str) {
        self.push(EntryKind::Notice, Role::System, text, "", "");
    }

    pub fn error(&mut self, message: &str) {
        self.notice(&format!("Error: {message}"));
    }

    /// A command that the person ran themselves.
    pub fn shell_escape(&mut self, command: &str) {
        self.notice(&format!("! {command}"));
    }

    pub fn approval(&mut self, call_id: &str, text: &str) {
        self.push(EntryKind::Approval, Role::System, text, "", call_id);
    }

    /// `arguments` is JSON, or the free text that some tools take.
    pub fn tool_call(&mut self, tool: &str, call_id: &str, arguments: &str) {
        let command = Record::parse(arguments).and_then(|arguments| command_in(&arguments));
        self.push(EntryKind::ToolCall, Role::Assistant, command.as_deref().unwrap_or(arguments), tool, call_id);
    }

    pub fn tool_result(&mut self, tool: &str, call_id: &str, text: &str) {
        self.push(EntryKind::ToolResult, Role::System, text, tool, call_id);
    }
}

/// The shell command in a tool's arguments.
fn command_in(arguments: &Record) -> Option<String> {
    // Editing tools call their verb `command` too, beside a path.
    let line = arguments.first(&["fullCommandText", "command", "cmd"]).filter(|_| !arguments.has("path"));
    line.or_else(|| Some(arguments.strings("command").join(" ")).filter(|words| !words.is_empty()))
}

/// What a tool call or a permission request is about.
pub fn subject_of(arguments: &Record) -> Option<String> {
    command_in(arguments)
        .or_else(|| arguments.first(&["file_path", "fileName", "path", "url", "pattern", "intention", "description"]))
}
