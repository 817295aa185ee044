//! Walking a session's messages, with cursors that notice a row which has changed.

use std::io;

use super::{
    message::{Before, Order},
    session::Session,
};
use crate::{
    model::text::json_line,
    transcript::history::{History, Place, Step, Validity, short_hash},
};

/// A prompt can be queued behind an answer that is still changing, so a cursor watches this many messages.
const WATCHED_MESSAGES: usize = 4;

pub struct Messages {
    session: Session,
    /// `None` once the walk has passed the oldest message.
    next: Option<Before>,
    cost: u64,
}

/// A hash of those entries of one message that a client has seen.
struct Seen {
    place: Place,
    hash: String,
}

fn order_of(position: &Place) -> Order {
    (position.at.cast_signed(), position.key.clone())
}

impl Messages {
    pub fn new(session: Session) -> Self {
        Self { next: Some(session.newest()), session, cost: 0 }
    }

    fn step(&mut self, bound: &Before) -> io::Result<Option<Step>> {
        let Some(message) = self.session.message(bound)? else { return Ok(None) };
        self.cost += message.cost;
        let (sort_value, key) = message.order;
        let position = Place { at: sort_value.cast_unsigned(), key, state: String::new() };
        Ok(Some(Step { place: position, entries: message.sink.entries, damaged: message.damaged, broken_link: false }))
    }

    /// The hashes of the last few messages up to a cursor, newest first.
    fn seen(&mut self, position: &Place, index: usize) -> io::Result<Vec<Seen>> {
        let mut seen = Vec::new();
        let mut bound = Before::or_at(order_of(position));
        while seen.len() < WATCHED_MESSAGES
            && let Some(mut step) = self.step(&bound)?
        {
            if seen.is_empty() {
                step.entries.truncate(index);
            }
            bound = Before::message(order_of(&step.place));
            seen.push(Seen { hash: short_hash(json_line(&step.entries).as_bytes()), place: step.place });
        }
        Ok(seen)
    }

    fn is_undone(&self, position: &Place) -> bool {
        let newest = self.session.newest();
        if newest.is_included { order_of(position) > newest.order } else { order_of(position) >= newest.order }
    }
}

impl History for Messages {
    fn seek(&mut self, position: Option<&Place>) -> io::Result<()> {
        self.next = Some(position.map_or_else(|| self.session.newest(), |position| Before::or_at(order_of(position))));
        Ok(())
    }

    fn previous(&mut self) -> io::Result<Option<Step>> {
        let Some(bound) = self.next.take() else { return Ok(None) };
        let step = self.step(&bound)?;
        self.next = step.as_ref().map(|step| Before::message(order_of(&step.place)));
        Ok(step)
    }

    fn seal(&mut self, position: &Place, index: usize) -> io::Result<String> {
        let hashes: Vec<String> = self.seen(position, index)?.into_iter().map(|seen| seen.hash).collect();
        Ok(hashes.join("."))
    }

    fn check(&mut self, position: &Place, index: usize, checksum: &str) -> io::Result<Validity> {
        let seen = self.seen(position, index)?;
        if self.is_undone(position) || seen.first().is_none_or(|newest| newest.place.order() != position.order()) {
            return Ok(Validity::Expired);
        }
        let changed = seen.into_iter().zip(checksum.split('.')).filter(|(now, then)| now.hash != *then);
        Ok(changed.last().map_or(Validity::Valid, |(oldest, _)| Validity::Revised(oldest.place)))
    }

    fn cost(&self) -> u64 {
        self.cost
    }
}
