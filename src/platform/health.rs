//! The sidecar's own problems, which any of its tasks may report.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use super::locked;
use crate::model::Problem;

const TRANSIENT_PROBLEM_TTL: Duration = Duration::from_secs(600);

/// Current problems with this machine's disk or file watches. Each is logged once, not on every retry.
#[derive(Clone, Default)]
pub struct HealthRegistry(Arc<Mutex<BTreeMap<&'static str, HealthEntry>>>);

struct HealthEntry {
    message: String,
    expires_at: Option<Instant>,
}

impl HealthRegistry {
    /// Sets the problem of this kind, or clears it if `message` is `None`.
    pub fn report(&self, kind: &'static str, message: Option<String>) {
        match message {
            Some(message) => self.add(kind, HealthEntry { message, expires_at: None }),
            None if locked(&self.0).remove(kind).is_some() => tracing::info!(kind, "the problem has ended"),
            None => {}
        }
    }

    /// Lists, for a limited time, a problem that has already been handled but that the user should know about.
    pub fn report_transient(&self, kind: &'static str, message: String) {
        self.add(kind, HealthEntry { message, expires_at: Some(Instant::now() + TRANSIENT_PROBLEM_TTL) });
    }

    fn add(&self, kind: &'static str, entry: HealthEntry) {
        let mut entries = locked(&self.0);
        if !entries.contains_key(kind) {
            tracing::warn!(kind, "{}", entry.message);
        }
        entries.insert(kind, entry);
    }

    pub fn list(&self) -> Vec<Problem> {
        let mut entries = locked(&self.0);
        entries.retain(|_, entry| entry.expires_at.is_none_or(|expires_at| Instant::now() < expires_at));
        entries.iter().map(|(kind, entry)| Problem::new(kind, &entry.message)).collect()
    }
}
