//! How often a file is written again. A large one that keeps changing would otherwise cost the disk gigabytes an hour.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    time::Duration,
};

use tokio::time::Instant;

use crate::model::{Conversation, Listing, Status, text::json_line};

/// Writes are not spaced until they have used this much of their allowance in advance.
const CREDIT: Duration = Duration::from_secs(5);
/// The disk takes whole blocks.
const BLOCK_BYTES: usize = 4096;

/// One file's allowance. What is [`pressing`] is written whatever that says.
#[derive(Default)]
pub struct Pace {
    /// When the writes so far will have been earned.
    paid_at: Option<Instant>,
}

impl Pace {
    pub fn is_due(&self) -> bool {
        self.paid_at.is_none_or(|at| at <= Instant::now() + CREDIT)
    }

    pub fn charge(&mut self, bytes: usize, bytes_per_minute: usize) {
        let now = Instant::now();
        let cost =
            Duration::from_secs(60).mul_f64(bytes.next_multiple_of(BLOCK_BYTES) as f64 / bytes_per_minute as f64);
        self.paid_at = Some(self.paid_at.unwrap_or(now).clamp(now, now + CREDIT) + cost);
    }
}

/// A mark of what cannot wait in a row: that it is there, needs someone, has ended, or cannot be seen.
pub fn pressing(row: &Conversation) -> u64 {
    let mut hasher = DefaultHasher::new();
    (row.id, row.availability as u8).hash(&mut hasher);
    match row.status {
        Status::Working | Status::Idle => {}
        Status::Unknown => row.status.hash(&mut hasher),
        Status::Blocked => json_line(&(&row.waiting_for, &row.requests)).hash(&mut hasher),
        Status::Ended => (row.status_changed_at, &row.transcript_revision, row.owner.kind as u8).hash(&mut hasher),
    }
    hasher.finish()
}

/// The same for all rows, in whatever order, and for what cannot be seen.
pub fn pressing_in(listing: &Listing) -> u64 {
    let mut hasher = DefaultHasher::new();
    for state in &listing.environments {
        json_line(&state.timeless()).hash(&mut hasher);
    }
    listing.conversations.iter().map(|row| pressing(row)).fold(hasher.finish(), u64::wrapping_add)
}
