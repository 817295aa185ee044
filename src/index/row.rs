//! One of our own conversations, with what the index remembers of it.

use std::{sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::model::{Conversation, EnvironmentId, Key, Time};

/// Fixed for good: every stored id derives from it.
const ID_NAMESPACE: Uuid = uuid::uuid!("6f1c2d0e-5b7a-4c39-9d84-3e0a71b5c2f6");

#[derive(Clone, Debug, Default)]
pub struct Row {
    pub conversation: Arc<Conversation>,
    /// The herdr session in which it was last seen.
    pub session: String,
    /// The processes of the agent's run. Cleared once they are known to be gone.
    pub pids: Vec<u32>,
    /// When the agent's own files last tied it to a pane, on the steady clock.
    pub held_at: Option<Duration>,
    pub known_since: Option<KnownSince>,
    /// False until a read of this run has found it.
    pub confirmed: bool,
    /// The managed agent whose conversation it is.
    pub ward: Option<Uuid>,
}

/// When `last_known_status` began, and the transcript's revision while it was last seen to hold.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct KnownSince {
    pub at: Time,
    pub revision: String,
}

impl Row {
    pub fn key(&self) -> Option<Key> {
        self.conversation.key()
    }
}

pub fn id_of(environment_id: &EnvironmentId, key: &Key) -> Uuid {
    let name = [environment_id.as_str(), &key.provider, &key.native_id].join("\0");
    Uuid::new_v5(&ID_NAMESPACE, name.as_bytes())
}
