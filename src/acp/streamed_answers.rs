//! Sending an answer to the client while it is being written.

use std::time::Instant;

use super::{
    sanitize_markdown::sanitize, transcript_renderer::TranscriptRenderer, unfinished_markdown::sanitize_unfinished,
    update_sender::UpdateSender,
};
use crate::{
    client::{AnswerAppender, AnswerFeed, AnswerFormat, OutputPiece},
    model::{Entry, LiveEvent, Status},
};

const FORMAT: AnswerFormat = AnswerFormat { whole: sanitize, unfinished: sanitize_unfinished };
const CUT_OFF: &str = "**Cut off:** the answer above was not finished.";
const REPLACED: &str = "**Replaced:** the finished answer differs from the text above, so it follows whole.";

pub struct StreamedAnswers {
    /// This is `None` for a client that cannot show a growing message.
    feed: Option<AnswerFeed>,
    appender: AnswerAppender,
    /// Nothing is sent while the conversation may not be shown, or while a request must stay last.
    pub is_paused: bool,
}

impl StreamedAnswers {
    pub fn new(feed: Option<AnswerFeed>) -> Self {
        Self { feed, appender: AnswerAppender::new(FORMAT), is_paused: true }
    }

    /// Whether a part of an answer has been sent, and its end has not.
    pub fn is_unfinished(&self) -> bool {
        self.appender.has_begun() && !self.is_paused
    }

    /// Sends deltas as they come, and resolves when an answer starts or ends. This is cancel-safe.
    pub async fn send_deltas(&mut self, renderer: &mut TranscriptRenderer, updates: &UpdateSender) {
        loop {
            let Some(feed) = &mut self.feed else { return std::future::pending().await };
            let events = feed.next_events().await;
            for event in &events {
                self.appender.apply(event, Instant::now());
            }
            if !events.iter().all(|event| matches!(event, LiveEvent::Delta { .. })) {
                return;
            }
            self.advance(renderer, updates, Status::Working);
        }
    }

    pub fn add_history(&mut self, entries: &[Entry]) {
        self.appender.add_history(entries);
    }

    pub fn send_entries(&mut self, renderer: &mut TranscriptRenderer, updates: &UpdateSender, entries: Vec<Entry>) {
        send(renderer, updates, self.appender.add_entries(entries));
    }

    pub fn advance(&mut self, renderer: &mut TranscriptRenderer, updates: &UpdateSender, status: Status) {
        if !self.is_paused {
            send(renderer, updates, self.appender.advance(status, Instant::now()));
        }
    }
}

fn send(renderer: &mut TranscriptRenderer, updates: &UpdateSender, pieces: Vec<OutputPiece>) {
    for piece in pieces {
        match piece {
            OutputPiece::Entry(entry) => renderer.render_entry(updates, &entry),
            OutputPiece::Text(text) => updates.send_answer_part(text),
            OutputPiece::Finished { rest, entry } => renderer.render_rest_of_answer(updates, &rest, entry),
            OutputPiece::CutOff { rest } => {
                updates.send_answer_end(&rest);
                updates.send_notice(CUT_OFF);
            }
            OutputPiece::Replaced => {
                renderer.forget_last_answer();
                updates.send_notice(REPLACED);
            }
        }
    }
}
