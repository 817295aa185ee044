//! A message, in the same form whichever version of the tables holds it.

use crate::{
    model::{Time, TurnOutcome},
    transcript::{ask::Ask, entries::Sink, record::Record, turn::Call},
};

/// Where a message sorts: its time or its sequence number, then its id.
pub type Order = (i64, String);

/// Selects the message to read next: the newest one that is older than `key`.
#[derive(Clone)]
pub struct Before {
    pub order: Order,
    /// The message at `key` itself counts.
    pub is_included: bool,
    /// The query skips the model's steps, to reach the start or end of a turn.
    pub skips_steps: bool,
}

impl Before {
    pub fn message(key: Order) -> Self {
        Self { order: key, is_included: false, skips_steps: false }
    }

    pub fn or_at(key: Order) -> Self {
        Self { is_included: true, ..Self::message(key) }
    }
}

/// A message's row, before its JSON is parsed.
pub struct Stored {
    pub order: Order,
    pub at: Option<Time>,
    /// The row's type, which only version 2 has.
    pub kind: String,
    pub data: String,
}

impl Stored {
    pub fn id(&self) -> &str {
        &self.order.1
    }

    /// Empty if the data is damaged.
    pub fn fields(&self) -> Record<'_> {
        Record::parse(&self.data).unwrap_or_default()
    }
}

#[derive(Default)]
pub struct Message {
    pub order: Order,
    pub at: Option<Time>,
    pub sink: Sink,
    pub mark: Mark,
    /// The tool calls that run, or wait for the person.
    pub calls: Vec<Call>,
    pub damaged: bool,
    pub cost: u64,
}

impl Message {
    pub fn new(row: &Stored) -> Self {
        Self { order: row.order.clone(), at: row.at, cost: row.data.len() as u64, ..Self::default() }
    }

    pub fn into_damaged(self) -> Self {
        Self { damaged: true, mark: Mark::Unclear, ..self }
    }

    pub fn id(&self) -> &str {
        &self.order.1
    }

    /// The entry id of the prompt in this message.
    pub fn prompt_id(&self) -> Option<&str> {
        self.sink.entries.iter().rfind(|entry| entry.is_prompt()).map(|entry| entry.id.as_str())
    }

    pub fn add_call(&mut self, tool: &str, call_id: &str, state: &Record, at: Option<Time>) {
        let input = state.raw("input").unwrap_or_default();
        self.sink.tool_call(tool, call_id, input);
        if state.str("status") == "running" {
            self.calls.push(Call { id: call_id.to_owned(), ask: Ask::of_call(tool, input), at, ..Call::default() });
        }
    }
}

/// What a message says about the turn.
#[derive(Debug, Default)]
pub enum Mark {
    /// The message does not affect the turn.
    #[default]
    Aside,
    /// The model has something to answer: a prompt, or text that the agent added.
    Input,
    /// A model call is under way, or another will follow this one.
    Step,
    End(Ending),
    /// Work outside any turn, such as a compaction, is over.
    Rest,
    Unclear,
}

#[derive(Debug)]
pub struct Ending {
    pub outcome: TurnOutcome,
    pub error: Option<String>,
    pub at: Option<Time>,
    /// The message that was answered, if that may be older than the newest prompt.
    pub answers: Option<String>,
}

/// Whether a shell tool's command ran to its end, and failed.
pub fn has_failing_exit(state: &Record) -> bool {
    state.child("metadata").number("exit").is_some_and(|code| code != 0)
}
