//! The `session_message` and `session_part` tables of OpenCode 2.

use rusqlite::{Connection, params};

use super::{
    database::{MAX_DATA_BYTES, has_table, text_in},
    message::{Ending, Mark, Message, Order, Stored, has_failing_exit},
};
use crate::{
    model::{Outcome, Role, TurnOutcome},
    transcript::{entries::COMPACTED, record::Record},
};

pub const MESSAGE: &str = "
    SELECT seq, id, time_created, type, iif(octet_length(data) < ?5, data, '') FROM session_message
    WHERE session_id = ?1 AND seq <= ?2 AND (?4 OR id != ?3) AND (NOT ?6 OR type IN ('user', 'idle'))
    ORDER BY seq DESC LIMIT 1";
pub const FIRST_PROMPT: &str =
    "SELECT seq, id FROM session_message WHERE session_id = ?1 AND type = 'user' ORDER BY seq LIMIT 1";
const PARTS: &str =
    "SELECT iif(octet_length(data) < ?2, data, '') FROM session_part WHERE message_id = ?1 ORDER BY ordinal";

/// How many rows, such as changes of model, may be skipped in search of the turn's previous prompt or step.
const MAX_ASIDES: usize = 16;

/// Fills `message` from the `fields` of a row whose type is `kind`.
pub fn read(
    connection: &Connection,
    kind: &str,
    fields: &Record,
    previous: impl Fn(&Order) -> rusqlite::Result<Option<Stored>>,
    message: &mut Message,
) -> rusqlite::Result<()> {
    message.sink.begin(&message.order.1, message.at);
    match kind {
        "user" => {
            let steering = open_row(&message.order, previous)?.is_some_and(|row| row.kind == "assistant");
            message.sink.prompt(&fields.str("text"), steering);
            message.mark = Mark::Input;
        }
        "assistant" => {
            add_content(connection, fields, message)?;
            add_ending(fields, message);
        }
        "idle" => add_idle(fields, open_row(&message.order, previous)?, message),
        "shell" => message.sink.shell_escape(&fields.str("command")),
        "compaction" => match &*fields.str("status") {
            "completed" => message.sink.notice(COMPACTED),
            "failed" => message.sink.notice(&format!("Compaction failed: {}", words_of(&fields.child("error")))),
            _ => message.mark = Mark::Step,
        },
        _ => {}
    }
    Ok(())
}

/// The newest prompt or step before `key`, unless its turn had ended by then.
fn open_row(
    key: &Order,
    previous: impl Fn(&Order) -> rusqlite::Result<Option<Stored>>,
) -> rusqlite::Result<Option<Stored>> {
    let mut key = key.clone();
    for _ in 0..MAX_ASIDES {
        let Some(row) = previous(&key)? else { break };
        match row.kind.as_str() {
            "idle" => break,
            "assistant" if own_outcome(&row.fields()).is_some() => break,
            "assistant" | "user" => return Ok(Some(row)),
            _ => key = row.order,
        }
    }
    Ok(None)
}

/// How the turn ended, if this step shows it. Usually only an `idle` row does, since a queued prompt or a retry may
/// follow. But there is none after a refused call, nor in what an upgrade copied from version 1.
fn own_outcome(step: &Record) -> Option<TurnOutcome> {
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
fn add_content(connection: &Connection, step: &Record, message: &mut Message) -> rusqlite::Result<()> {
    let mut parts = 0;
    if has_table(connection, "session_part")? {
        let mut statement = connection.prepare_cached(PARTS)?;
        let mut rows = statement.query(params![message.id(), MAX_DATA_BYTES])?;
        while let Some(row) = rows.next()? {
            let data = text_in(row, 0);
            message.cost += data.len() as u64;
            match Record::parse(&data) {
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

fn add_block(index: usize, block: &Record, message: &mut Message) {
    message.sink.begin(&format!("{}.{index}", message.id()), message.at);
    match &*block.str("type") {
        "text" => message.sink.message(Role::Assistant, &block.str("text")),
        "reasoning" => message.sink.reasoning(&block.str("text")),
        "tool" => {
            let tool = block.str("name");
            let call_id = block.str("id");
            let state = block.child("state");
            message.add_call(&tool, &call_id, &state, block.child("time").time("created"));
            if let Some(outcome) = outcome_of(&state) {
                let text = state.child("error").first(&["message"]).unwrap_or_else(|| state.content("content"));
                message.sink.tool_result(&tool, &call_id, &text, outcome);
            }
        }
        _ => {}
    }
}

/// `None` while the call has no result.
fn outcome_of(state: &Record) -> Option<Outcome> {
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

fn add_ending(step: &Record, message: &mut Message) {
    message.sink.begin(&message.order.1, message.at);
    let outcome = own_outcome(step);
    if outcome == Some(TurnOutcome::Interrupted) {
        message.sink.interrupted();
    } else if step.has("error") {
        message.sink.error(&words_of(&step.child("error")));
    }
    let at = step.child("time").time("completed");
    message.mark = outcome.map_or(Mark::Step, |outcome| Mark::End(Ending { outcome, error: None, at, answers: None }));
}

/// `open` is the last prompt or step of the turn that this `idle` row ends.
fn add_idle(idle: &Record, open: Option<Stored>, message: &mut Message) {
    let Some(open) = open else {
        message.mark = Mark::Rest;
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
            let text = words_of(&idle.child("error"));
            // A step that failed has already added the error's entry.
            if !open.fields().has("error") {
                message.sink.error(&text);
            }
            error = Some(text);
            TurnOutcome::Failed
        }
    };
    message.mark = Mark::End(Ending { outcome, error, at: message.at, answers: None });
}

fn words_of(error: &Record) -> String {
    error.first(&["message", "type"]).unwrap_or_else(|| "no reason was recorded".to_owned())
}
