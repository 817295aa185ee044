//! Chooses a row's usage from what its bridge and its transcript say.

use crate::{
    model::{Conversation, Time, Usage},
    observation::FileFacts,
};

/// A row keeps its figures while no source can be asked, as when it has ended.
pub fn apply(row: &mut Conversation, reported: Option<&Usage>, facts: Option<&FileFacts>, now: Time) {
    let was_read = |facts: &&FileFacts| facts.no_transcript.is_none() && facts.revision.is_some();
    let recorded = facts.filter(was_read).map(|facts| &facts.usage);
    let earlier = row.usage.take();
    // A bridge that has no context knows that the transcript's is outdated, so only the limits are filled in.
    let (preferred, fallback) = match (reported, recorded) {
        (Some(reported), _) => (Some(reported), recorded),
        (None, Some(recorded)) => (Some(recorded), earlier.as_ref()),
        (None, None) => (earlier.as_ref(), None),
    };
    let Some(mut usage) = preferred.cloned() else { return };
    if let Some(fallback) = fallback.filter(|_| usage.limits.is_empty()) {
        // Nothing would ever drop a limit that has no reset time.
        usage.limits.extend(fallback.limits.iter().filter(|limit| limit.resets_at.is_some()).cloned());
    }
    row.usage = usage.current(now);
}

pub fn has_reset_limit(row: &Conversation, now: Time) -> bool {
    let mut limits = row.usage.iter().flat_map(|usage| &usage.limits);
    limits.any(|limit| limit.resets_at.is_some_and(|reset| reset <= now))
}
