//! Joining live answers and entries into one output that can only be appended to, with each answer in it once.
//!
//! This touches no clock and no socket.

use std::time::{Duration, Instant};

use super::partial_answer::{ENTRY_TIMEOUT, PartialAnswerTracker};
use crate::model::{Conversation, Entry, EntryKind, LiveEvent, Outcome, Refusal, Status, Via};

/// How long an answer waits for the transcript to get the entries before it, which an agent may write late.
const EARLIER_ENTRIES_TIMEOUT: Duration = Duration::from_secs(1);

/// How an answer's text is written to the output.
#[derive(Clone, Copy)]
pub struct AnswerFormat {
    pub whole: fn(&str) -> String,
    /// The start of what `whole` will give, however the text goes on.
    pub unfinished: fn(&str) -> String,
}

/// What to append. Its strings have been formatted.
#[derive(Debug, PartialEq)]
pub enum OutputPiece {
    /// An entry of which nothing has been appended.
    Entry(Entry),
    /// This begins an answer, or adds to the one that has been begun.
    Text(String),
    /// The answer that has been begun is this entry, and ends with `rest`.
    Finished { rest: String, entry: Entry },
    /// The answer that has been begun ends with `rest`, and has no entry.
    CutOff { rest: String },
    /// The next entry is an answer that does not continue the one that has been begun.
    Replaced,
}

/// A live answer of which a part has been appended.
struct BegunAnswer {
    id: String,
    source: String,
    appended: String,
    ended_at: Option<Instant>,
    is_interrupted: bool,
}

pub struct AnswerAppender {
    format: AnswerFormat,
    tracker: PartialAnswerTracker,
    begun: Option<BegunAnswer>,
    /// The live answer that was begun last, which must not be begun again.
    last_begun_id: Option<String>,
    /// The newest entry is one that an answer follows, such as a prompt.
    is_answer_next: bool,
    /// The text of the newest entry, if that is an answer. Some agents rewrite such an entry as it grows.
    trailing_answer: Option<String>,
}

impl AnswerAppender {
    pub fn new(format: AnswerFormat) -> Self {
        let tracker = PartialAnswerTracker::default();
        Self { format, tracker, begun: None, last_begun_id: None, is_answer_next: false, trailing_answer: None }
    }

    /// Whether an answer has been begun, and has been neither finished nor cut off.
    pub fn has_begun(&self) -> bool {
        self.begun.is_some()
    }

    pub fn apply(&mut self, event: &LiveEvent, now: Instant) {
        self.tracker.apply(event, now);
        let (Some(begun), Some(newest)) = (&mut self.begun, self.tracker.newest()) else { return };
        if newest.id != begun.id {
            begun.ended_at.get_or_insert(now);
            return;
        }
        if !newest.lacks_beginning && newest.text.starts_with(&begun.source) {
            begun.source += &newest.text[begun.source.len()..];
        }
        begun.ended_at = newest.ended_at.map(|_| now);
        begun.is_interrupted = matches!(event, LiveEvent::End { interrupted: true });
    }

    /// Takes the entries that existed when following began, which the caller appends itself.
    pub fn add_history(&mut self, entries: &[Entry]) {
        self.tracker.add_history(entries);
        for entry in entries {
            self.note_newest(entry);
        }
    }

    /// Takes entries that are new, or have changed in place.
    pub fn add_entries(&mut self, mut entries: Vec<Entry>) -> Vec<OutputPiece> {
        // Reasoning that is written together with its answer would otherwise come before that answer's last word.
        let reasoning_count = entries.iter().take_while(|entry| entry.kind == EntryKind::Reasoning).count();
        if self.has_begun() && entries.get(reasoning_count).is_some_and(Entry::is_answer) {
            entries[..=reasoning_count].rotate_right(1);
        }
        let mut pieces = Vec::new();
        for entry in entries {
            self.tracker.add_entry(&entry);
            self.note_newest(&entry);
            pieces.extend(self.place(entry));
        }
        pieces
    }

    /// What the live answer adds. The transcript must have been read since `status` was.
    pub fn advance(&mut self, status: Status, now: Instant) -> Vec<OutputPiece> {
        let mut pieces = Vec::new();
        if self.is_entry_overdue(status, now) {
            pieces.extend(self.cut_off());
        }
        if self.begun.is_none() {
            self.begun = self.answer_to_begin(now);
        }
        let Some(begun) = &mut self.begun else { return pieces };
        let formatted = (self.format.unfinished)(&begun.source);
        if let Some(added) = formatted.strip_prefix(&begun.appended).filter(|added| !added.is_empty()) {
            pieces.push(OutputPiece::Text(added.to_owned()));
            begun.appended = formatted;
            self.last_begun_id = Some(begun.id.clone());
            self.is_answer_next = false;
        } else if begun.appended.is_empty() {
            self.begun = None;
        }
        pieces
    }

    fn note_newest(&mut self, entry: &Entry) {
        if entry.kind != EntryKind::Reasoning && (entry.kind != EntryKind::Notice || ends_turn(entry)) {
            self.is_answer_next = entry.is_prompt() || entry.kind == EntryKind::ToolResult;
            self.trailing_answer = entry.is_answer().then(|| entry.text.trim().to_owned());
        }
    }

    fn answer_to_begin(&self, now: Instant) -> Option<BegunAnswer> {
        let answer = self.tracker.shown(now).filter(|answer| answer.ended_at.is_none() && !answer.lacks_beginning)?;
        let is_in_order = self.is_answer_next || answer.started_at + EARLIER_ENTRIES_TIMEOUT <= now;
        let has_entry = self.trailing_answer.as_ref().is_some_and(|text| answer.text.trim_start().starts_with(text));
        (is_in_order && !has_entry && self.last_begun_id.as_ref() != Some(&answer.id)).then(|| BegunAnswer {
            id: answer.id.clone(),
            source: answer.text.clone(),
            appended: String::new(),
            ended_at: None,
            is_interrupted: false,
        })
    }

    /// While the agent may be working, an answer that seems to have ended may only have lost its bridge or the sidecar.
    fn is_entry_overdue(&self, status: Status, now: Instant) -> bool {
        let Some(begun) = &self.begun else { return false };
        let has_successor = self.tracker.newest().is_some_and(|newest| newest.id != begun.id);
        let is_over = matches!(status, Status::Idle | Status::Ended) || (begun.is_interrupted && has_successor);
        is_over && begun.ended_at.is_some_and(|at| at + ENTRY_TIMEOUT <= now)
    }

    fn place(&mut self, entry: Entry) -> Vec<OutputPiece> {
        let Some(begun) = &self.begun else { return vec![OutputPiece::Entry(entry)] };
        let mut pieces = Vec::new();
        if entry.is_answer() {
            if let Some(rest) = (self.format.whole)(&entry.text).strip_prefix(&begun.appended) {
                self.begun = None;
                return vec![OutputPiece::Finished { rest: rest.to_owned(), entry }];
            }
            let is_still_growing = begun.source.trim_start().starts_with(entry.text.trim()) && !entry.clipped;
            if is_still_growing && begun.ended_at.is_none() {
                return pieces;
            }
            pieces.extend(if begun.is_interrupted { self.cut_off() } else { Some(OutputPiece::Replaced) });
            self.begun = None;
        } else if ends_turn(&entry) || (entry.is_prompt() && !entry.steering && begun.is_interrupted) {
            pieces.extend(self.cut_off());
        }
        pieces.push(OutputPiece::Entry(entry));
        pieces
    }

    fn cut_off(&mut self) -> Option<OutputPiece> {
        let begun = self.begun.take()?;
        let whole = (self.format.whole)(begun.source.trim_start());
        Some(OutputPiece::CutOff { rest: whole.strip_prefix(&begun.appended).unwrap_or_default().to_owned() })
    }
}

/// The status for [`AnswerAppender::advance`]. An agent can look idle while its bridge reconnects in mid-answer.
pub fn writing_status(row: &Conversation) -> Status {
    // A peer's row does not say whether it has a bridge.
    let is_of_peer = row.control.reason.as_deref() == Some(Refusal::other_environment().reason);
    let lacks_bridge = row.control.via != Via::Bridge && !is_of_peer;
    if lacks_bridge && row.status == Status::Idle { Status::Unknown } else { row.status }
}

fn ends_turn(entry: &Entry) -> bool {
    entry.kind == EntryKind::Notice && matches!(entry.outcome, Some(Outcome::Failed | Outcome::Interrupted))
}
