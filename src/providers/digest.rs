//! A running summary of a conversation, kept up to date by reading only what was appended.

use std::{collections::BTreeMap, io, rc::Rc};

use super::{
    log::{Lines, Log, Span},
    record::{Line, Record, lossy},
};
use crate::model::{Status, Time, WaitKind, WaitingFor, text::one_line};

/// The start of a log names the directory and the first prompt.
const HEAD_BYTES: u64 = 64 << 10;
/// The end holds the current turn.
const TAIL_BYTES: u64 = 512 << 10;
/// Past this much new text, only the end is read.
const MAX_CATCH_UP_BYTES: u64 = 4 << 20;
/// Of open calls or background tasks; a log that never closes them must not grow us.
const MAX_OPEN: usize = 256;
const MAX_SUBJECT_CHARS: usize = 500;

#[derive(Default)]
pub struct Digest {
    pub title: Option<String>,
    /// A title that the person chose, which a generated one does not replace.
    pub chosen_title: Option<String>,
    pub first_prompt: Option<String>,
    pub cwd: Option<String>,
    pub git_branch: Option<String>,
    pub model: Option<String>,
    pub turn: Turn,
    /// Part of the log was not read, so background work may have started unseen.
    pub has_skipped: bool,
    /// The last line read, and its fingerprint.
    read_to: Option<(Span, String)>,
}

/// What the agent is in the middle of.
#[derive(Default)]
pub struct Turn {
    pub status: Option<Status>,
    pub in_model_call: bool,
    /// The last answer asked for tools, so another model call will follow.
    pub continues: bool,
    /// Tool calls without a result, oldest first.
    pub calls: Vec<Call>,
    /// When each unfinished shell or subagent started.
    pub background: BTreeMap<String, Time>,
}

pub struct Call {
    pub id: String,
    /// The approval request that is open for it.
    pub request: Option<String>,
    /// What the person would be asked, if this call is waiting.
    pub asks: WaitingFor,
}

impl Turn {
    /// The open call with this id, added if it is new.
    pub fn call(&mut self, id: &str) -> &mut Call {
        let at = self.calls.iter().position(|call| call.id == id).unwrap_or_else(|| {
            self.calls.drain(..self.calls.len().saturating_sub(MAX_OPEN));
            let asks = WaitingFor { kind: WaitKind::Approval, tool: None, command: None, question: None };
            self.calls.push(Call { id: id.to_owned(), request: None, asks });
            self.calls.len() - 1
        });
        &mut self.calls[at]
    }

    /// Like [`Self::call`], and makes it the newest.
    pub fn requeue(&mut self, id: &str) -> &mut Call {
        self.calls.sort_by_key(|call| call.id == id);
        self.call(id)
    }

    pub fn finish_call(&mut self, id: &str) {
        self.calls.retain(|call| call.id != id);
    }

    pub fn start_background(&mut self, id: String, at: Option<Time>) {
        if self.background.len() < MAX_OPEN {
            self.background.insert(id, at.unwrap_or_else(Time::now));
        }
    }

    pub fn newest_background(&self) -> Option<Time> {
        self.background.values().max().copied()
    }
}

impl Call {
    pub fn describe(&mut self, kind: WaitKind, tool: Option<String>, subject: Option<String>) {
        let subject = subject.map(|text| one_line(&text, MAX_SUBJECT_CHARS));
        let (command, question) = if kind == WaitKind::Question { (None, subject) } else { (subject, None) };
        self.asks = WaitingFor { kind, tool: tool.map(|tool| one_line(&tool, MAX_SUBJECT_CHARS)), command, question };
    }
}

/// Replaces a known value only with another.
pub fn update(slot: &mut Option<String>, value: Option<String>) {
    if value.is_some() {
        *slot = value;
    }
}

impl Digest {
    pub fn note_prompt(&mut self, text: &str) {
        if self.first_prompt.is_none() && !self.has_skipped && !text.trim().is_empty() {
            self.first_prompt = Some(one_line(text, MAX_SUBJECT_CHARS));
        }
    }

    /// Feeds `absorb` the records that it has not seen. Starts afresh if the log was rewritten.
    pub fn catch_up(&mut self, log: Log, absorb: fn(&mut Self, &Record)) -> io::Result<()> {
        let mut lines = Lines::new(Rc::new(log));
        let (len, mut at) = (lines.len(), 0);
        match self.read_to.take() {
            Some((span, seal)) if lines.seal(span.start)?.as_ref() == Some(&seal) => at = span.next(),
            _ => *self = Self::default(),
        }
        let is_far_behind = len.saturating_sub(at) > if at == 0 { HEAD_BYTES + TAIL_BYTES } else { MAX_CATCH_UP_BYTES };
        let mut last = None;
        while let Some(mut span) = lines.line_at(at)? {
            if is_far_behind && at >= HEAD_BYTES && span.next() < len - TAIL_BYTES {
                (self.turn, self.has_skipped) = (Turn::default(), true);
                span = lines.line_around(len - TAIL_BYTES)?.unwrap_or(span);
            }
            let text = lines.bytes(span)?;
            let text = lossy(&text);
            let line = Line::parse(&text, span.terminated);
            if line.unfinished {
                break;
            }
            line.records.iter().for_each(|record| absorb(self, record));
            (last, at) = (Some(span), span.next());
        }
        let last = if last.is_some() { last } else { lines.line_before(at.min(len))? };
        if let Some(span) = last {
            self.read_to = lines.seal(span.start)?.map(|seal| (span, seal));
        }
        Ok(())
    }
}
