//! Following Copilot's turns, dialogs and background work. What its events call a turn is one model call.

use super::{
    content::{is_from_subagent, is_noise, is_steering, is_typed, parse_shell_status},
    permission_details,
};
use crate::{
    model::{ContextUsage, Status, Task, TaskKind, Time, TurnOutcome, WorkKind},
    providers::running_work::ToolRoles,
    transcript::{
        call_details::CallDetails,
        digest::{Digest, set_if_some},
        record::JsonRecord,
        turn::{OpenCall, TurnState},
    },
};

pub const TOOL_ROLES: ToolRoles = ToolRoles { subagent_tools: &["task"], task_id_argument: Some("shellId") };

pub fn update_digest(record: &JsonRecord, id: &str, digest: &mut Digest) {
    let kind = record.str("type");
    if is_noise(&kind) {
        return;
    }
    let data = record.child("data");
    let at = record.time("timestamp");
    let subagent = is_from_subagent(record, &data);
    let turn = &mut digest.turn;
    apply_tool_event(turn, &kind, &data, OpenCall { subagent, at, ..OpenCall::default() });
    match &*kind {
        _ if subagent => {}
        // A client that attaches to the live session cancels nothing.
        "session.resume" if data.flag("sessionWasActive") => {}
        "session.start" | "session.resume" | "session.shutdown" => {
            stop(turn, TurnOutcome::Interrupted, None, at);
            turn.background.clear();
            // A process that is shutting down still holds its lock, and has not finished a turn.
            turn.status = (kind != "session.shutdown").then_some(Status::Idle);
            set_if_some(&mut digest.model, data.first_text(&["selectedModel"]));
            set_if_some(&mut digest.cwd, data.child("context").first_text(&["cwd"]));
            set_if_some(&mut digest.git_branch, data.child("context").first_text(&["branch"]));
        }
        "session.model_change" => set_if_some(&mut digest.model, data.first_text(&["newModel"])),
        "user.message" if is_typed(&data) => {
            if !is_steering(&data) {
                turn.id = None;
                // Autopilot prompts itself after each answer, until it calls `task_complete`.
                turn.has_closing_record = data.str("agentMode") == "autopilot";
            }
            turn.note_prompt(id);
            digest.note_prompt(&data.str("content"));
        }
        "user.message" => turn.begin(id),
        "assistant.turn_start" => {
            turn.begin(id);
            turn.in_model_call = true;
            turn.continues = false;
            turn.answered = false;
        }
        "assistant.message" => {
            let tools: Vec<_> = data.items("toolRequests").map(|call| call.str("name")).collect();
            let concludes = tools.contains(&"task_complete".into());
            turn.continues = !tools.is_empty() && !concludes;
            turn.answered = concludes || (tools.is_empty() && !turn.has_closing_record);
            update_status(turn, at);
            set_if_some(&mut digest.model, data.first_text(&["model"]));
        }
        "assistant.turn_end" => {
            turn.in_model_call = false;
            update_status(turn, at);
        }
        "abort" => stop(turn, TurnOutcome::Interrupted, None, at),
        "session.error" => {
            // Copilot records no prompt if it cannot even begin the turn, as when it is signed out.
            if turn.id.is_none() && (data.str("errorType") == "query" || data.has("originatingMessageId")) {
                turn.prompt_id = None;
                turn.begin(id);
            }
            stop(turn, TurnOutcome::Failed, data.first_text(&["message"]), at);
        }
        "session.compaction_start" => {
            turn.status = Some(Status::Working);
            turn.work_kind = Some(WorkKind::Compacting);
        }
        "session.usage_record" if turn.work_kind != Some(WorkKind::Compacting) => {
            digest.usage.context = context_of_call(&data.child("usage")).or(digest.usage.context);
        }
        "session.compaction_complete" => {
            digest.usage.context.take_if(|_| data.flag("success"));
            turn.work_kind = None;
            if !turn.in_model_call && !turn.continues {
                turn.status = Some(Status::Idle);
            }
        }
        _ => {}
    }
}

/// Copilot also records the calls of subagents, and those for its own purposes, such as naming the session.
fn context_of_call(usage: &JsonRecord) -> Option<ContextUsage> {
    if usage.str("interactionType") != "conversation-agent" {
        return None;
    }
    ContextUsage::new(usage.sum(&["inputTokens", "outputTokens"]), usage.number("maxPromptTokens"))
}

/// A model call that ends with no answer is followed by an `abort` or an error, which says how the turn ended.
fn update_status(turn: &mut TurnState, at: Option<Time>) {
    if turn.in_model_call || turn.continues {
        turn.status = Some(Status::Working);
    } else if turn.answered && turn.id.is_some() {
        turn.end(TurnOutcome::Completed, None, at);
    } else {
        turn.status = Some(Status::Idle);
    }
}

/// Closes every dialog, and the turn if one runs.
fn stop(turn: &mut TurnState, outcome: TurnOutcome, error: Option<String>, at: Option<Time>) {
    if turn.id.is_some() {
        turn.end(outcome, error, at);
    }
    turn.status = Some(Status::Idle);
    turn.work_kind = None;
    turn.in_model_call = false;
    turn.continues = false;
    turn.calls.clear();
}

/// Tracks the calls, dialogs and background work of all agents. `template` has the event's time and subagent flag.
fn apply_tool_event(turn: &mut TurnState, kind: &str, data: &JsonRecord, template: OpenCall) {
    let call_id = data.str("toolCallId");
    match kind {
        // A subagent's request is written before its call.
        "tool.execution_start" if turn.calls.iter().any(|call| call.id == call_id && call.request_id.is_some()) => {}
        "tool.execution_start" => {
            let tool = data.str("toolName");
            if matches!(&*tool, "stop_bash" | "stop_powershell") {
                turn.background.remove(&*data.child("arguments").str("shellId"));
            }
            let details = CallDetails::from_call(&tool, data.raw("arguments").unwrap_or_default());
            turn.open_call(OpenCall { id: call_id.into_owned(), details, ..template });
        }
        // Dialogs open in the order of their requests, which is not that of the calls.
        "permission.requested" => {
            let request = data.str("requestId").into_owned();
            let id = data.child("permissionRequest").first_text(&["toolCallId"]).unwrap_or_else(|| request.clone());
            let mut details = permission_details(data);
            if let Some(call) = turn.take_call(&id) {
                let says_more = data.child("permissionRequest").has("kind");
                details = if says_more { CallDetails { tool: call.details.tool, ..details } } else { call.details };
            }
            turn.open_call(OpenCall { id, request_id: Some(request), details, ..template });
        }
        "permission.completed" => {
            let request = data.str("requestId");
            for call in &mut turn.calls {
                if call.request_id.take_if(|open| *open == request).is_some() {
                    call.at = template.at;
                }
            }
        }
        "tool.execution_complete" => {
            let call = turn.take_call(&call_id);
            match parse_shell_status(&data.child("result").str("content")) {
                Some((shell, true)) => turn.move_to_background(shell, TaskKind::Command, call.as_ref(), template.at),
                Some((shell, false)) => {
                    turn.background.remove(&shell);
                }
                None => {}
            }
        }
        "system.notification" if data.child("kind").str("type").starts_with("shell") => {
            turn.background.remove(&*data.child("kind").str("shellId"));
        }
        "subagent.started" if data.str("executionMode") != "sync" => {
            let name = data.first_text(&["agentDescription", "agentDisplayName", "agentName"]).unwrap_or_default();
            let task = Task { kind: TaskKind::Subagent, name, started_at: template.at };
            turn.start_background(call_id.into_owned(), task, template.at);
        }
        "subagent.completed" | "subagent.failed" => {
            turn.background.remove(&*call_id);
        }
        _ => {}
    }
}
