//! Removes rows that are too old, and the oldest rows when there are too many.

use std::time::Duration;

use super::{
    changes::{RowChange, RowChanges},
    clock::ClockReading,
    row::LocalRow,
    state::IndexState,
    watched_session::WatchedSession,
};
use crate::model::{Availability, Conversation};

const MAX_AGE: Duration = Duration::from_secs(30 * 24 * 3600);
pub const MAX_KEPT: usize = 5000;
/// If the wall clock advances this much more than the steady clock, the wall clock may be wrong.
const CLOCK_JUMP_THRESHOLD: Duration = Duration::from_secs(3600);

pub fn expire(state: &mut IndexState, now: ClockReading, changes: &mut RowChanges) {
    if let Some(last) = state.last_reconciled.replace(now)
        && now.wall.since(last.wall) > now.steady - last.steady + CLOCK_JUMP_THRESHOLD
    {
        tracing::debug!("the clock has jumped; no row expires by age for an hour");
        state.no_expiry_until = now.steady + CLOCK_JUMP_THRESHOLD;
    }
    let is_old = |row: &Conversation| now.steady >= state.no_expiry_until && now.wall.since(row.observed_at) > MAX_AGE;
    let closed = || state.rows.values().filter(|row| may_expire(state, row)).map(|row| &row.conversation);
    let old = closed().filter(|row| is_old(row)).count();
    let excess = old.max(closed().count().saturating_sub(MAX_KEPT));
    if excess == 0 {
        return;
    }
    tracing::debug!(old, excess, "expiring rows");
    // Old rows go first, then ended rows, and last the open rows that are only out of contact.
    let mut candidates: Vec<_> = closed().map(|row| (!is_old(row), !row.is_ended(), row.observed_at, row.id)).collect();
    candidates.select_nth_unstable(excess - 1);
    for (.., id) in candidates.into_iter().take(excess) {
        state.rows.remove(&id);
        changes.list.push(RowChange::Removed { id, environment_id: state.environment.id.clone(), replaced_by: None });
    }
}

/// An open row does not expire before its herdr session has had the chance to confirm it.
fn may_expire(state: &IndexState, row: &LocalRow) -> bool {
    row.conversation.is_ended()
        || (row.conversation.availability != Availability::Live
            && state.sessions.get(&row.session).is_none_or(WatchedSession::has_reported))
}
