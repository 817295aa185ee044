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
    changes::Changes, clock::Clock, database::Database, record::Record, schema, summary::Summary,
    transaction::Transaction,
};
use crate::{
    model::{Error, ReceiptState, Result},
    platform::{Troubles, locked},
};

/// Changes that could not be written, or need not be at once, are written this often.
const SAVE_INTERVAL: Duration = Duration::from_secs(1);
const MAX_IN_FLIGHT: usize = 32;
/// The kind of problem that `status` reports when the store cannot be used, and so acts are refused.
pub const UNUSABLE: &str = "store_unusable";
const NOT_SAVED: &str = "store_not_saved";

#[derive(Clone, Copy, PartialEq)]
pub enum Durability {
    /// The changes take effect only if they reach the disk. This is for an intent.
    Required,
    /// The changes take effect even if the write fails, and the write is retried. This is for an outcome.
    Eventual,
    /// Like `Eventual`, with at most one write in each interval, so that a flood cannot slow other acts down.
    Batched,
}

pub type Job = Box<dyn FnOnce(&mut Worker) + Send>;

pub struct Worker {
    database: Database,
    clock: Clock,
    summary: Arc<Mutex<Summary>>,
    troubles: Troubles,
    unsaved: Changes,
    in_flight: VecDeque<Arc<Record>>,
    next_save: Instant,
    /// Once damage has been found, nothing more is read or written.
    damage: Option<Error>,
}

impl Worker {
    pub fn new(database: Database, clock: Clock, cache: Arc<Mutex<Summary>>, troubles: Troubles) -> Self {
        Self {
            database,
            clock,
            summary: cache,
            troubles,
            unsaved: Changes::default(),
            in_flight: VecDeque::new(),
            next_save: Instant::now(),
            damage: None,
        }
    }

    pub fn run(mut self, jobs: &Receiver<Job>) {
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
            let _ = self.save(&Changes::default());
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
            summary: &self.summary,
            unsaved: &self.unsaved,
            in_flight: &self.in_flight,
            changes: Changes::default(),
            now: self.clock.now(),
        };
        let outcome = work(&mut transaction);
        let changes = transaction.changes;
        let value = outcome.inspect_err(|error| self.note_damage(error))?;
        if changes.is_empty() {
            return Ok(value);
        }
        let is_saved = match durability {
            Durability::Required => self.save(&changes).map(|()| true)?,
            Durability::Batched if Instant::now() < self.next_save => false,
            Durability::Batched | Durability::Eventual => self.save(&changes).is_ok(),
        };
        self.remember(&changes);
        if !is_saved {
            self.unsaved.append(changes);
        }
        Ok(value)
    }

    fn save(&mut self, changes: &Changes) -> Result<()> {
        let outcome = self.database.write(&[&self.unsaved, changes], self.clock.now());
        self.next_save = Instant::now() + SAVE_INTERVAL;
        match &outcome {
            Ok(()) => {
                self.unsaved = Changes::default();
                self.troubles.report(NOT_SAVED, None);
            }
            Err(error) if schema::is_damage(error) => self.note_damage(error),
            Err(error) => self.troubles.recall(NOT_SAVED, format!("{error}; acts are refused until that works")),
        }
        outcome
    }

    fn remember(&mut self, changes: &Changes) {
        locked(&self.summary).note(changes);
        self.in_flight.retain(|record| !changes.records.contains_key(record.id()));
        let sent = changes.records.values().filter(|record| record.receipt.state == ReceiptState::Unconfirmed);
        self.in_flight.extend(sent.cloned());
        let excess = self.in_flight.len().saturating_sub(MAX_IN_FLIGHT);
        self.in_flight.drain(..excess);
    }

    fn note_damage(&mut self, error: &Error) {
        if schema::is_damage(error) {
            self.troubles.report(UNUSABLE, Some(error.message.clone()));
            self.damage = Some(error.clone());
        }
    }
}
