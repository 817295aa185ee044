//! Limiting how often a file is rewritten. A large file that keeps changing would cost the disk gigabytes an hour.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    time::Duration,
};

use tokio::time::Instant;

use crate::model::{Conversation, Listing, Status, text::json_line};

/// Writes are not delayed until they have used this much of their budget in advance.
const BURST_CREDIT: Duration = Duration::from_secs(5);
/// The disk writes whole blocks.
const BLOCK_BYTES: usize = 4096;

/// One file's budget. A change of the [`urgent_hash`] is written regardless of it.
#[derive(Default)]
pub struct WriteBudget {
    /// When the budget will have paid for the writes so far.
    repaid_at: Option<Instant>,
}

impl WriteBudget {
    pub fn allows_write(&self) -> bool {
        self.repaid_at.is_none_or(|at| at <= Instant::now() + BURST_CREDIT)
    }

    pub fn charge(&mut self, bytes: usize, bytes_per_minute: usize) {
        let now = Instant::now();
        let cost =
            Duration::from_secs(60).mul_f64(bytes.next_multiple_of(BLOCK_BYTES) as f64 / bytes_per_minute as f64);
        self.repaid_at = Some(self.repaid_at.unwrap_or(now).clamp(now, now + BURST_CREDIT) + cost);
    }
}

/// A hash of the facts that must be published at once: that the row exists, needs a person, has ended, or cannot be seen.
pub fn urgent_hash(row: &Conversation) -> u64 {
    let mut hasher = DefaultHasher::new();
    (row.id, row.availability as u8).hash(&mut hasher);
    match row.status {
        // A dialog's words may have a clock in them, which must not make every second urgent.
        _ if row.screen_dialog().is_some() => {
            row.requests.iter().map(|request| &request.id).collect::<Vec<_>>().hash(&mut hasher);
        }
        Status::Working | Status::Idle if row.requests.is_empty() => {}
        Status::Unknown => row.status.hash(&mut hasher),
        Status::Working | Status::Idle | Status::Blocked => {
            json_line(&(&row.waiting_for, &row.requests)).hash(&mut hasher)
        }
        Status::Ended => (row.status_changed_at, &row.transcript_revision, row.owner.kind as u8).hash(&mut hasher),
    }
    hasher.finish()
}

/// Combines the [`urgent_hash`] of all rows, regardless of their order, with the state of each environment.
pub fn listing_urgent_hash(listing: &Listing) -> u64 {
    let mut hasher = DefaultHasher::new();
    for state in &listing.environments {
        json_line(&state.without_timestamps()).hash(&mut hasher);
    }
    listing.conversations.iter().map(|row| urgent_hash(row)).fold(hasher.finish(), u64::wrapping_add)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Request, RequestKind};

    #[test]
    fn a_new_dialog_is_urgent_and_a_clock_in_its_words_is_not() {
        let hash = |id: &str, text: &str| {
            let dialog =
                Request { id: id.into(), kind: RequestKind::Dialog, text: text.to_owned(), ..Request::default() };
            urgent_hash(&Conversation { status: Status::Blocked, requests: vec![dialog], ..Conversation::default() })
        };
        assert_eq!(hash("a", "Retry in 9 s"), hash("a", "Retry in 8 s"));
        assert_ne!(hash("a", "Retry in 9 s"), hash("b", "Retry in 9 s"));
    }
}
