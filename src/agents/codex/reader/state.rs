//! Following Codex's turns and open calls.

use super::{content::Item, daemon::request_name};
use crate::{
    model::{Role, TurnOutcome},
    transcript::{
        ask::Ask,
        digest::{Digest, update},
        record::Record,
        turn::Call,
    },
};

pub fn absorb(record: &Record, id: &str, digest: &mut Digest, prompts_are_events: bool) {
    let item = Item::of(record);
    let payload = &item.payload;
    let at = record.time("timestamp");
    let turn = &mut digest.turn;
    if let Some((tool, arguments)) = item.call()
        && let Some(id) = payload.first(&["call_id"])
        && let Some(turn_id) = &turn.id
    {
        let request = Some(request_name(turn_id, &id));
        turn.open_call(Call { id, request, ask: Ask::of_call(&tool, &arguments), at, ..Call::default() });
    }
    match item.kind() {
        ("session_meta" | "turn_context", _) => {
            update(&mut digest.cwd, payload.first(&["cwd"]));
            update(&mut digest.model, payload.first(&["model"]));
            update(&mut digest.git_branch, payload.child("git").first(&["branch"]));
        }
        ("event_msg", "thread_name_updated") => update(&mut digest.chosen_title, payload.first(&["thread_name"])),
        ("event_msg", "task_started") => {
            turn.id = None;
            turn.calls.clear();
            turn.stirred_at = at;
            turn.begin(payload.text("turn_id").as_deref().unwrap_or(id));
        }
        // The start of a long turn may not have been read. A command can complete after its turn.
        ("event_msg", "item_completed") if turn.status.is_none() && digest.has_skipped && payload.has("turn_id") => {
            turn.begin(&payload.str("turn_id"));
            turn.stirred_at = at;
        }
        // Older versions write the error, and then complete the turn as if nothing were wrong.
        ("event_msg", "task_complete") if turn.id.is_none() && turn.status.is_some() && !payload.has("error") => {}
        ("event_msg", "task_complete" | "error") => {
            let error = item.error().map(String::from);
            turn.end(if error.is_some() { TurnOutcome::Failed } else { TurnOutcome::Completed }, error, at);
        }
        ("event_msg", "turn_aborted") => turn.end(TurnOutcome::Interrupted, None, at),
        _ if item.is_output() => {
            turn.take_call(&payload.str("call_id"));
        }
        _ => {}
    }
    let Some(message) = item.said(prompts_are_events) else { return };
    if message.role == Role::User {
        // Of a prompt's two records, the first is its entry.
        if prompts_are_events || turn.answered || turn.prompt_id.is_none() {
            turn.prompt_id = Some(id.to_owned());
        }
        digest.note_prompt(&message.text);
    }
    digest.turn.answered = message.role == Role::Assistant;
}
