//! The handle through which async code uses the store's thread.

use std::{
    path::Path,
    sync::{Arc, Mutex, MutexGuard, mpsc},
};

use tokio::sync::oneshot;

use super::{
    actor::Actor,
    agent_record::AgentRecord,
    cache::StoreCache,
    database::Database,
    import_old_files,
    transaction::Transaction,
    uptime::{Uptime, UptimeClock},
    worker::{Durability, STORE_UNUSABLE, StoreJob, StoreWorker},
};
use crate::{
    model::{AuditLine, Code, Error, Result},
    platform::{HealthRegistry, locked},
};

#[derive(Clone)]
pub struct Store {
    /// An error if the database could not be opened. Every call then fails with it, but the read side still works.
    jobs: Result<mpsc::Sender<StoreJob>>,
    cache: Arc<Mutex<StoreCache>>,
    clock: UptimeClock,
}

impl Store {
    /// Blocks. Also returns the managed agents, or `None` if the database cannot be used.
    pub fn open(state_dir: &Path, health: &HealthRegistry) -> (Self, Option<Vec<AgentRecord>>) {
        match Self::try_open(state_dir, health) {
            Ok((store, agents)) => (store, Some(agents)),
            Err(mut error) => {
                if error.reason() == Some("file_error") {
                    error.message += "; acts are refused until you fix that and restart the sidecar";
                }
                health.report(STORE_UNUSABLE, Some(error.message.clone()));
                (Self { jobs: Err(error), cache: Arc::default(), clock: UptimeClock::resume(Uptime::default()) }, None)
            }
        }
    }

    fn try_open(state_dir: &Path, health: &HealthRegistry) -> Result<(Self, Vec<AgentRecord>)> {
        let database = Database::open(state_dir)?;
        let clock = UptimeClock::resume(database.last_change()?);
        import_old_files::import(&database, state_dir, clock.now(), health)?;
        let agents = database.agents()?;
        let cache = Arc::new(Mutex::new(StoreCache::load(&database, &agents)?));
        let worker = StoreWorker::new(database, clock, cache.clone(), health.clone());
        let (jobs, inbox) = mpsc::channel();
        let thread = std::thread::Builder::new().name("store".to_owned());
        thread.spawn(move || worker.run(&inbox)).map_err(|error| Error::file("open", state_dir, error))?;
        Ok((Self { jobs: Ok(jobs), cache, clock }, agents))
    }

    pub fn now(&self) -> Uptime {
        self.clock.now()
    }

    /// The cache reflects every transaction that has returned.
    pub fn cache(&self) -> MutexGuard<'_, StoreCache> {
        locked(&self.cache)
    }

    /// Runs a transaction whose changes take effect only if they reach the disk. One that only reads writes nothing.
    pub async fn transact<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Transaction) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.run_on_worker(|worker| worker.transact(Durability::Required, work)).await?
    }

    /// Records what has already happened. If the write fails, the changes still take effect, and are written later.
    pub async fn record_outcome<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Transaction) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.run_on_worker(|worker| worker.transact(Durability::Eventual, work)).await?
    }

    /// The refusal stands whether or not it can be logged.
    pub async fn log_refusal(&self, actor: Actor, line: AuditLine, error: &Error) {
        let line = AuditLine { reason: error.reason().map(str::to_owned), ..line };
        let log = move |transaction: &mut Transaction| {
            transaction.log_refusal(&actor, line);
            Ok(())
        };
        let _ = self.run_on_worker(|worker| worker.transact(Durability::Batched, log)).await;
    }

    /// Writes the unsaved changes, before the sidecar stops.
    pub async fn flush(&self) {
        let _ = self.run_on_worker(StoreWorker::save_unsaved).await;
    }

    async fn run_on_worker<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut StoreWorker) -> T + Send + 'static,
    ) -> Result<T> {
        let gone = || Code::ServerError.because("internal", "the store has failed; restart the sidecar");
        let (reply, result) = oneshot::channel();
        let job = move |worker: &mut StoreWorker| drop(reply.send(work(worker)));
        self.jobs.as_ref().map_err(Error::clone)?.send(Box::new(job)).map_err(|_| gone())?;
        result.await.map_err(|_| gone())
    }
}
