//! Other environments' rows. They are kept as their own sidecar gave them, and never mixed with ours.

use std::{collections::HashMap, sync::Arc};

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{
    changes::{RowChange, RowChanges},
    usage,
};
use crate::{
    model::{Availability, Control, Conversation, EnvironmentState, Listing, Problem, Refusal, Time, Via},
    observation::PeerReport,
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PeerRows {
    pub state: EnvironmentState,
    pub rows: Vec<Arc<Conversation>>,
}

impl PeerRows {
    pub fn new(name: String) -> Self {
        let mut state = EnvironmentState { peer: Some(name.clone()), ..EnvironmentState::default() };
        state.environment.label = name;
        Self { state, rows: Vec::new() }
    }

    pub fn lose_contact(&mut self, availability: Availability, now: Time) {
        let conversations = std::mem::take(&mut self.rows);
        let mut listing = Listing { conversations, environments: vec![self.state.clone()], seq: 0 };
        listing.lose_contact(availability, now);
        self.rows = listing.conversations;
        self.state = listing.environments.pop().unwrap_or_default();
    }

    pub fn apply(&mut self, report: PeerReport, is_local: impl Fn(&Uuid) -> bool, now: Time, changes: &mut RowChanges) {
        let before = self.rows.clone();
        match report {
            PeerReport::Seen { mut listing, is_whole } => {
                let Some(state) = listing.environments.pop() else { return };
                changes.has_new_identity |= state.environment.id != self.state.environment.id;
                listing.conversations.retain(|row| row.environment_id == state.environment.id && !is_local(&row.id));
                self.state = EnvironmentState { peer: self.state.peer.take(), ..state };
                self.rows = listing.conversations.into_iter().map(read_only).collect();
                self.record_changes(before, is_whole, now, changes);
            }
            PeerReport::Lost(availability, problem) => {
                self.fail(availability, problem, now);
                self.record_changes(before, true, now, changes);
            }
        }
    }

    /// A peer that is in contact does this itself.
    pub fn drop_reset_limits(&mut self, now: Time, changes: &mut RowChanges) {
        for row in &mut self.rows {
            if row.availability != Availability::Live && usage::has_reset_limit(row, now) {
                usage::apply(Arc::make_mut(row), None, None, now);
                changes.list.push(RowChange::Row(row.clone()));
            }
        }
    }

    fn fail(&mut self, availability: Availability, problem: Problem, now: Time) {
        let has_live_part = self.state.availability < availability;
        // Repeated failures of the same kind must not rewrite thousands of rows each time.
        if has_live_part || self.rows.iter().any(|row| row.availability < availability) {
            self.lose_contact(availability, now);
        }
        self.state.problem = Some(problem);
    }

    /// Records how the rows differ from `before`. Unless the list is whole, a missing row may yet arrive, and is kept.
    fn record_changes(&mut self, before: Vec<Arc<Conversation>>, is_whole: bool, now: Time, changes: &mut RowChanges) {
        let mut before: HashMap<Uuid, Arc<Conversation>> = before.into_iter().map(|row| (row.id, row)).collect();
        let has_changed = |row: &&Arc<Conversation>| {
            before.remove(&row.id).is_none_or(|old| !Arc::ptr_eq(&old, row) && old.differs_from(row))
        };
        let mut changed: Vec<_> = self.rows.iter().filter(has_changed).cloned().collect();
        for (id, mut row) in before {
            // An ended row never gets a new id, so nothing can have replaced it.
            let is_successor = |successor: &&Arc<Conversation>| successor.aliases.contains(&id.to_string());
            let replaced_by =
                if row.is_ended() { None } else { changed.iter().find(is_successor).map(|successor| successor.id) };
            if is_whole || replaced_by.is_some() {
                changes.list.push(RowChange::Removed { id, environment_id: row.environment_id.clone(), replaced_by });
                continue;
            }
            if !row.is_ended() && row.availability == Availability::Live {
                Arc::make_mut(&mut row).lose_contact(Availability::Stale, now);
                changed.push(row.clone());
            }
            self.rows.push(row);
        }
        changes.list.extend(changed.into_iter().map(RowChange::Row));
    }
}

/// Makes `peers` match the configured `names`. The rows of a peer that is no longer configured go with it.
pub fn set_peers(peers: &mut Vec<PeerRows>, names: Vec<String>, changes: &mut RowChanges) {
    let mut before = std::mem::take(peers);
    for name in names {
        let kept = before.iter().position(|peer| peer.state.name() == name).map(|index| before.remove(index));
        peers.push(kept.unwrap_or_else(|| PeerRows::new(name)));
    }
    // A removed peer's name is free for another environment, which a crash must not undo.
    changes.has_new_identity |= !before.is_empty();
    changes.has_new_peer_settings = true;
}

/// Removes a peer row's actions, because we cannot act on another environment.
fn read_only(mut row: Arc<Conversation>) -> Arc<Conversation> {
    if row.control.via != Via::None {
        let row = Arc::make_mut(&mut row);
        row.control = Control::none(Refusal::other_environment());
        for request in &mut row.requests {
            request.answerable = false;
        }
    }
    row
}
