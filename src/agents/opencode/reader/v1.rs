//! The `message` and `part` tables of OpenCode 1, which Kilo has too.

use rusqlite::{Connection, params};

use super::{
    database::{MAX_DATA_BYTES, column_text},
    message::{MessageKey, MessageRow, ParsedMessage, TurnEffect, TurnEnd, has_failing_exit},
};
use crate::{
    model::{EntryKind, Outcome, Role, TurnOutcome},
    transcript::{entries::COMPACTED_NOTICE, record::JsonRecord},
};

pub const MESSAGE_SQL: &str = r#"
    SELECT time_created, id, time_created, '', iif(octet_length(data) < ?5, data, '') FROM message
    WHERE session_id = ?1 AND (time_created, id) <= (?2, ?3) AND (?4 OR id != ?3)
        AND NOT (?6 AND octet_length(data) < ?5 AND instr(data, '"finish":"tool-calls"'))
    ORDER BY time_created DESC, id DESC LIMIT 1"#;
pub const FIRST_PROMPT_SQL: &str = "SELECT time_created, id FROM message WHERE session_id = ?1 ORDER BY 1, 2 LIMIT 1";
/// Parts are not sorted by id alone, because ids contain a clock that wraps round.
const PARTS_SQL: &str =
    "SELECT id, iif(octet_length(data) < ?2, data, '') FROM part WHERE message_id = ?1 ORDER BY time_created, id";

/// A refused tool's error begins with this. If the person's feedback follows, the model continues.
const REJECTED: &str = "The user rejected permission to use this specific tool call";
const DISMISSED: &str = "The user dismissed this question";
const WANTS_TOOLS: &str = "tool-calls";

/// Fills `message` from its own `fields` and its parts, up to `undone_part`.
pub fn read(
    connection: &Connection,
    fields: &JsonRecord,
    undone_part: Option<&str>,
    previous: impl Fn(&MessageKey) -> rusqlite::Result<Option<MessageRow>>,
    message: &mut ParsedMessage,
) -> rusqlite::Result<()> {
    // On a user's message `summary` is an object, and means something else.
    if fields.flag("summary") {
        message.effect = if fields.child("time").has("completed") { TurnEffect::Idle } else { TurnEffect::Step };
        return Ok(());
    }
    let is_user = fields.str("role") == "user";
    let mut parts = PartsReader { is_user, ..PartsReader::default() };
    parts.steering = is_user && previous(&message.key)?.is_some_and(|step| is_steering(message, &step.fields()));
    let mut statement = connection.prepare_cached(PARTS_SQL)?;
    let mut rows = statement.query(params![message.id(), MAX_DATA_BYTES])?;
    while let Some(row) = rows.next()? {
        let id = column_text(row, 0);
        if undone_part == Some(&id) {
            break;
        }
        let data = column_text(row, 1);
        message.bytes_read += data.len() as u64;
        message.sink.begin_record(&id, message.at);
        match JsonRecord::parse(&data) {
            Some(part) => parts.add(&part, message),
            None => message.damaged = true,
        }
    }
    message.sink.begin_record(&message.key.1, message.at);
    message.effect = if is_user { TurnEffect::Input } else { close_step(fields, parts.stops_turn, message) };
    Ok(())
}

/// Whether a prompt was typed during a step that another was to follow.
fn is_steering(prompt: &ParsedMessage, step: &JsonRecord) -> bool {
    step.str("finish") == WANTS_TOOLS && prompt.at < step.child("time").time("completed")
}

#[derive(Default)]
struct PartsReader {
    is_user: bool,
    steering: bool,
    /// The person refused a call and gave no feedback.
    stops_turn: bool,
}

impl PartsReader {
    fn add(&mut self, part: &JsonRecord, message: &mut ParsedMessage) {
        match &*part.str("type") {
            "text" if part.flag("synthetic") || part.flag("ignored") => {}
            "text" if self.is_user => message.sink.prompt(&part.str("text"), self.steering),
            "text" => message.sink.message(Role::Assistant, &part.str("text")),
            "reasoning" => message.sink.reasoning(&part.str("text")),
            "compaction" => message.sink.notice(COMPACTED_NOTICE),
            "tool" => self.add_tool(part, message),
            _ => {}
        }
    }

    fn add_tool(&mut self, part: &JsonRecord, message: &mut ParsedMessage) {
        let tool = part.str("tool");
        let call_id = part.str("callID");
        let state = part.child("state");
        message.add_call(&tool, &call_id, &state, state.child("time").time("start"));
        let text = state.first_text(&["output", "error"]).unwrap_or_default();
        let Some(outcome) = outcome_of(&state, &text) else { return };
        let has_feedback = text.strip_prefix(REJECTED).is_some_and(|rest| rest != ".");
        self.stops_turn |= outcome == Outcome::Rejected && !has_feedback;
        message.sink.tool_result(&tool, &call_id, &text, outcome);
    }
}

/// `None` while the call has no result.
fn outcome_of(state: &JsonRecord, text: &str) -> Option<Outcome> {
    let metadata = state.child("metadata");
    Some(match &*state.str("status") {
        "error" if text.starts_with(REJECTED) || text == DISMISSED => Outcome::Rejected,
        "error" if metadata.flag("interrupted") || text == "Tool execution aborted" => Outcome::Interrupted,
        "error" => Outcome::Failed,
        "completed" if metadata.flag("dismissed") => Outcome::Rejected,
        "completed" if !metadata.has("exit") && metadata.str("output").contains("User aborted the command") => {
            Outcome::Interrupted
        }
        "completed" if has_failing_exit(state) => Outcome::Failed,
        "completed" => Outcome::Completed,
        _ => return None,
    })
}

/// Notes how a model call ended, and says what that means for the turn.
fn close_step(fields: &JsonRecord, is_refused: bool, message: &mut ParsedMessage) -> TurnEffect {
    let completed = fields.child("time").time("completed");
    let end = |outcome, error| {
        TurnEffect::End(TurnEnd { outcome, error, at: completed, answered_id: fields.first_text(&["parentID"]) })
    };
    let error = fields.child("error");
    // Some models say `stop` though they call tools.
    let has_calls = message.sink.entries.iter().any(|entry| entry.kind == EntryKind::ToolCall);
    let effect = if error.str("name") == "MessageAbortedError" || (is_refused && completed.is_some()) {
        message.sink.interrupted();
        end(TurnOutcome::Interrupted, None)
    } else if let Some(name) = error.first_text(&["name"]) {
        let text = error.child("data").first_text(&["message"]).unwrap_or(name);
        message.sink.error(&text);
        end(TurnOutcome::Failed, Some(text))
    } else {
        match &*fields.str("finish") {
            // No model was called: the person ran a shell command.
            "" => TurnEffect::Idle,
            finish if finish == WANTS_TOOLS || has_calls => TurnEffect::Step,
            "unknown" => TurnEffect::Unknown,
            _ => end(TurnOutcome::Completed, None),
        }
    };
    if completed.is_some() { effect } else { TurnEffect::Step }
}
