//! Follows the end of a transcript to learn the outcome of the newest tool calls.

use std::{
    collections::HashMap,
    io::{self, Read, Seek, SeekFrom},
    path::{Path, PathBuf},
};

use serde_json::Value;

use crate::{model::Time, platform::files, transcript::record::JsonRecord};

/// How far from the transcript's end a call is looked for. A call that writes a file contains the whole file.
pub const LOOKBACK_BYTES: u64 = 4 << 20;
/// This limits one read, and therefore the length of a line.
const MAX_READ_BYTES: u64 = 16 << 20;

/// What the transcript records about one tool call.
#[derive(Clone, Debug, Default)]
pub struct ToolCallOutcome {
    pub started_at: Option<Time>,
    pub has_result: bool,
    /// Whether a `PermissionRequest` hook allowed the call, if a hook decided.
    pub hook_allowed: Option<bool>,
    /// The user decided in the terminal, or the turn ended first.
    pub settled_otherwise: bool,
}

struct ToolUse {
    id: String,
    tool: String,
    input: Value,
}

pub struct ToolCallTracker {
    tail: FileTail,
    /// The id of the model's newest message. Only that message's calls can be waiting.
    message_id: String,
    calls: Vec<ToolUse>,
    outcomes: HashMap<String, ToolCallOutcome>,
}

impl ToolCallTracker {
    pub fn new(transcript: &Path, lookback: u64) -> Self {
        Self {
            tail: FileTail::new(transcript, lookback),
            message_id: String::new(),
            calls: Vec::new(),
            outcomes: HashMap::new(),
        }
    }

    pub fn catch_up(&mut self) {
        let text = self.tail.read().unwrap_or_default();
        for record in text.lines().filter_map(JsonRecord::parse).filter(|record| !record.flag("isSidechain")) {
            self.apply_record(&record);
        }
    }

    pub fn outcome(&self, call: &str) -> ToolCallOutcome {
        self.outcomes.get(call).cloned().unwrap_or_default()
    }

    pub fn is_settled(&self, call: &str) -> bool {
        self.outcomes.contains_key(call)
    }

    /// Finds the waiting call that a hook is about. Claude Code may have normalized the hook's input, so if no input
    /// matches, the tool's only waiting call is taken.
    pub fn find_waiting(&self, tool: &str, input: &Value) -> Option<&str> {
        let open: Vec<&ToolUse> =
            self.calls.iter().filter(|call| call.tool == tool && !self.is_settled(&call.id)).collect();
        match open[..] {
            [only] => Some(&only.id),
            _ => Some(&open.iter().find(|call| call.input == *input)?.id),
        }
    }

    fn apply_record(&mut self, record: &JsonRecord) {
        let attachment = record.child("attachment");
        match &*record.str("type") {
            "assistant" => self.apply_message(&record.child("message")),
            "call-started" => self.outcome_mut(&record.str("toolUseId")).started_at = record.time("timestamp"),
            "attachment" if attachment.str("type") == "hook_permission_decision" => {
                self.outcome_mut(&attachment.str("toolUseID")).hook_allowed =
                    Some(attachment.str("decision") == "allow");
            }
            "user" => {
                let by_user = record.child("permissionDecision").str("source").starts_with("user")
                    || matches!(&*record.str("toolDenialKind"), "user-rejected" | "interrupted");
                for block in record.child("message").items("content").filter(|block| block.has("tool_use_id")) {
                    let outcome = self.outcome_mut(&block.str("tool_use_id"));
                    outcome.has_result = true;
                    outcome.settled_otherwise = by_user;
                }
            }
            _ => {}
        }
    }

    fn apply_message(&mut self, message: &JsonRecord) {
        if message.str("id") != self.message_id {
            self.message_id = message.str("id").into_owned();
            self.calls.clear();
        }
        for block in message.items("content").filter(|block| block.str("type") == "tool_use") {
            let input = serde_json::from_str(block.raw("input").unwrap_or_default()).unwrap_or_default();
            self.calls.push(ToolUse { id: block.str("id").into_owned(), tool: block.str("name").into_owned(), input });
        }
    }

    fn outcome_mut(&mut self, call: &str) -> &mut ToolCallOutcome {
        self.outcomes.entry(call.to_owned()).or_default()
    }
}

/// Reads the complete lines that are appended to a file.
pub struct FileTail {
    path: PathBuf,
    /// How far before the end the first read begins.
    lookback: u64,
    offset: Option<u64>,
}

impl FileTail {
    pub fn new(path: &Path, lookback: u64) -> Self {
        Self { path: path.to_owned(), lookback, offset: None }
    }

    /// The first read may begin in the middle of a line.
    pub fn read(&mut self) -> io::Result<String> {
        let mut file = files::open_regular(&self.path)?;
        let length = file.metadata()?.len();
        let start = self.offset.filter(|offset| *offset <= length).unwrap_or(length.saturating_sub(self.lookback));
        file.seek(SeekFrom::Start(start))?;
        let mut bytes = Vec::new();
        let read = file.take(MAX_READ_BYTES).read_to_end(&mut bytes)?;
        let complete_len = match memchr::memrchr(b'\n', &bytes) {
            Some(at) => at + 1,
            None if read as u64 == MAX_READ_BYTES => read,
            None => 0,
        };
        self.offset = Some(start + complete_len as u64);
        Ok(String::from_utf8_lossy(&bytes[..complete_len]).into_owned())
    }
}
