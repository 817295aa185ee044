//! Chooses a row's usage from what its bridge and its transcript say.

use crate::model::{Conversation, Time, Usage};

/// A row keeps its figures while no source has any, as when it has ended or is out of contact.
pub fn apply(row: &mut Conversation, reported: Option<&Usage>, now: Time) {
    row.usage = reported.cloned().or(row.usage.take()).and_then(|usage| usage.current(now));
}

pub fn has_reset_limit(row: &Conversation, now: Time) -> bool {
    let mut limits = row.usage.iter().flat_map(|usage| &usage.limits);
    limits.any(|limit| limit.resets_at.is_some_and(|reset| reset <= now))
}
