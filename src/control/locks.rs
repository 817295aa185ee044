//! The locks that order acts. Each exists only while someone holds it or waits for it.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, Weak},
};

use tokio::sync::{Mutex as AsyncMutex, OwnedMutexGuard};
use uuid::Uuid;

use crate::{model::Conversation, platform::locked};

/// One value for each name, which lives only while someone holds it.
#[derive(Default)]
pub struct WeakMap<T>(Mutex<HashMap<String, Weak<T>>>);

impl<T: Default> WeakMap<T> {
    pub fn get(&self, name: &str) -> Arc<T> {
        let mut values = locked(&self.0);
        values.retain(|_, value| value.strong_count() > 0);
        let value = values.get(name).and_then(Weak::upgrade).unwrap_or_default();
        values.insert(name.to_owned(), Arc::downgrade(&value));
        value
    }

    /// Removes the value and returns it if it still has holders. The next `get` makes a new one.
    pub fn take(&self, name: &str) -> Option<Arc<T>> {
        locked(&self.0).remove(name)?.upgrade()
    }
}

#[derive(Default)]
pub struct NamedLocks(WeakMap<AsyncMutex<()>>);

impl NamedLocks {
    /// Waiters get the lock in the order in which they asked.
    pub async fn lock(&self, name: &str) -> OwnedMutexGuard<()> {
        self.0.get(name).lock_owned().await
    }

    fn try_lock(&self, name: &str) -> Option<OwnedMutexGuard<()>> {
        self.0.get(name).try_lock_owned().ok()
    }
}

/// Each kind of act has its own lock, so that none waits behind another kind. Prompts have [`PromptLocks`].
#[derive(Clone, Copy, Debug)]
pub enum ActKind {
    Queue,
    Respond,
    Interrupt,
    Kill,
}

/// One lock for each conversation and kind of act, so that the second of two such acts sees the effect of the first.
#[derive(Default)]
pub struct ActLocks(NamedLocks);

impl ActLocks {
    pub async fn lock(&self, kind: ActKind, row: &Conversation) -> OwnedMutexGuard<()> {
        self.0.lock(&format!("{kind:?} {}", row.id)).await
    }
}

/// Locks both a conversation and its terminal, so that prompts to either are sent one at a time.
///
/// One lock is not enough: herdr restores a conversation in a new terminal, and a terminal's row may get a new id.
#[derive(Default)]
pub struct PromptLocks {
    conversations: NamedLocks,
    terminals: NamedLocks,
}

pub type PromptGuard = [OwnedMutexGuard<()>; 2];

impl PromptLocks {
    pub async fn lock(&self, row: &Conversation) -> PromptGuard {
        [self.conversations.lock(&row.id.to_string()).await, self.terminals.lock(&terminal_key(row)).await]
    }

    /// `row` is the row of conversation `id`, or `None` if it is no longer listed.
    pub fn try_lock(&self, id: Uuid, row: Option<&Conversation>) -> Option<PromptGuard> {
        let (id, terminal) = if let Some(row) = row { (row.id, terminal_key(row)) } else { (id, id.to_string()) };
        Some([self.conversations.try_lock(&id.to_string())?, self.terminals.try_lock(&terminal)?])
    }
}

fn terminal_key(row: &Conversation) -> String {
    row.locations.first().map_or_else(|| row.id.to_string(), |location| location.terminal_id.to_string())
}
