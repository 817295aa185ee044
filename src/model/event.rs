use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{Availability, Conversation, EnvironmentId, EnvironmentState, Listing, Time};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event {
    /// The whole listing. It comes first, and again whenever the subscriber has fallen behind.
    Snapshot {
        #[serde(flatten)]
        listing: Listing,
        at: Time,
    },
    /// A row is new or has changed.
    Conversation { seq: u64, conversation: Arc<Conversation> },
    /// A row has expired, or was provisional and is now `replaced_by` another.
    Removed { seq: u64, conversation_id: Uuid, environment_id: EnvironmentId, replaced_by: Option<Uuid> },
    /// An environment or one of its herdr sessions has changed.
    Environment { seq: u64, environment: EnvironmentState },
    /// Sent every 4 s with the newest observation times.
    Heartbeat { seq: u64, at: Time, observed_at: Option<Time>, environments: Vec<EnvironmentState> },
    /// From a newer version; never sent by this one.
    #[serde(other)]
    #[schemars(skip)]
    Unknown,
}

impl Listing {
    /// Keeps a subscriber's copy up to date.
    pub fn apply(&mut self, event: Event) {
        match event {
            Event::Snapshot { listing, .. } => *self = listing,
            Event::Conversation { seq, conversation } => {
                self.seq = seq;
                match self.conversations.iter_mut().find(|row| row.id == conversation.id) {
                    Some(row) => *row = conversation,
                    None => self.conversations.push(conversation),
                }
            }
            Event::Removed { seq, conversation_id, .. } => {
                self.seq = seq;
                self.conversations.retain(|row| row.id != conversation_id);
            }
            Event::Environment { seq, environment } => {
                self.seq = seq;
                match self.environments.iter_mut().find(|known| known.peer == environment.peer) {
                    Some(known) => *known = environment,
                    None => self.environments.push(environment),
                }
            }
            Event::Heartbeat { environments, .. } => {
                let is_live = |row: &Conversation| row.availability == Availability::Live && !row.is_ended();
                for row in self.conversations.iter_mut().filter(|row| is_live(row)) {
                    let state = environments.iter().find(|state| state.environment.id == row.environment_id);
                    if let Some(seen) = state.and_then(|state| state.observed_at)
                        && seen > row.observed_at
                    {
                        Arc::make_mut(row).observed_at = seen;
                    }
                }
                self.environments = environments;
            }
            Event::Unknown => {}
        }
    }

    /// Marks every row and environment as stale or offline, for when the sidecar itself does not answer.
    pub fn lose_contact(&mut self, availability: Availability, now: Time) {
        for row in &mut self.conversations {
            let worse = availability.max(row.availability);
            Arc::make_mut(row).lose_contact(worse, now);
        }
        for state in &mut self.environments {
            state.availability = availability.max(state.availability);
            for session in &mut state.herdr_sessions {
                session.availability = availability.max(session.availability);
            }
        }
    }
}
