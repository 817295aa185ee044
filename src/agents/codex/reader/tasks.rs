//! Following the commands that Codex leaves running, and its subagents.

use super::content::RolloutItem;
use crate::{
    model::{Task, TaskKind, Time},
    providers::running_work::ToolRoles,
    transcript::{record::JsonRecord, turn::TurnState},
};

pub const TOOL_ROLES: ToolRoles = ToolRoles { subagent_tools: &[], task_id_argument: Some("session_id") };
/// How a command's output says, before the command's own lines, that the command goes on.
const STILL_RUNNING: &str = "Process running with session ID ";
const NOTIFICATION_TAGS: [&str; 2] = ["<subagent_notification>", "</subagent_notification>"];

/// Call this while the call to which an output belongs is still open.
pub fn update(item: &RolloutItem, at: Option<Time>, turn: &mut TurnState) {
    let payload = &item.payload;
    match item.kind() {
        ("response_item", "function_call_output") => start_command(payload, at, turn),
        ("event_msg", "item_completed") => {
            let completed = payload.child("item");
            match &*completed.str("type") {
                "CommandExecution" => {
                    turn.background.remove(&*completed.str("process_id"));
                    // Its output may follow, and say that it still runs.
                    turn.take_call(&completed.str("id"));
                }
                "CollabAgentToolCall" => apply_subagent_call(&completed, at, turn),
                _ => {}
            }
        }
        ("response_item", "message") if turn.has_background_subagent() && payload.str("role") == "user" => {
            for text in payload.texts("content") {
                let [opening, closing] = NOTIFICATION_TAGS;
                let json = text.trim().strip_prefix(opening).and_then(|rest| rest.strip_suffix(closing));
                let id = json.and_then(JsonRecord::parse).and_then(|it| it.first_text(&["agent_path", "agent_id"]));
                turn.background.remove(&id.unwrap_or_default());
            }
        }
        _ => {}
    }
}

fn start_command(result: &JsonRecord, at: Option<Time>, turn: &mut TurnState) {
    // An output can be large, so it is decoded only if it may say so.
    let head = result.raw("output").map(|raw| &raw[..raw.floor_char_boundary(256)]);
    if !head.is_some_and(|head| head.contains(STILL_RUNNING)) {
        return;
    }
    let call_id = result.str("call_id");
    let Some(call) = turn.calls.iter().find(|call| call.id == call_id && call.details.tool == "exec_command") else {
        return;
    };
    let task = Task { kind: TaskKind::Command, name: call.subject(), started_at: call.at };
    let output = result.str("output");
    let mut preamble = output.lines().take_while(|line| *line != "Output:");
    if let Some(id) = preamble.find_map(|line| line.strip_prefix(STILL_RUNNING)) {
        turn.start_background(id.to_owned(), task, at);
    }
}

fn apply_subagent_call(call: &JsonRecord, at: Option<Time>, turn: &mut TurnState) {
    let tool = call.str("tool");
    if tool == "spawn_agent" {
        for agent in call.items("receiver_agents") {
            let parts = [agent.first_text(&["agent_nickname"]), call.first_text(&["prompt"])];
            let name = parts.into_iter().flatten().collect::<Vec<_>>().join(": ");
            let task = Task { kind: TaskKind::Subagent, name, started_at: at };
            turn.start_background(agent.str("thread_id").into_owned(), task, at);
        }
    }
    for (id, state) in call.child("agents_states").raw_fields() {
        // Closing an agent reports the state that it had before.
        if tool == "close_agent" || !matches!(state, r#""pending_init""# | r#""running""#) {
            turn.background.remove(id);
        }
    }
}
