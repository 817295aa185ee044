//! What Claude Code is doing. Its pid file has the status, and its transcript the turn and the calls.

use std::time::Duration;

use tracing::debug;

use super::content::{UserInput, interrupted_turn, tag_content};
use crate::{
    agents::claude::calls,
    model::{ContextUsage, RequestKind, Status, TaskKind, Time, TurnOutcome, WaitKind, WaitingFor, WorkKind},
    observation::{Activity, RunningWork},
    providers::{
        provider::build_activity,
        running_work::{ToolRoles, running_work},
    },
    transcript::{
        digest::{Digest, set_if_some},
        record::JsonRecord,
        turn::{OpenCall, TurnState},
    },
};

/// The pid file says idle before the turn's last records are written. After an early Esc they never are.
const MAX_FLUSH_TIME: Duration = Duration::from_secs(3);
/// What the pid file's `waitingFor` holds when the person is asked to allow something.
const APPROVAL_REASONS: &[&str] = &["permission", "sandbox request", "worker request", "goal proposal"];
const SUBAGENT_TOOLS: &[&str] = &["Agent", "Task"];
const TOKEN_FIELDS: &[&str] =
    &["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens"];

pub fn process_work(pid_file: &JsonRecord, digest: &Digest) -> RunningWork {
    let roles = ToolRoles { subagent_tools: SUBAGENT_TOOLS, task_id_argument: None };
    let mut work = running_work(&digest.turn, &roles, pid_file.time("startedAt"));
    // The pid file says `shell` or `busy` for as long as anything runs in the background.
    if pid_file.str("status") == "idle" {
        work.background_tasks.clear();
    }
    work
}

pub fn process_activity(
    id: &str,
    pid_file: &JsonRecord,
    digest: &Digest,
    subagent_calls: impl FnOnce() -> Vec<OpenCall>,
) -> Option<Activity> {
    let turn = &digest.turn;
    let status = pid_file.str("status");
    // Tasks that an earlier process started ended with it.
    let has_tasks = turn.background_last_seen_at().is_some_and(|started| Some(started) >= pid_file.time("startedAt"));
    let background_work = has_tasks || status == "shell";
    let mut activity = match &*status {
        "waiting" => blocked_activity(id, pid_file, turn, subagent_calls),
        // The pid file also says `busy` for as long as a background subagent runs.
        "busy" if has_tasks && turn.has_background_subagent() && !is_busy_itself(pid_file, digest) => {
            Activity { status: Status::Idle, ..Activity::default() }
        }
        "busy" => build_activity(id, Status::Working, turn, []),
        "idle" | "shell" if is_flushing(pid_file, digest) => {
            debug!(id, "the pid file says that the turn is over, and the transcript does not yet");
            build_activity(id, Status::Working, turn, [])
        }
        "idle" | "shell" => Activity { status: Status::Idle, ..Activity::default() },
        _ => return None,
    };
    activity.background_work = background_work;
    Some(activity)
}

/// Whether the transcript lacks the end of the turn that the newest prompt began.
fn is_turn_unfinished(pid_file: &JsonRecord, digest: &Digest) -> bool {
    digest.turn.id.is_some() || pid_file.time("promptedAt") > digest.written_at
}

fn is_busy_itself(pid_file: &JsonRecord, digest: &Digest) -> bool {
    is_turn_unfinished(pid_file, digest) || digest.has_unrecorded_input
}

fn is_flushing(pid_file: &JsonRecord, digest: &Digest) -> bool {
    let is_recent = pid_file.time("statusUpdatedAt").is_some_and(|at| Time::now() < at.plus(MAX_FLUSH_TIME));
    is_turn_unfinished(pid_file, digest) && is_recent && pid_file.has("promptedAt")
}

fn blocked_activity(
    id: &str,
    pid_file: &JsonRecord,
    turn: &TurnState,
    subagent_calls: impl FnOnce() -> Vec<OpenCall>,
) -> Activity {
    let reason = pid_file.str("waitingFor");
    let mut calls: Vec<OpenCall> = Vec::new();
    if reason.contains("permission") {
        calls.extend(next_call(turn).cloned().into_iter().chain(subagent_calls()));
        // The dialog on screen is the one whose call was made as the waiting began.
        let since = pid_file.time("statusUpdatedAt").unwrap_or_default().millis();
        calls.sort_by_key(|call| call.at.unwrap_or_default().millis().abs_diff(since));
    } else {
        // A menu that the person opened waits too, and has nothing to do with a tool that is running.
        calls.extend(turn.calls.iter().find(|call| call.details.kind != RequestKind::Approval).cloned());
    }
    let kind = if APPROVAL_REASONS.iter().any(|words| reason.contains(words)) {
        WaitKind::Approval
    } else {
        WaitKind::Question
    };
    let mut activity = build_activity(id, Status::Blocked, turn, &calls);
    activity.waiting_for.get_or_insert(WaitingFor { kind, tool: None, command: None, question: None });
    activity
}

/// The call that a dialog would be about. Claude Code has not yet asked about the later ones.
pub fn next_call(turn: &TurnState) -> Option<&OpenCall> {
    turn.calls.iter().find(|call| !SUBAGENT_TOOLS.contains(&&*call.details.tool))
}

pub fn update_digest(record: &JsonRecord, id: &str, digest: &mut Digest) {
    set_if_some(&mut digest.cwd, record.first_text(&["cwd"]));
    set_if_some(&mut digest.git_branch, record.first_text(&["gitBranch"]));
    let at = record.time("timestamp");
    let turn = &mut digest.turn;
    // A copy keeps its old time. An old time on a child of the newest record means that the clock was set back.
    let is_copy = at.is_some() && at < turn.prompted_at && record.first_text(&["parentUuid"]) != digest.newest_id;
    match &*record.str("type") {
        "custom-title" => set_if_some(&mut digest.chosen_title, record.first_text(&["customTitle"])),
        "ai-title" => set_if_some(&mut digest.title, record.first_text(&["aiTitle"])),
        // This is written when anything is submitted, and is all that a compaction leaves until it has ended.
        "file-history-snapshot" if !record.flag("isSnapshotUpdate") => digest.has_unrecorded_input = true,
        "queue-operation" => finish_tasks(turn, &record.str("content")),
        // The call was allowed and is running, so it no longer waits.
        "call-started" => turn.start_call(&record.str("toolUseId"), at),
        // Claude Code records neither a failed call nor its cause while it retries.
        "api-request" if record.str("querySource") == "repl_main_thread" => {
            let request = record.first_text(&["requestDigest"]);
            turn.work_kind = (request.is_some() && request == turn.request_digest).then_some(WorkKind::Retrying);
            turn.request_digest = request;
        }
        "attachment" => {
            finish_tasks(turn, &record.child("attachment").content("prompt"));
            if UserInput::steering_prompt(record).is_some() {
                turn.note_prompt(id);
            }
        }
        _ if is_copy => {}
        "user" => apply_user_record(record, id, digest),
        "assistant" => apply_assistant_record(record, id, digest),
        "system" if record.str("subtype") == "compact_boundary" => digest.usage.context = None,
        "system" if turn.id.is_some() && turn.id == interrupted_turn(record) => {
            turn.end(TurnOutcome::Interrupted, None, at);
        }
        "system" if record.str("subtype") == "turn_duration" && turn.id.is_some() => {
            turn.end(TurnOutcome::Completed, None, at);
        }
        _ => {}
    }
    if record.has("uuid") && !is_copy {
        digest.has_unrecorded_input = false;
        digest.newest_id = Some(id.to_owned());
        digest.written_at = digest.written_at.max(at);
    }
}

fn finish_tasks(turn: &mut TurnState, text: &str) {
    for task in text.split("<task-notification>").skip(1).filter_map(|note| tag_content(note, "task-id")) {
        turn.background.remove(task);
    }
}

fn apply_user_record(record: &JsonRecord, id: &str, digest: &mut Digest) {
    let at = record.time("timestamp");
    let turn = &mut digest.turn;
    let message = record.child("message");
    finish_tasks(turn, &message.content("content"));
    let mut finished_call = None;
    match UserInput::from_user_record(record) {
        UserInput::Prompt(text) => {
            // Only now does the transcript show that a turn with no recorded end is over.
            if turn.id.take().is_some() && turn.status.is_some() {
                let outcome = if turn.answered { TurnOutcome::Completed } else { TurnOutcome::Interrupted };
                turn.end(outcome, None, digest.written_at);
            }
            turn.note_prompt(id);
            turn.prompted_at = at;
            turn.request_digest = None;
            turn.has_closing_record = record.has("turnPosition") && record.str("promptSource") != "sdk";
            digest.note_prompt(&text);
        }
        UserInput::Interruption => turn.end(TurnOutcome::Interrupted, None, at),
        UserInput::ToolResults => {
            for block in message.items("content") {
                finished_call = turn.take_call(&block.str("tool_use_id"));
            }
        }
        UserInput::Injected if record.has("turnPromptId") => turn.begin(id),
        UserInput::Injected | UserInput::Command(_) | UserInput::Shell(_) => {}
    }
    let result = record.child("toolUseResult");
    if let Some(subagent) = result.first_text(&["agentId"]).filter(|_| result.flag("isAsync")) {
        digest.turn.move_to_background(subagent, TaskKind::Subagent, finished_call.as_ref(), at);
    } else if let Some(shell) = result.first_text(&["backgroundTaskId"]).filter(|_| !was_cut_short(record)) {
        digest.turn.move_to_background(shell, TaskKind::Command, finished_call.as_ref(), at);
    }
}

/// Whether a mod ended the turn while this command ran. If the command outlives that, the pid file says so.
pub fn was_cut_short(result: &JsonRecord) -> bool {
    result.child("toolUseResult").flag("backgroundedByTurnAbort")
}

fn apply_assistant_record(record: &JsonRecord, id: &str, digest: &mut Digest) {
    let at = record.time("timestamp");
    let turn = &mut digest.turn;
    let message = record.child("message");
    if record.flag("isApiErrorMessage") {
        return turn.end(TurnOutcome::Failed, Some(message.content("content")), at);
    }
    if message.str("model") == "<synthetic>" {
        return;
    }
    set_if_some(&mut digest.model, message.first_text(&["model"]));
    // A copy of an answer from before a compaction has the old size.
    if at >= digest.written_at || record.first_text(&["parentUuid"]) == digest.newest_id {
        let context = ContextUsage::new(message.child("usage").sum(TOKEN_FIELDS), None);
        digest.usage.context = context.or(digest.usage.context);
    }
    turn.begin(id);
    turn.work_kind = None;
    for block in message.items("content").filter(|block| block.str("type") == "tool_use") {
        let tool = block.str("name");
        if matches!(&*tool, "TaskStop" | "KillShell") {
            turn.background.remove(&block.child("input").first_text(&["task_id", "shell_id"]).unwrap_or_default());
        }
        let details = calls::describe(&tool, block.raw("input").unwrap_or_default());
        turn.open_call(OpenCall { id: block.str("id").into_owned(), details, at, ..OpenCall::default() });
    }
    turn.answered =
        turn.calls.is_empty() && !message.content("content").is_empty() && !record.flag("isAbortedMidStream");
    // If a `turn_duration` record will follow, it ends the turn instead, since a stop hook can make the turn go on.
    if turn.answered && message.str("stop_reason") == "end_turn" && !turn.has_closing_record {
        turn.end(TurnOutcome::Completed, None, at);
    }
}
