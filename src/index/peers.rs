//! Other environments' rows. They are kept as their own sidecar gave them, and never mixed with ours.

use std::{collections::HashMap, sync::Arc};

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::reconcile::{Change, Changes};
use crate::model::{Conversation, EnvironmentState, Listing, PeerReport, Time};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Peer {
    pub state: EnvironmentState,
    pub rows: Vec<Arc<Conversation>>,
}

impl Peer {
    pub fn unheard(name: String) -> Self {
        let mut state = EnvironmentState { peer: Some(name.clone()), ..EnvironmentState::default() };
        state.environment.label = name;
        Self { state, rows: Vec::new() }
    }

    pub fn listing(&self) -> Listing {
        Listing { conversations: self.rows.clone(), environments: vec![self.state.clone()], seq: 0 }
    }

    pub fn apply(&mut self, report: PeerReport, is_local: impl Fn(&Uuid) -> bool, now: Time, changes: &mut Changes) {
        let (mut listing, problem) = match report {
            PeerReport::Seen(listing) => (listing, None),
            PeerReport::Lost(availability, problem)
                if self.state.availability >= availability && self.state.problem.is_some() =>
            {
                return self.state.problem = Some(problem);
            }
            PeerReport::Lost(availability, problem) => {
                let mut listing = self.listing();
                listing.lose_contact(availability, now);
                (listing, Some(problem))
            }
        };
        let Some(state) = listing.environments.pop() else { return };
        changes.new_identity |= state.environment.id != self.state.environment.id;
        self.state = EnvironmentState { peer: self.state.peer.take(), problem, ..state };
        let environment_id = &self.state.environment.id;
        listing.conversations.retain(|row| row.environment_id == *environment_id && !is_local(&row.id));

        let mut before: HashMap<Uuid, Arc<Conversation>> = self.rows.drain(..).map(|row| (row.id, row)).collect();
        let is_news = |row: &&Arc<Conversation>| {
            before.remove(&row.id).is_none_or(|old| !Arc::ptr_eq(&old, row) && old.differs_from(row))
        };
        let news: Vec<_> = listing.conversations.iter().filter(is_news).cloned().collect();
        for id in before.into_keys() {
            let replaced_by = news.iter().find(|row| row.aliases.contains(&id.to_string())).map(|row| row.id);
            changes.list.push(Change::Removed { id, environment_id: environment_id.clone(), replaced_by });
        }
        changes.list.extend(news.into_iter().map(Change::Row));
        self.rows = listing.conversations;
    }
}
