//! Following Codex's turns and open calls.

use super::{
    async_questions, calls,
    content::{RolloutItem, RolloutMessage},
    daemon::request_key,
    tasks, usage,
};
use crate::{
    model::{RequestKind, Role, Time, TurnOutcome},
    observation::Activity,
    providers::provider::activity_from_open_calls,
    transcript::{
        digest::{Digest, set_if_some},
        record::JsonRecord,
        turn::{self, OpenCall, TurnState},
    },
};

pub fn update_digest(record: &JsonRecord, id: &str, digest: &mut Digest, prompts_are_events: bool) {
    let item = RolloutItem::from_record(record);
    let payload = &item.payload;
    let at = record.time("timestamp");
    let turn = &mut digest.turn;
    usage::update(&item, at, &mut digest.usage);
    // Older rollouts, which have no events for prompts, do not record the end of a command either.
    if prompts_are_events {
        tasks::update(&item, at, turn);
    }
    if let Some((tool, arguments)) = item.tool_call()
        && let Some(id) = payload.first_text(&["call_id"])
        && let Some(turn_id) = &turn.id
    {
        let request = Some(request_key(turn_id, &id));
        turn.open_call(OpenCall {
            id,
            request_id: request,
            details: calls::recorded_call(&tool, &arguments),
            at,
            ..OpenCall::default()
        });
    }
    match item.kind() {
        ("session_meta" | "turn_context", _) => {
            set_if_some(&mut digest.cwd, payload.first_text(&["cwd"]));
            set_if_some(&mut digest.model, payload.first_text(&["model"]));
            set_if_some(&mut digest.git_branch, payload.child("git").first_text(&["branch"]));
        }
        ("event_msg", "thread_name_updated") => {
            set_if_some(&mut digest.chosen_title, payload.first_text(&["thread_name"]))
        }
        ("event_msg", "task_started") => {
            turn.id = None;
            turn.calls.clear();
            turn.last_activity_at = at;
            turn.begin(payload.text("turn_id").as_deref().unwrap_or(id));
        }
        // The start of a long turn may not have been read. A command can complete after its turn.
        ("event_msg", "item_completed") if turn.status.is_none() && digest.has_skipped && payload.has("turn_id") => {
            turn.begin(&payload.str("turn_id"));
            turn.last_activity_at = at;
        }
        // Older versions write the error, and then complete the turn as if nothing were wrong.
        ("event_msg", "task_complete") if turn.id.is_none() && turn.status.is_some() && !payload.has("error") => {}
        ("event_msg", "task_complete" | "error") => {
            let error = item.error().map(String::from);
            turn.end(if error.is_some() { TurnOutcome::Failed } else { TurnOutcome::Completed }, error, at);
        }
        ("event_msg", "turn_aborted") => turn.end(TurnOutcome::Interrupted, None, at),
        _ if item.is_tool_output() => {
            turn.take_call(&payload.str("call_id"));
        }
        _ => {}
    }
    let Some(message) = item.message(prompts_are_events) else { return };
    track_async_questions(&item, &message, at, turn);
    if message.role == Role::User {
        // Of a prompt's two records, the first is its entry.
        if prompts_are_events || turn.answered || turn.prompt_id.is_none() {
            turn.prompt_id = Some(id.to_owned());
        }
        digest.note_prompt(&message.text);
    }
    digest.turn.answered = message.role == Role::Assistant;
}

fn track_async_questions(item: &RolloutItem, message: &RolloutMessage, at: Option<Time>, turn: &mut TurnState) {
    if message.role == Role::User {
        for reply in async_questions::replies_in(&message.text) {
            turn.take_call(&reply.question_item_id);
        }
    } else if let Some(turn_id) = turn.id.clone() {
        for call in async_questions::open_calls(&turn_id, &item.payload.child("item"), at) {
            turn.open_call(call);
        }
    }
}

/// The questions that do not block come after the call that may be waiting.
pub fn activity(id: &str, turn: &TurnState) -> Option<Activity> {
    // A model may sleep while it waits for an answer, and that needs no approval.
    let may_ask = turn.calls.iter().filter(|call| call.details.tool != "sleep");
    let (questions, mut calls): (Vec<_>, Vec<_>) = may_ask.cloned().partition(|call| call.details.lets_agent_work_on);
    // An open question makes herdr say `blocked`, so that no longer shows that a call waits. The screen then does.
    if !questions.is_empty() {
        calls.retain(|call| call.details.kind == RequestKind::Question);
    }
    let mut activity = activity_from_open_calls(id, turn, &calls)?;
    for mut request in turn::requests(id, &questions) {
        // The id names a question, and no call in the transcript.
        request.tool_call_id = None;
        activity.requests.push(request);
    }
    Some(activity)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::transcript::call_details::CallDetails;

    #[test]
    fn a_running_call_is_no_request_beside_a_question_that_does_not_block() {
        let texts = |turn: &TurnState| -> Vec<String> {
            activity("thread", turn).unwrap().requests.into_iter().map(|request| request.text).collect()
        };
        let mut turn = TurnState::default();
        turn.begin("turn");
        let details = CallDetails::approval("exec", "make");
        turn.open_call(OpenCall { id: "call".to_owned(), details, ..OpenCall::default() });
        assert_eq!(texts(&turn), ["make"]);

        let message = JsonRecord::parse(r#"{"id": "m", "questions": [{"title": "Which?"}]}"#).unwrap();
        turn.open_call(async_questions::open_calls("turn", &message, None).remove(0));
        assert_eq!(texts(&turn), ["Which?"]);
    }
}
