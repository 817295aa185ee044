//! Copilot's events as entries.

use std::{io, ops::ControlFlow};

use super::{
    content::{is_from_subagent, is_noise, is_steering, is_typed},
    permission_details, state,
};
use crate::{
    model::{Outcome, Role},
    transcript::{
        digest::Digest,
        entries::{COMPACTED_NOTICE, EntrySink},
        log::{LogFormat, RecordContext},
        record::JsonRecord,
    },
};

const EVENT_FAMILIES: &[&str] =
    &["session", "user", "assistant", "tool", "permission", "abort", "system", "model", "hook", "subagent"];

/// A denial is followed by its call's result, the end of the model call, and the records of any hooks.
const MAX_RECORDS_AFTER_DENIAL: usize = 16;

pub struct CopilotFormat;

impl LogFormat for CopilotFormat {
    type State = ();

    const ID_FIELD: &str = "id";
    const IS_LINEAR: bool = true;
    const PROMPT_MARKER: Option<&str> = Some(r#""user.message""#);

    fn recognizes(&self, record: &JsonRecord) -> bool {
        record.has("data")
            && record.str("type").split('.').next().is_some_and(|family| EVENT_FAMILIES.contains(&family))
    }

    fn add_entries(&self, record: &JsonRecord, context: &mut RecordContext, sink: &mut EntrySink) -> io::Result<()> {
        let kind = record.str("type");
        if is_noise(&kind) {
            return Ok(());
        }
        let data = record.child("data");
        match &*kind {
            // A subagent's request blocks the terminal too.
            "permission.requested" => {
                sink.approval_request(&data.child("permissionRequest").str("toolCallId"), permission_details(&data))
            }
            "permission.completed" => add_approval_answer(&data, sink),
            _ if is_from_subagent(record, &data) => {}
            "user.message" if is_typed(&data) => {
                sink.prompt(&data.content_with_images("content", "attachments", "mimeType"), is_steering(&data))
            }
            "assistant.reasoning" => sink.reasoning(&data.str("content")),
            "assistant.message" => {
                sink.reasoning(&data.str("reasoningText"));
                sink.message(Role::Assistant, &data.content("content"));
                for call in data.items("toolRequests") {
                    let arguments =
                        call.text("arguments").or(call.raw("arguments").map(Into::into)).unwrap_or_default();
                    sink.tool_call(&call.str("name"), &call.str("toolCallId"), &arguments);
                }
            }
            "tool.execution_complete" if !data.flag("isUserRequested") => add_tool_result(&data, sink),
            "tool.user_requested" => sink.shell_escape(&data.child("arguments").str("command")),
            "abort" if follows_denial(context)? => sink.ended_by_denial(),
            "abort" => sink.interrupted(),
            "session.error" => sink.error(&data.str("message")),
            "session.compaction_complete" if data.flag("success") => sink.notice(COMPACTED_NOTICE),
            "session.task_complete" => sink.conclusion(&format!("Task complete: {}", data.str("summary"))),
            "session.info" if matches!(&*data.str("infoType"), "rewind" | "fork") => sink.notice(&data.str("message")),
            _ => {}
        }
        Ok(())
    }

    fn update_digest(&self, record: &JsonRecord, id: &str, digest: &mut Digest) {
        state::update_digest(record, id, digest);
    }
}

/// Copilot ends the turn after a denial without a message, and records that as it does an interrupt.
fn follows_denial(context: &mut RecordContext) -> io::Result<bool> {
    let found = context.scan_older(MAX_RECORDS_AFTER_DENIAL, |older| {
        let result = older.child("data").child("result");
        match &*older.str("type") {
            "permission.completed" if result.str("kind").starts_with("denied-interactively") => {
                ControlFlow::Break(!result.has("feedback"))
            }
            "assistant.turn_start" | "assistant.message" | "abort" => ControlFlow::Break(false),
            _ => ControlFlow::Continue(()),
        }
    })?;
    Ok(found == Some(true))
}

fn add_approval_answer(data: &JsonRecord, sink: &mut EntrySink) {
    let result = data.child("result");
    let kind = result.str("kind");
    let outcome = match &*kind {
        "cancelled" => Outcome::Interrupted,
        _ if kind.starts_with("approve") => Outcome::Completed,
        _ => Outcome::Rejected,
    };
    let feedback = result.first_text(&["feedback"]).map(|text| format!(" ({text})")).unwrap_or_default();
    sink.approval_answer(&data.str("toolCallId"), &format!("Answer: {}{feedback}", kind.replace('-', " ")), outcome);
}

fn add_tool_result(data: &JsonRecord, sink: &mut EntrySink) {
    let error = data.child("error");
    let text = data.child("result").text("content").or_else(|| error.text("message")).or_else(|| data.text("error"));
    // A command that fails is still a success to Copilot.
    let has_failed = data.child("shellExecution").raw("exitCode").is_some_and(|code| !matches!(code, "0" | "null"));
    let outcome = match &*error.str("code") {
        "rejected" | "denied" => Outcome::Rejected,
        "interrupted" => Outcome::Interrupted,
        _ if has_failed || data.raw("success") == Some("false") => Outcome::Failed,
        _ => Outcome::Completed,
    };
    sink.tool_result(&data.str("toolName"), &data.str("toolCallId"), &text.unwrap_or_default(), outcome);
}
