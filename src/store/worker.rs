//! The thread that owns the database, so that the runtime never waits for the disk.

use std::{
    collections::VecDeque,
    sync::{
        Arc, Mutex,
        mpsc::{Receiver, RecvTimeoutError},
    },
    time::{Duration, Instant},
};

use super::{
    act_record::ActRecord, cache::StoreCache, change_set::ChangeSet, database::Database, schema,
    transaction::Transaction, uptime::UptimeClock,
};
use crate::{
    model::{Error, ReceiptState, Result},
    platform::{HealthRegistry, locked},
};

/// Changes that could not be written, or need not be at once, are written this often.
const SAVE_INTERVAL: Duration = Duration::from_secs(1);
const MAX_IN_FLIGHT: usize = 32;
/// The kind of problem that `status` reports when the store cannot be used, and so acts are refused.
pub const STORE_UNUSABLE: &str = "store_unusable";
const STORE_NOT_SAVED: &str = "store_not_saved";

#[derive(Clone, Copy, PartialEq)]
pub enum Durability {
    /// The changes take effect only if they reach the disk. This is for an intent.
    Required,
    /// The changes take effect even if the write fails, and the write is retried. This is for an outcome.
    Eventual,
    /// Like `Eventual`, with at most one write in each interval, so that a flood cannot slow other acts down.
    Batched,
}

pub type StoreJob = Box<dyn FnOnce(&mut StoreWorker) + Send>;

pub struct StoreWorker {
    database: Database,
    clock: UptimeClock,
    cache: Arc<Mutex<StoreCache>>,
    health: HealthRegistry,
    unsaved: ChangeSet,
    in_flight: VecDeque<Arc<ActRecord>>,
    next_save: Instant,
    /// Once damage has been found, nothing more is read or written.
    damage: Option<Error>,
}

impl StoreWorker {
    pub fn new(database: Database, clock: UptimeClock, cache: Arc<Mutex<StoreCache>>, health: HealthRegistry) -> Self {
        Self {
            database,
            clock,
            cache,
            health,
            unsaved: ChangeSet::default(),
            in_flight: VecDeque::new(),
            next_save: Instant::now(),
            damage: None,
        }
    }

    pub fn run(mut self, jobs: &Receiver<StoreJob>) {
        loop {
            let has_unsaved = !self.unsaved.is_empty() && self.damage.is_none();
            let wait =
                if has_unsaved { self.next_save.saturating_duration_since(Instant::now()) } else { Duration::MAX };
            match jobs.recv_timeout(wait) {
                Ok(job) => job(&mut self),
                Err(RecvTimeoutError::Timeout) => self.save_unsaved(),
                Err(RecvTimeoutError::Disconnected) => return self.save_unsaved(),
            }
        }
    }

    pub fn save_unsaved(&mut self) {
        if !self.unsaved.is_empty() && self.damage.is_none() {
            // `save` reports a failure itself, and the changes stay for the next try.
            let _ = self.save(&ChangeSet::default());
        }
    }

    pub fn transact<T>(
        &mut self,
        durability: Durability,
        work: impl FnOnce(&mut Transaction) -> Result<T>,
    ) -> Result<T> {
        if let Some(damage) = &self.damage {
            return Err(damage.clone());
        }
        let mut transaction = Transaction {
            database: &self.database,
            cache: &self.cache,
            unsaved: &self.unsaved,
            in_flight: &self.in_flight,
            changes: ChangeSet::default(),
            now: self.clock.now(),
        };
        let outcome = work(&mut transaction);
        let changes = transaction.changes;
        let value = outcome.inspect_err(|error| self.stop_if_damaged(error))?;
        if changes.is_empty() {
            return Ok(value);
        }
        let is_saved = match durability {
            Durability::Required => self.save(&changes).map(|()| true)?,
            Durability::Batched if Instant::now() < self.next_save => false,
            Durability::Batched | Durability::Eventual => self.save(&changes).is_ok(),
        };
        self.update_cache(&changes);
        if !is_saved {
            self.unsaved.append(changes);
        }
        Ok(value)
    }

    fn save(&mut self, changes: &ChangeSet) -> Result<()> {
        let outcome = self.database.write(&[&self.unsaved, changes], self.clock.now());
        self.next_save = Instant::now() + SAVE_INTERVAL;
        match &outcome {
            Ok(()) => {
                self.unsaved = ChangeSet::default();
                self.health.report(STORE_NOT_SAVED, None);
            }
            Err(error) if schema::is_damage(error) => self.stop_if_damaged(error),
            Err(error) => {
                self.health.report_transient(STORE_NOT_SAVED, format!("{error}; acts are refused until that works"))
            }
        }
        outcome
    }

    fn update_cache(&mut self, changes: &ChangeSet) {
        locked(&self.cache).apply(changes);
        self.in_flight.retain(|record| !changes.records.contains_key(record.id()));
        let sent = changes.records.values().filter(|record| record.receipt.state == ReceiptState::Unconfirmed);
        self.in_flight.extend(sent.cloned());
        let excess = self.in_flight.len().saturating_sub(MAX_IN_FLIGHT);
        self.in_flight.drain(..excess);
    }

    fn stop_if_damaged(&mut self, error: &Error) {
        if schema::is_damage(error) {
            self.health.report(STORE_UNUSABLE, Some(error.message.clone()));
            self.damage = Some(error.clone());
        }
    }
}
