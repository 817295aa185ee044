//! What one reconciliation has changed.

use std::sync::Arc;

use uuid::Uuid;

use crate::model::{Conversation, EnvironmentId};

#[derive(Debug)]
pub enum RowChange {
    Row(Arc<Conversation>),
    Removed { id: Uuid, environment_id: EnvironmentId, replaced_by: Option<Uuid> },
}

#[derive(Debug, Default)]
pub struct RowChanges {
    pub list: Vec<RowChange>,
    /// An id or path was given out, and must be on disk before anyone sees it.
    pub has_new_identity: bool,
    /// One of our own conversations has ended. This is saved soon, because no later read could show it again.
    pub has_ending: bool,
    /// Peers may have been added, removed, shared or hidden, which only a new snapshot can tell a subscriber.
    pub has_new_peer_settings: bool,
}
