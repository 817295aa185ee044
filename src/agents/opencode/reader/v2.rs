//! The `session_message` and `session_part` tables of OpenCode 2.

use rusqlite::{Connection, params};

use super::{
    database::{MAX_DATA_BYTES, column_text, has_table},
    message::{MessageKey, MessageRow, ParsedMessage, TurnEffect, TurnEnd, has_failing_exit},
};
use crate::{
    model::{Outcome, Role, TurnOutcome},
    transcript::{entries::COMPACTED_NOTICE, record::JsonRecord},
};

/// A prompt's row holds its images, so of a large one's files only the media types are loaded.
pub const MESSAGE_SQL: &str = "
    SELECT seq, id, time_created, type, CASE
        WHEN octet_length(data) < ?5 THEN data
        WHEN type != 'user' OR octet_length(data) >= 15 * ?5 THEN ''
        WHEN NOT json_valid(data) THEN ''
        WHEN octet_length(json_remove(data, '$.files')) >= ?5 THEN ''
        ELSE json_set(data, '$.files', json((
            SELECT json_group_array(json_object('mime', substr(file.value ->> 'mime', 1, 100)))
            FROM json_each(data, '$.files') AS file WHERE file.type = 'object' AND file.key < 100
        )))
    END FROM session_message
    WHERE session_id = ?1 AND seq <= ?2 AND (?4 OR id != ?3) AND (NOT ?6 OR type IN ('user', 'idle'))
    ORDER BY seq DESC LIMIT 1";
pub const FIRST_PROMPT_SQL: &str =
    "SELECT seq, id FROM session_message WHERE session_id = ?1 AND type = 'user' ORDER BY seq LIMIT 1";
const PARTS_SQL: &str =
    "SELECT iif(octet_length(data) < ?2, data, '') FROM session_part WHERE message_id = ?1 ORDER BY ordinal";

/// How many rows, such as changes of model, may be skipped in search of the turn's previous prompt or step.
const MAX_SKIPPED_ROWS: usize = 16;

/// Fills `message` from the `fields` of a row whose type is `kind`.
pub fn read(
    connection: &Connection,
    kind: &str,
    fields: &JsonRecord,
    previous: impl Fn(&MessageKey) -> rusqlite::Result<Option<MessageRow>>,
    message: &mut ParsedMessage,
) -> rusqlite::Result<()> {
    message.sink.begin_record(&message.key.1, message.at);
    match kind {
        "user" => {
            let steering = open_turn_row(&message.key, previous)?.is_some_and(|row| row.kind == "assistant");
            message.sink.prompt(&fields.content_with_images("text", "files", "mime"), steering);
            message.effect = TurnEffect::Input;
        }
        "assistant" => {
            add_content(connection, fields, message)?;
            add_ending(fields, message);
        }
        "idle" => add_idle(fields, open_turn_row(&message.key, previous)?, message),
        "shell" => message.sink.shell_escape(&fields.str("command")),
        "compaction" => match &*fields.str("status") {
            "completed" => message.sink.notice(COMPACTED_NOTICE),
            "failed" => message.sink.notice(&format!("Compaction failed: {}", error_text(&fields.child("error")))),
            _ => message.effect = TurnEffect::Step,
        },
        _ => {}
    }
    Ok(())
}

/// The newest prompt or step before `key`, unless its turn had ended by then.
fn open_turn_row(
    key: &MessageKey,
    previous: impl Fn(&MessageKey) -> rusqlite::Result<Option<MessageRow>>,
) -> rusqlite::Result<Option<MessageRow>> {
    let mut key = key.clone();
    for _ in 0..MAX_SKIPPED_ROWS {
        let Some(row) = previous(&key)? else { break };
        match row.kind.as_str() {
            "idle" => break,
            "assistant" if outcome_in_step(&row.fields()).is_some() => break,
            "assistant" | "user" => return Ok(Some(row)),
            _ => key = row.key,
        }
    }
    Ok(None)
}

/// How the turn ended, if this step shows it. Usually only an `idle` row does, since a queued prompt or a retry may
/// follow. But there is none after a refused call, nor in what an upgrade copied from version 1.
fn outcome_in_step(step: &JsonRecord) -> Option<TurnOutcome> {
    let is_copied = !step.child("time").has("streamed") && !step.has("rawFinish");
    if step.child("error").str("type") == "aborted" {
        Some(TurnOutcome::Interrupted)
    } else if is_copied && step.str("finish") == "stop" {
        Some(TurnOutcome::Completed)
    } else {
        None
    }
}

/// A step's content is in its own row, unless it has parts.
fn add_content(connection: &Connection, step: &JsonRecord, message: &mut ParsedMessage) -> rusqlite::Result<()> {
    let mut parts = 0;
    if has_table(connection, "session_part")? {
        let mut statement = connection.prepare_cached(PARTS_SQL)?;
        let mut rows = statement.query(params![message.id(), MAX_DATA_BYTES])?;
        while let Some(row) = rows.next()? {
            let data = column_text(row, 0);
            message.bytes_read += data.len() as u64;
            match JsonRecord::parse(&data) {
                Some(block) => add_block(parts, &block, message),
                None => message.damaged = true,
            }
            parts += 1;
        }
    }
    if parts == 0 {
        for (index, block) in step.items("content").enumerate() {
            add_block(index, &block, message);
        }
    }
    Ok(())
}

fn add_block(index: usize, block: &JsonRecord, message: &mut ParsedMessage) {
    message.sink.begin_record(&format!("{}.{index}", message.id()), message.at);
    match &*block.str("type") {
        "text" => message.sink.message(Role::Assistant, &block.str("text")),
        "reasoning" => message.sink.reasoning(&block.str("text")),
        "tool" => {
            let tool = block.str("name");
            let call_id = block.str("id");
            let state = block.child("state");
            message.add_call(&tool, &call_id, &state, block.child("time").time("created"));
            if let Some(outcome) = outcome_of(&state) {
                let text = state.child("error").first_text(&["message"]).unwrap_or_else(|| state.content("content"));
                message.sink.tool_result(&tool, &call_id, &text, outcome);
            }
        }
        _ => {}
    }
}

/// `None` while the call has no result.
fn outcome_of(state: &JsonRecord) -> Option<Outcome> {
    let error = state.child("error");
    Some(match (&*state.str("status"), &*error.str("type")) {
        ("completed", _) if has_failing_exit(state) => Outcome::Failed,
        ("completed", _) => Outcome::Completed,
        ("error", "permission.rejected") => Outcome::Rejected,
        ("error", "aborted") if error.str("message").starts_with("The user ") => Outcome::Rejected,
        ("error", "aborted") => Outcome::Interrupted,
        ("error", _) => Outcome::Failed,
        _ => return None,
    })
}

fn add_ending(step: &JsonRecord, message: &mut ParsedMessage) {
    message.sink.begin_record(&message.key.1, message.at);
    let outcome = outcome_in_step(step);
    if outcome == Some(TurnOutcome::Interrupted) {
        message.sink.interrupted();
    } else if step.has("error") {
        message.sink.error(&error_text(&step.child("error")));
    }
    let at = step.child("time").time("completed");
    message.effect = outcome
        .map_or(TurnEffect::Step, |outcome| TurnEffect::End(TurnEnd { outcome, error: None, at, answered_id: None }));
}

/// `open` is the last prompt or step of the turn that this `idle` row ends.
fn add_idle(idle: &JsonRecord, open: Option<MessageRow>, message: &mut ParsedMessage) {
    let Some(open) = open else {
        message.effect = TurnEffect::Idle;
        return;
    };
    let mut error = None;
    let outcome = match &*idle.str("outcome") {
        "succeeded" => TurnOutcome::Completed,
        "interrupted" => {
            message.sink.interrupted();
            TurnOutcome::Interrupted
        }
        _ => {
            let text = error_text(&idle.child("error"));
            // A step that failed has already added the error's entry.
            if !open.fields().has("error") {
                message.sink.error(&text);
            }
            error = Some(text);
            TurnOutcome::Failed
        }
    };
    message.effect = TurnEffect::End(TurnEnd { outcome, error, at: message.at, answered_id: None });
}

fn error_text(error: &JsonRecord) -> String {
    error.first_text(&["message", "type"]).unwrap_or_else(|| "no reason was recorded".to_owned())
}
