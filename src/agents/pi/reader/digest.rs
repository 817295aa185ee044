//! What the records say about the title, the model and the turn.

use tracing::debug;

use super::prompt;
use crate::{
    model::{Time, TurnOutcome},
    transcript::{
        ask::Ask,
        digest::{Digest, update},
        record::Record,
        turn::{Call, Turn},
    },
};

/// `id` is that of the record's first entry.
pub fn absorb(record: &Record, id: &str, digest: &mut Digest) {
    if let Some(text) = prompt::typed(record) {
        digest.note_prompt(&text);
        digest.turn.prompted(id);
        digest.turn.stirred_at = record.time("timestamp");
        // Only a crash leaves a call open before a prompt.
        digest.turn.calls.clear();
        return;
    }
    match &*record.str("type") {
        "session" => update(&mut digest.cwd, record.first(&["cwd"])),
        "session_info" => update(&mut digest.chosen_title, record.first(&["name"])),
        "title" | "title_change" if record.str("source") == "user" => {
            update(&mut digest.chosen_title, record.first(&["title"]));
        }
        "title" | "title_change" => update(&mut digest.title, record.first(&["title"])),
        "model_change" => update(&mut digest.model, chosen_model(record)),
        "message" => {
            let message = record.child("message");
            update(&mut digest.model, message.first(&["model"]));
            match &*message.str("role") {
                "assistant" => absorb_step(&message, id, record.time("timestamp"), &mut digest.turn),
                "toolResult" => drop(digest.turn.take_call(&message.str("toolCallId"))),
                _ => {}
            }
        }
        _ => {}
    }
}

/// oh-my-pi writes `provider/model` here, and the model alone in its answers.
fn chosen_model(change: &Record) -> Option<String> {
    change.first(&["modelId"]).or_else(|| Some(change.text("model")?.split_once('/')?.1.to_owned()))
}

fn absorb_step(message: &Record, id: &str, at: Option<Time>, turn: &mut Turn) {
    turn.calls.clear();
    for block in message.items("content").filter(|block| block.str("type") == "toolCall") {
        let details = Ask::of_call(&block.str("name"), block.raw("arguments").unwrap_or_default());
        turn.open_call(Call { id: block.str("id").into_owned(), ask: details, at, ..Call::default() });
    }
    match &*message.str("stopReason") {
        "aborted" => turn.end(TurnOutcome::Interrupted, None, at),
        "error" => {
            debug!(id, "a model call failed, and the log does not say whether it will be tried again");
            turn.end(TurnOutcome::Failed, message.first(&["errorMessage"]), at);
            turn.status = None;
        }
        "stop" | "length" if turn.calls.is_empty() => turn.end(TurnOutcome::Completed, None, at),
        _ => {
            turn.begin(id);
            turn.stirred_at = at;
        }
    }
}
