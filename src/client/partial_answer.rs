//! Deciding whether an answer that is being written is shown, or has been replaced by its finished entry.
//!
//! A live answer and its entry share no id, so they are matched by their text. This touches no clock and no socket.

use std::time::{Duration, Instant};

use crate::model::{Entry, EntryKind, LiveEvent};

/// How long an answer that has ended waits for an entry that may never come.
pub const ENTRY_TIMEOUT: Duration = Duration::from_secs(3);
/// The entry of a live answer is always among the newest.
const MAX_REMEMBERED_ANSWERS: usize = 16;

pub struct PartialAnswer {
    pub id: String,
    pub text: String,
    pub lacks_beginning: bool,
    pub started_at: Instant,
    pub ended_at: Option<Instant>,
    /// It was not interrupted, and the transcript has nothing of its response yet.
    /// An agent may record a response only once its tool call has been allowed.
    awaits_entry: bool,
    /// The texts of entries that may be this answer's own, even if a prompt has come since.
    candidates: Vec<String>,
}

#[derive(Default)]
pub struct PartialAnswerTracker {
    newest: Option<PartialAnswer>,
    /// The texts of the answer entries after the newest prompt.
    turn_answers: Vec<String>,
}

impl PartialAnswerTracker {
    pub fn apply(&mut self, event: &LiveEvent, now: Instant) {
        let open = self.newest.as_mut().filter(|answer| answer.ended_at.is_none());
        match (event, open) {
            (LiveEvent::Start { id, text, lacks_beginning }, _) => {
                let same = self.newest.take().filter(|answer| answer.id == *id);
                self.newest = Some(PartialAnswer {
                    id: id.clone(),
                    text: text.clone(),
                    lacks_beginning: *lacks_beginning,
                    started_at: now,
                    ended_at: None,
                    awaits_entry: true,
                    candidates: same.map(|answer| answer.candidates).unwrap_or_default(),
                });
            }
            (LiveEvent::Delta { text }, Some(answer)) => answer.text += text,
            (LiveEvent::End { interrupted }, Some(answer)) => {
                answer.ended_at = Some(now);
                answer.awaits_entry &= !interrupted;
                for text in &self.turn_answers {
                    remember(&mut answer.candidates, text);
                }
            }
            _ => {}
        }
    }

    /// Takes the entries that existed when following began.
    pub fn add_history(&mut self, entries: &[Entry]) {
        for entry in entries {
            if entry.is_prompt() {
                self.turn_answers.clear();
            } else if entry.is_answer() {
                remember(&mut self.turn_answers, &entry.text);
            }
        }
    }

    /// Takes an entry that is new, or has changed in place.
    pub fn add_entry(&mut self, entry: &Entry) {
        self.add_history(std::slice::from_ref(entry));
        let Some(answer) = &mut self.newest else { return };
        if entry.is_answer() {
            remember(&mut answer.candidates, &entry.text);
        }
        if entry.is_answer() || matches!(entry.kind, EntryKind::ToolCall | EntryKind::Notice) {
            answer.awaits_entry = false;
        }
    }

    /// The answer to show below the transcript.
    pub fn shown(&self, now: Instant) -> Option<&PartialAnswer> {
        let answer = self.newest.as_ref()?;
        let text = answer.text.trim();
        let is_replaced = self.turn_answers.iter().chain(&answer.candidates).any(|entry| entry.contains(text));
        let has_expired = self.expires_at().is_some_and(|at| at <= now);
        (!text.is_empty() && !is_replaced && !has_expired).then_some(answer)
    }

    /// When the newest answer stops being shown even without an entry.
    pub fn expires_at(&self) -> Option<Instant> {
        Some(self.newest.as_ref().filter(|answer| !answer.awaits_entry)?.ended_at? + ENTRY_TIMEOUT)
    }

    /// The newest answer, whether or not it is shown.
    pub(super) fn newest(&self) -> Option<&PartialAnswer> {
        self.newest.as_ref()
    }
}

fn remember(texts: &mut Vec<String>, text: &str) {
    if texts.len() == MAX_REMEMBERED_ANSWERS {
        texts.remove(0);
    }
    texts.push(text.to_owned());
}
