//! A bridge's end of a conversation's answers.

use std::sync::Arc;

use tokio::sync::watch;

use super::channel::{Answer, AnswerState, Channel};
use crate::model::MAX_LIVE_TEXT_BYTES;

/// No method but `next_switch` waits. Dropping it interrupts the answer that it has open.
pub struct AnswerWriter {
    channel: Arc<Channel>,
    reader_count: watch::Receiver<usize>,
    is_on: bool,
    /// The serial of the answer that this writer began last. A bridge that has reconnected may have begun a later one.
    serial: Option<u64>,
}

impl AnswerWriter {
    pub(super) fn new(channel: Arc<Channel>) -> Self {
        let reader_count = channel.reader_count.subscribe();
        Self { channel, reader_count, is_on: false, serial: None }
    }

    /// Waits until the bridge must switch its deltas on or off, and says which. They begin off. Safe to cancel.
    pub async fn next_switch(&mut self) -> bool {
        let was_on = self.is_on;
        // The channel holds the sender, so the wait cannot fail.
        let _ = self.reader_count.wait_for(|count| (*count > 0) != was_on).await;
        self.is_on = !was_on;
        if !self.is_on {
            // A later reader must not be given a text that has stopped growing.
            self.end(true);
        }
        self.is_on
    }

    /// What `next_switch` said last.
    pub fn is_on(&self) -> bool {
        self.is_on
    }

    /// Begins an answer with its text so far, in place of any other. It does nothing while deltas are off.
    pub fn start(&mut self, id: &str, text: &str, lacks_beginning: bool) {
        if !self.is_on {
            return;
        }
        self.channel.answer.send_modify(|answer| {
            let serial = answer.serial + 1;
            let text = text[..text.ceil_char_boundary(MAX_LIVE_TEXT_BYTES)].to_owned();
            *answer = Answer { serial, id: id.to_owned(), text, lacks_beginning, state: AnswerState::Open };
            self.serial = Some(serial);
        });
    }

    /// Whether the answer `id` has been started and has not ended.
    pub fn is_open(&self, id: &str) -> bool {
        let answer = self.channel.answer.borrow();
        self.has_open(&answer) && answer.id == id
    }

    /// Adds to the open answer, if there is one.
    pub fn append(&self, text: &str) {
        self.channel.answer.send_if_modified(|answer| {
            // A delta that is cut reaches the limit, so none is taken after it and the text never has a hole.
            let is_taken = self.has_open(answer) && !text.is_empty() && answer.text.len() < MAX_LIVE_TEXT_BYTES;
            if is_taken {
                answer.text.push_str(&text[..text.ceil_char_boundary(MAX_LIVE_TEXT_BYTES - answer.text.len())]);
            }
            is_taken
        });
    }

    /// Ends the open answer, if there is one.
    pub fn end(&self, interrupted: bool) {
        self.channel.answer.send_if_modified(|answer| {
            let is_open = self.has_open(answer);
            if is_open {
                answer.state = if interrupted { AnswerState::Interrupted } else { AnswerState::Finished };
            }
            is_open
        });
    }

    fn has_open(&self, answer: &Answer) -> bool {
        self.serial == Some(answer.serial) && answer.state == AnswerState::Open
    }
}

impl Drop for AnswerWriter {
    fn drop(&mut self) {
        self.end(true);
    }
}
