//! Pi's records as a tree of entries.

use std::{io, ops::ControlFlow};

use super::{digest, prompt};
use crate::{
    model::{Outcome, Role},
    transcript::{
        digest::Digest,
        entries::{COMPACTED_NOTICE, EntrySink},
        log::{
            LogFormat, RecordContext, Visibility,
            tree::{BranchState, ParentRef, RecordKind, TreeLink},
        },
        record::JsonRecord,
    },
};

/// How many records, such as changes of title, may lie between two messages of a turn.
const MAX_SKIPPED_RECORDS: usize = 4;

pub struct PiFormat<const IS_OMP: bool>;

impl<const IS_OMP: bool> LogFormat for PiFormat<IS_OMP> {
    type State = BranchState;

    const ID_FIELD: &str = "id";
    const TITLE_MARKER: Option<&str> = Some(if IS_OMP { r#""title_change""# } else { r#""session_info""# });
    const PROMPT_MARKER: Option<&str> = Some(if IS_OMP { r#""attribution":"user""# } else { r#""role":"user""# });

    fn recognizes(&self, record: &JsonRecord) -> bool {
        is_known(record)
    }

    fn visibility(
        &self,
        record: &JsonRecord,
        branch: &mut BranchState,
        context: &mut RecordContext,
    ) -> io::Result<Visibility> {
        match parse_link(record) {
            Some(found) => branch.advance(&found, parse_link, context),
            // The first format had no links.
            None if is_known(record) && record.str("type") != "session" => Ok(Visibility::Live),
            None => Ok(Visibility::Hidden),
        }
    }

    fn add_entries(&self, record: &JsonRecord, context: &mut RecordContext, sink: &mut EntrySink) -> io::Result<()> {
        let message = record.child("message");
        if let Some(text) = prompt::typed(record) {
            sink.prompt(&text, is_steering(&message, context)?);
            return Ok(());
        }
        match &*record.str("type") {
            "message" => message_entries(&message, sink),
            "compaction" => sink.notice(COMPACTED_NOTICE),
            _ => {}
        }
        Ok(())
    }

    fn update_digest(&self, record: &JsonRecord, id: &str, digest: &mut Digest) {
        digest::update_digest(record, id, digest);
    }

    fn is_start_missing(&self, branch: &BranchState) -> bool {
        branch.is_start_missing()
    }
}

fn is_known(record: &JsonRecord) -> bool {
    matches!(&*record.str("type"), "session" | "message" | "model_change" | "thinking_level_change" | "compaction")
}

/// Pi keeps parallel calls on the branch, so any record off it was undone. Every record therefore counts as a prompt.
fn parse_link<'a>(record: &JsonRecord<'a>) -> Option<TreeLink<'a>> {
    record.raw("parentId")?;
    Some(TreeLink {
        id: record.text("id")?,
        parent: ParentRef::from_field(record, "parentId"),
        kind: RecordKind::Prompt,
    })
}

/// oh-my-pi marks a steering prompt. In Pi, one follows a tool result that was written after the prompt was typed.
fn is_steering(prompt: &JsonRecord, context: &mut RecordContext) -> io::Result<bool> {
    if prompt.flag("steering") {
        return Ok(true);
    }
    let Some(typed_at) = prompt.time("timestamp") else { return Ok(false) };
    let follows_result = context.scan_older(MAX_SKIPPED_RECORDS, |record| {
        if record.str("type") != "message" {
            return ControlFlow::Continue(());
        }
        let is_later = record.time("timestamp").is_some_and(|written_at| written_at >= typed_at);
        ControlFlow::Break(is_later && record.child("message").str("role") == "toolResult")
    })?;
    Ok(follows_result.unwrap_or_default())
}

fn message_entries(message: &JsonRecord, sink: &mut EntrySink) {
    match &*message.str("role") {
        "assistant" => assistant_entries(message, sink),
        "toolResult" => {
            let text = message.content("content");
            let outcome = if message.flag("isError") { error_outcome(&text) } else { Outcome::Completed };
            sink.tool_result(&message.str("toolName"), &message.str("toolCallId"), &text, outcome);
        }
        "bashExecution" => sink.shell_escape(&message.str("command")),
        _ => {}
    }
}

fn assistant_entries(message: &JsonRecord, sink: &mut EntrySink) {
    for block in message.items("content") {
        match &*block.str("type") {
            "text" => sink.message(Role::Assistant, &block.str("text")),
            "thinking" => sink.reasoning(&block.str("thinking")),
            "toolCall" => {
                sink.tool_call(&block.str("name"), &block.str("id"), block.raw("arguments").unwrap_or_default());
            }
            _ => {}
        }
    }
    match &*message.str("stopReason") {
        "aborted" => sink.interrupted(),
        "error" => sink.error(&message.str("errorMessage")),
        _ => {}
    }
}

/// Only the result's text tells a refused or stopped call from one that failed.
fn error_outcome(text: &str) -> Outcome {
    if text.starts_with("Tool call denied by user") || text == "Ask tool was cancelled by the user" {
        Outcome::Rejected
    } else if text.ends_with("Command aborted") || text == "Operation aborted" {
        Outcome::Interrupted
    } else {
        Outcome::Failed
    }
}
