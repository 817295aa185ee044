//! The lines with which a bridge script streams an answer, and the one that switches them on and off.

use serde_json::{Value, json};

use crate::{
    live::AnswerWriter,
    model::{LiveEvent, text::inert_line},
};

const MAX_ID_CHARS: usize = 256;

/// A reader can cause this line and no other. It has no `id`, so no script takes it for a call.
pub fn switch_line(is_on: bool) -> Value {
    json!({ "stream": is_on })
}

pub fn write_event(answers: &mut AnswerWriter, event: LiveEvent) {
    match event {
        LiveEvent::Start { id, text, lacks_beginning } => {
            answers.start(&inert_line(&id, MAX_ID_CHARS), &text, lacks_beginning);
        }
        LiveEvent::Delta { text } => answers.append(&text),
        LiveEvent::End { interrupted } => answers.end(interrupted),
        LiveEvent::Heartbeat | LiveEvent::Unknown => {}
    }
}
