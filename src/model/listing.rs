//! Every row that a caller may see.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{Conversation, EnvironmentState};

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Listing {
    /// The conversations that need the user come first.
    pub conversations: Vec<Arc<Conversation>>,
    /// The sidecar's own environment comes first.
    pub environments: Vec<EnvironmentState>,
    /// The number of the last event that this listing includes.
    pub seq: u64,
}

impl Listing {
    pub fn environment_of(&self, conversation: &Conversation) -> Option<&EnvironmentState> {
        self.environments.iter().find(|state| state.environment.id == conversation.environment_id)
    }

    pub fn get(&self, id: Uuid) -> Option<&Arc<Conversation>> {
        let rows = || self.conversations.iter();
        rows().find(|row| row.id == id).or_else(|| rows().find(|row| row.aliases.contains(&id.to_string())))
    }

    pub fn sort(&mut self) {
        // Open rows keep their places, so that a list does not jump under the reader's finger.
        let recency = |row: &Conversation| row.is_ended().then_some(std::cmp::Reverse(row.status_changed_at));
        self.conversations.sort_by(|a, b| {
            (a.urgency_rank(), recency(a), &a.path, a.id).cmp(&(b.urgency_rank(), recency(b), &b.path, b.id))
        });
    }
}
