//! Pi's records as a tree of entries.

use std::{io, ops::ControlFlow};

use super::{digest, prompt};
use crate::{
    model::{Outcome, Role},
    transcript::{
        digest::Digest,
        entries::{COMPACTED, Sink},
        log::{
            Context, Format, Standing,
            tree::{Branch, Link, Parent, Part},
        },
        record::Record,
    },
};

/// How many records, such as changes of title, may lie between two messages of a turn.
const MAX_ASIDES: usize = 4;

pub struct Entries<const IS_OMP: bool>;

impl<const IS_OMP: bool> Format for Entries<IS_OMP> {
    type State = Branch;

    const ID: &str = "id";
    const TITLE_MARK: Option<&str> = Some(if IS_OMP { r#""title_change""# } else { r#""session_info""# });
    const PROMPT_MARK: Option<&str> = Some(if IS_OMP { r#""attribution":"user""# } else { r#""role":"user""# });

    fn knows(&self, record: &Record) -> bool {
        is_known(record)
    }

    fn standing(&self, record: &Record, branch: &mut Branch, context: &mut Context) -> io::Result<Standing> {
        match link(record) {
            Some(found) => branch.step(&found, link, context),
            // The first format had no links.
            None if is_known(record) && record.str("type") != "session" => Ok(Standing::Live),
            None => Ok(Standing::Hidden),
        }
    }

    fn entries(&self, record: &Record, context: &mut Context, sink: &mut Sink) -> io::Result<()> {
        let message = record.child("message");
        if let Some(text) = prompt::typed(record) {
            sink.prompt(&text, is_steering(&message, context)?);
            return Ok(());
        }
        match &*record.str("type") {
            "message" => message_entries(&message, sink),
            "compaction" => sink.notice(COMPACTED),
            _ => {}
        }
        Ok(())
    }

    fn absorb(&self, record: &Record, id: &str, digest: &mut Digest) {
        digest::absorb(record, id, digest);
    }

    fn lacks_start(&self, branch: &Branch) -> bool {
        branch.lacks_start()
    }
}

fn is_known(record: &Record) -> bool {
    matches!(&*record.str("type"), "session" | "message" | "model_change" | "thinking_level_change" | "compaction")
}

/// Pi keeps parallel calls on the branch, so any record off it was undone. Every record therefore counts as a prompt.
fn link<'a>(record: &Record<'a>) -> Option<Link<'a>> {
    record.raw("parentId")?;
    Some(Link { id: record.text("id")?, parent: Parent::in_field(record, "parentId"), part: Part::Prompt })
}

/// oh-my-pi marks a steering prompt. In Pi, one follows a tool result that was written after the prompt was typed.
fn is_steering(prompt: &Record, context: &mut Context) -> io::Result<bool> {
    if prompt.flag("steering") {
        return Ok(true);
    }
    let Some(typed_at) = prompt.time("timestamp") else { return Ok(false) };
    let follows_result = context.older(MAX_ASIDES, |record| {
        if record.str("type") != "message" {
            return ControlFlow::Continue(());
        }
        let is_later = record.time("timestamp").is_some_and(|written_at| written_at >= typed_at);
        ControlFlow::Break(is_later && record.child("message").str("role") == "toolResult")
    })?;
    Ok(follows_result.unwrap_or_default())
}

fn message_entries(message: &Record, sink: &mut Sink) {
    match &*message.str("role") {
        "assistant" => step_entries(message, sink),
        "toolResult" => {
            let text = message.content("content");
            let outcome = if message.flag("isError") { failure_in(&text) } else { Outcome::Completed };
            sink.tool_result(&message.str("toolName"), &message.str("toolCallId"), &text, outcome);
        }
        "bashExecution" => sink.shell_escape(&message.str("command")),
        _ => {}
    }
}

fn step_entries(message: &Record, sink: &mut Sink) {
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
fn failure_in(text: &str) -> Outcome {
    if text.starts_with("Tool call denied by user") || text == "Ask tool was cancelled by the user" {
        Outcome::Rejected
    } else if text.ends_with("Command aborted") || text == "Operation aborted" {
        Outcome::Interrupted
    } else {
        Outcome::Failed
    }
}
