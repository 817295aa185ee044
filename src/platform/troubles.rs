use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use crate::model::Problem;

/// What is wrong with this machine's disk or watches now. Each trouble is logged once, not on every retry.
#[derive(Clone, Default)]
pub struct Troubles(Arc<Mutex<BTreeMap<&'static str, String>>>);

impl Troubles {
    /// `None` says that this kind of trouble is over.
    pub fn report(&self, kind: &'static str, message: Option<String>) {
        let mut troubles = locked(&self.0);
        match message {
            Some(message) if !troubles.contains_key(kind) => {
                tracing::warn!(kind, "{message}");
                troubles.insert(kind, message);
            }
            Some(message) => _ = troubles.insert(kind, message),
            None if troubles.remove(kind).is_some() => tracing::info!(kind, "mended"),
            None => {}
        }
    }

    pub fn list(&self) -> Vec<Problem> {
        locked(&self.0).iter().map(|(kind, message)| Problem::new(kind, message)).collect()
    }
}

/// Locks a mutex whose data stays usable even if a holder has panicked.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
