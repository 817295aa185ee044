//! Walking a session's messages, with cursors that notice a row which has changed.

use std::io;

use super::{
    message::{MessageBound, MessageKey},
    session::DatabaseSession,
};
use crate::{
    model::text::json_line,
    transcript::history::{CursorValidity, History, HistoryStep, StepPosition, short_hash},
};

/// A prompt can be queued behind an answer that is still changing, so a cursor watches this many messages.
const WATCHED_MESSAGES: usize = 4;

pub struct SessionHistory {
    session: DatabaseSession,
    /// `None` once the walk has passed the oldest message.
    next: Option<MessageBound>,
    bytes_read: u64,
}

/// A hash of those entries of one message that a client has seen.
struct MessageHash {
    position: StepPosition,
    hash: String,
}

fn message_key(position: &StepPosition) -> MessageKey {
    (position.at.cast_signed(), position.key.clone())
}

impl SessionHistory {
    pub fn new(session: DatabaseSession) -> Self {
        Self { next: Some(session.newest_bound()), session, bytes_read: 0 }
    }

    fn step(&mut self, bound: &MessageBound) -> io::Result<Option<HistoryStep>> {
        let Some(message) = self.session.message(bound)? else { return Ok(None) };
        self.bytes_read += message.bytes_read;
        let (sort_value, key) = message.key;
        let position = StepPosition { at: sort_value.cast_unsigned(), key, state: String::new() };
        Ok(Some(HistoryStep { position, entries: message.sink.entries, damaged: message.damaged, broken_link: false }))
    }

    /// The hashes of the last few messages up to a cursor, newest first.
    fn recent_hashes(&mut self, position: &StepPosition, index: usize) -> io::Result<Vec<MessageHash>> {
        let mut seen = Vec::new();
        let mut bound = MessageBound::inclusive(message_key(position));
        while seen.len() < WATCHED_MESSAGES
            && let Some(mut step) = self.step(&bound)?
        {
            if seen.is_empty() {
                step.entries.truncate(index);
            }
            bound = MessageBound::exclusive(message_key(&step.position));
            seen.push(MessageHash { hash: short_hash(json_line(&step.entries).as_bytes()), position: step.position });
        }
        Ok(seen)
    }

    fn is_undone(&self, position: &StepPosition) -> bool {
        let newest = self.session.newest_bound();
        if newest.is_included { message_key(position) > newest.key } else { message_key(position) >= newest.key }
    }
}

impl History for SessionHistory {
    fn seek(&mut self, position: Option<&StepPosition>) -> io::Result<()> {
        self.next = Some(
            position
                .map_or_else(|| self.session.newest_bound(), |position| MessageBound::inclusive(message_key(position))),
        );
        Ok(())
    }

    fn previous(&mut self) -> io::Result<Option<HistoryStep>> {
        let Some(bound) = self.next.take() else { return Ok(None) };
        let step = self.step(&bound)?;
        self.next = step.as_ref().map(|step| MessageBound::exclusive(message_key(&step.position)));
        Ok(step)
    }

    fn checksum(&mut self, position: &StepPosition, index: usize) -> io::Result<String> {
        let hashes: Vec<String> = self.recent_hashes(position, index)?.into_iter().map(|seen| seen.hash).collect();
        Ok(hashes.join("."))
    }

    fn validate(&mut self, position: &StepPosition, index: usize, checksum: &str) -> io::Result<CursorValidity> {
        let seen = self.recent_hashes(position, index)?;
        if self.is_undone(position)
            || seen.first().is_none_or(|newest| newest.position.sort_key() != position.sort_key())
        {
            return Ok(CursorValidity::Expired);
        }
        let changed = seen.into_iter().zip(checksum.split('.')).filter(|(now, then)| now.hash != *then);
        Ok(changed.last().map_or(CursorValidity::Valid, |(oldest, _)| CursorValidity::Revised(oldest.position)))
    }

    fn bytes_read(&self) -> u64 {
        self.bytes_read
    }
}
