//! A subscriber's end of a conversation's answers.

use std::sync::Arc;

use tokio::sync::watch;

use super::channel::{Answer, AnswerState, Channel};
use crate::model::LiveEvent;

/// The bridge sends deltas for as long as one of these lives.
pub struct AnswerReader {
    channel: Arc<Channel>,
    answer: watch::Receiver<Answer>,
    /// The serial of the answer that this reader has been given open, and how many of its bytes.
    given: Option<(u64, usize)>,
}

impl AnswerReader {
    pub(super) fn new(channel: Arc<Channel>) -> Self {
        channel.reader_count.send_modify(|count| *count += 1);
        let answer = channel.answer.subscribe();
        Self { channel, answer, given: None }
    }

    /// Safe to cancel.
    pub async fn next(&mut self) -> LiveEvent {
        loop {
            if let Some(event) = self.next_ready() {
                return event;
            }
            // The channel holds the sender, so the wait cannot fail.
            let _ = self.answer.changed().await;
        }
    }

    fn next_ready(&mut self) -> Option<LiveEvent> {
        let answer = self.answer.borrow_and_update();
        let is_open = answer.state == AnswerState::Open;
        match self.given {
            Some((serial, length)) if serial == answer.serial && length < answer.text.len() => {
                self.given = Some((serial, answer.text.len()));
                Some(LiveEvent::Delta { text: answer.text[length..].to_owned() })
            }
            Some((serial, _)) if serial == answer.serial && is_open => None,
            _ if is_open => {
                self.given = Some((answer.serial, answer.text.len()));
                let Answer { id, text, lacks_beginning, .. } = &*answer;
                Some(LiveEvent::Start { id: id.clone(), text: text.clone(), lacks_beginning: *lacks_beginning })
            }
            Some((serial, _)) => {
                self.given = None;
                let interrupted = serial == answer.serial && answer.state == AnswerState::Interrupted;
                Some(LiveEvent::End { interrupted })
            }
            None => None,
        }
    }
}

impl Drop for AnswerReader {
    fn drop(&mut self) {
        self.channel.reader_count.send_modify(|count| *count -= 1);
    }
}
