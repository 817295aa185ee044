//! A message, in the same form whichever version of the tables holds it.

use crate::{
    model::{Time, TurnOutcome},
    transcript::{call_details::CallDetails, entries::EntrySink, record::JsonRecord, turn::OpenCall},
};

/// Where a message sorts: its time or its sequence number, then its id.
pub type MessageKey = (i64, String);

/// Selects the message to read next: the newest one that is older than `key`.
#[derive(Clone)]
pub struct MessageBound {
    pub key: MessageKey,
    /// The message at `key` itself counts.
    pub is_included: bool,
    /// The query skips the model's steps, to reach the start or end of a turn.
    pub skips_steps: bool,
}

impl MessageBound {
    pub fn exclusive(key: MessageKey) -> Self {
        Self { key, is_included: false, skips_steps: false }
    }

    pub fn inclusive(key: MessageKey) -> Self {
        Self { is_included: true, ..Self::exclusive(key) }
    }
}

/// A message's row, before its JSON is parsed.
pub struct MessageRow {
    pub key: MessageKey,
    pub at: Option<Time>,
    /// The row's type, which only version 2 has.
    pub kind: String,
    pub data: String,
}

impl MessageRow {
    pub fn id(&self) -> &str {
        &self.key.1
    }

    /// Empty if the data is damaged.
    pub fn fields(&self) -> JsonRecord<'_> {
        JsonRecord::parse(&self.data).unwrap_or_default()
    }
}

#[derive(Default)]
pub struct ParsedMessage {
    pub key: MessageKey,
    pub at: Option<Time>,
    pub sink: EntrySink,
    pub effect: TurnEffect,
    /// The tool calls that run, or wait for the person.
    pub calls: Vec<OpenCall>,
    pub damaged: bool,
    pub bytes_read: u64,
}

impl ParsedMessage {
    pub fn new(row: &MessageRow) -> Self {
        Self { key: row.key.clone(), at: row.at, bytes_read: row.data.len() as u64, ..Self::default() }
    }

    pub fn into_damaged(self) -> Self {
        Self { damaged: true, effect: TurnEffect::Unknown, ..self }
    }

    pub fn id(&self) -> &str {
        &self.key.1
    }

    /// The entry id of the prompt in this message.
    pub fn prompt_id(&self) -> Option<&str> {
        self.sink.entries.iter().rfind(|entry| entry.is_prompt()).map(|entry| entry.id.as_str())
    }

    pub fn add_call(&mut self, tool: &str, call_id: &str, state: &JsonRecord, at: Option<Time>) {
        let input = state.raw("input").unwrap_or_default();
        self.sink.tool_call(tool, call_id, input);
        if state.str("status") == "running" {
            self.calls.push(OpenCall {
                id: call_id.to_owned(),
                details: CallDetails::from_call(tool, input),
                at,
                ..OpenCall::default()
            });
        }
    }
}

/// What a message says about the turn.
#[derive(Debug, Default)]
pub enum TurnEffect {
    /// The message does not affect the turn.
    #[default]
    NoChange,
    /// The model has something to answer: a prompt, or text that the agent added.
    Input,
    /// A model call is under way, or another will follow this one.
    Step,
    End(TurnEnd),
    /// Work outside any turn, such as a compaction, is over.
    Idle,
    Unknown,
}

#[derive(Debug)]
pub struct TurnEnd {
    pub outcome: TurnOutcome,
    pub error: Option<String>,
    pub at: Option<Time>,
    /// The message that was answered, if that may be older than the newest prompt.
    pub answered_id: Option<String>,
}

/// Whether a shell tool's command ran to its end, and failed.
pub fn has_failing_exit(state: &JsonRecord) -> bool {
    state.child("metadata").number("exit").is_some_and(|code| code != 0)
}
