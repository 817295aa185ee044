//! What the records say about the title, the model and the turn.

use tracing::debug;

use super::prompt;
use crate::{
    model::{ContextUsage, Time, TurnOutcome},
    transcript::{
        call_details::CallDetails,
        digest::{Digest, set_if_some},
        record::JsonRecord,
        turn::{OpenCall, TurnState},
    },
};

/// `id` is that of the record's first entry.
pub fn update_digest(record: &JsonRecord, id: &str, digest: &mut Digest) {
    if let Some(text) = prompt::typed(record) {
        digest.note_prompt(&text);
        digest.turn.note_prompt(id);
        digest.turn.last_activity_at = record.time("timestamp");
        // Only a crash leaves a call open before a prompt.
        digest.turn.calls.clear();
        return;
    }
    match &*record.str("type") {
        "session" => set_if_some(&mut digest.cwd, record.first_text(&["cwd"])),
        "session_info" => set_if_some(&mut digest.chosen_title, record.first_text(&["name"])),
        "title" | "title_change" if record.str("source") == "user" => {
            set_if_some(&mut digest.chosen_title, record.first_text(&["title"]));
        }
        "title" | "title_change" => set_if_some(&mut digest.title, record.first_text(&["title"])),
        "model_change" => set_if_some(&mut digest.model, chosen_model(record)),
        "compaction" | "branch_summary" => digest.usage.context = None,
        "message" => {
            let message = record.child("message");
            set_if_some(&mut digest.model, message.first_text(&["model"]));
            match &*message.str("role") {
                "assistant" => {
                    digest.usage.context = context_after(&message).or(digest.usage.context);
                    apply_assistant_message(&message, id, record.time("timestamp"), &mut digest.turn);
                }
                "toolResult" => drop(digest.turn.take_call(&message.str("toolCallId"))),
                _ => {}
            }
        }
        _ => {}
    }
}

/// Like Pi's own footer, this leaves out a call that was stopped or has failed. The log does not have the window.
fn context_after(answer: &JsonRecord) -> Option<ContextUsage> {
    if matches!(&*answer.str("stopReason"), "aborted" | "error") {
        return None;
    }
    ContextUsage::new(answer.child("usage").sum(&["input", "output", "cacheRead", "cacheWrite"]), None)
}

/// oh-my-pi writes `provider/model` here, and the model alone in its answers.
fn chosen_model(change: &JsonRecord) -> Option<String> {
    change.first_text(&["modelId"]).or_else(|| Some(change.text("model")?.split_once('/')?.1.to_owned()))
}

fn apply_assistant_message(message: &JsonRecord, id: &str, at: Option<Time>, turn: &mut TurnState) {
    turn.calls.clear();
    for block in message.items("content").filter(|block| block.str("type") == "toolCall") {
        let details = CallDetails::from_call(&block.str("name"), block.raw("arguments").unwrap_or_default());
        turn.open_call(OpenCall { id: block.str("id").into_owned(), details, at, ..OpenCall::default() });
    }
    match &*message.str("stopReason") {
        "aborted" => turn.end(TurnOutcome::Interrupted, None, at),
        "error" => {
            debug!(id, "a model call failed, and the log does not say whether it will be tried again");
            turn.end(TurnOutcome::Failed, message.first_text(&["errorMessage"]), at);
            turn.status = None;
        }
        "stop" | "length" if turn.calls.is_empty() => turn.end(TurnOutcome::Completed, None, at),
        _ => {
            turn.begin(id);
            turn.last_activity_at = at;
        }
    }
}
