//! Passes the answers that the mod sends on to their readers, and says whether the mod should send any.

use super::wire::{AnswerEnd, AnswerUpdate};
use crate::live::AnswerWriter;

pub struct AnswerRelay {
    writer: AnswerWriter,
    /// Each period of being watched has a new name, so the mod sends the open answer whole even if it missed the pause.
    stream_token: String,
    last_sequence: u64,
    /// How much of the open answer has come.
    received_bytes: usize,
}

impl AnswerRelay {
    pub fn new(writer: AnswerWriter) -> Self {
        Self { writer, stream_token: String::new(), last_sequence: 0, received_bytes: 0 }
    }

    /// The name that the mod must put on its updates. It is empty while nobody watches.
    pub fn stream_token(&self) -> &str {
        &self.stream_token
    }

    /// Returns when the first reader has come or the last has gone. It is safe to cancel.
    pub async fn switched(&mut self) {
        let is_on = self.writer.next_switch().await;
        self.restart(is_on);
    }

    /// A mod that has been reloaded counts its updates from the beginning, and knows nothing of the open answer.
    pub fn handle_reload(&mut self) {
        self.writer.end(true);
        self.restart(self.writer.is_on());
    }

    fn restart(&mut self, is_on: bool) {
        self.stream_token = if is_on { uuid::Uuid::new_v4().to_string() } else { String::new() };
        self.last_sequence = 0;
    }

    pub fn apply(&mut self, update: &AnswerUpdate) {
        // A post that the mod has given up on may still arrive, after the one that makes up for it.
        if update.stream_token != self.stream_token || update.sequence <= self.last_sequence {
            return;
        }
        self.last_sequence = update.sequence;
        if !self.writer.is_open(&update.id) {
            if !update.is_start {
                return;
            }
            self.writer.start(&update.id, &update.text, false);
            self.received_bytes = update.text.len();
        } else {
            // After a failed post the mod sends the whole text, of which the readers need only what is new.
            let known_bytes = if update.is_start { self.received_bytes } else { 0 };
            let new_text = update.text.get(known_bytes..).unwrap_or_default();
            self.writer.append(new_text);
            self.received_bytes += new_text.len();
        }
        if let Some(end) = update.end {
            self.writer.end(end == AnswerEnd::Interrupted);
        }
    }
}
