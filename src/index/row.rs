//! One of our own conversations, with what the index remembers of it.

use std::{sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::model::{Conversation, ConversationKey, EnvironmentId, Time};

/// This must never change, because every stored id is derived from it.
const ID_NAMESPACE: Uuid = uuid::uuid!("6f1c2d0e-5b7a-4c39-9d84-3e0a71b5c2f6");

#[derive(Clone, Debug, Default)]
pub struct LocalRow {
    pub conversation: Arc<Conversation>,
    /// The herdr session in which it was last seen.
    pub session: String,
    /// The agent's processes. They are cleared once they are known to be gone.
    pub pids: Vec<u32>,
    /// When the agent's own files last tied the conversation to a pane, on the steady clock.
    pub held_at: Option<Duration>,
    pub status_since: Option<StatusSince>,
    /// When the agent last went on working after a dialog of its own.
    pub unblocked_at: Option<Time>,
    /// False for a restored row until a read of herdr has found it.
    pub is_seen_since_start: bool,
    /// The id of the managed agent that this conversation belongs to.
    pub managed_id: Option<Uuid>,
}

/// When `last_known_status` began, and the transcript's revision when that status was last observed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StatusSince {
    pub at: Time,
    pub revision: String,
}

impl LocalRow {
    pub fn key(&self) -> Option<ConversationKey> {
        self.conversation.key()
    }
}

pub fn conversation_id(environment_id: &EnvironmentId, key: &ConversationKey) -> Uuid {
    let name = [environment_id.as_str(), &key.provider, &key.native_id].join("\0");
    Uuid::new_v5(&ID_NAMESPACE, name.as_bytes())
}
