//! What every act goes through: the journal, the audit log, and the wait for the agent's word.

use std::{
    collections::{BTreeMap, HashSet},
    path::Path,
    sync::{Arc, Mutex},
    time::Duration,
};

use tokio::{
    sync::mpsc,
    time::{Instant, timeout, timeout_at},
};
use uuid::Uuid;

use super::{
    actor::Actor,
    audit::{Audit, AuditLine},
    journal::{Journal, Record},
    locks::{Locks, RowLocks},
    rules::refusal,
};
use crate::{
    access::Grant,
    api::Api,
    bridge::{Bridges, Command, Word},
    herdr::Sessions,
    index::Reader,
    model::{
        Action, Code, CommandId, Conversation, Error, Key, Obstacle, Receipt, ReceiptState, Result, Standing, Time,
        TurnId,
    },
    observation::{Intent, Observation},
    platform::{blocking, locked},
};

/// How long an act waits for the agent's word.
pub const WORD_PATIENCE: Duration = Duration::from_secs(5);
/// Bridges redial within this time of our start, so until then a missing one is waited for.
const REDIAL_TIME: Duration = Duration::from_secs(3);

/// What the controller is wired to.
pub struct Parts {
    pub grant: Grant,
    pub api: Arc<Api>,
    pub index: Reader,
    pub sessions: Sessions,
    pub bridges: Bridges,
    pub observations: mpsc::Sender<Observation>,
    pub agents_may_respond: bool,
}

pub struct Controller {
    pub(super) parts: Parts,
    pub(super) journal: Arc<Journal>,
    pub(super) audit: Arc<Audit>,
    /// By `command_id`, so that a retry waits for the first try.
    pub(super) commands: Locks,
    pub(super) rows: RowLocks,
    /// The acts whose word may still come from a bridge.
    pub(super) awaited: Mutex<HashSet<CommandId>>,
    /// The idle conversations to which a prompt is on its way.
    pub(super) delivering: Mutex<HashSet<Uuid>>,
    started: Instant,
}

/// The bridge that the index believes about a conversation.
pub(super) struct Way {
    pub key: Key,
    pub agent_pid: u32,
}

impl Controller {
    pub fn open(state_dir: &Path, parts: Parts) -> Result<Arc<Self>> {
        Ok(Arc::new(Self {
            parts,
            journal: Arc::new(Journal::open(state_dir)?),
            audit: Arc::new(Audit::new(state_dir)),
            commands: Locks::default(),
            rows: RowLocks::default(),
            awaited: Mutex::default(),
            delivering: Mutex::default(),
            started: Instant::now(),
        }))
    }

    pub fn receipt(&self, id: &CommandId) -> Result<Receipt> {
        let unknown = || Code::NotFound.because("no_such_command", "no act of the last 24 hours has that command_id");
        Ok(self.journal.get(id).ok_or_else(unknown)?.receipt)
    }

    pub fn standing(&self, actor: &Actor) -> Standing {
        let view = self.parts.index.view();
        let agent = actor.lineage.iter().find_map(|pid| view.agents.get(pid)).copied();
        Standing { agent, may_respond: agent.is_none() || self.parts.agents_may_respond }
    }

    pub(super) async fn row(&self, id: Uuid) -> Result<Arc<Conversation>> {
        let gone = || refusal(Obstacle::new("ended", "the conversation has ended"));
        self.parts.index.listing().await.get(id).cloned().ok_or_else(gone)
    }

    /// `None` if the row is not so by the deadline.
    pub(super) async fn row_when(
        &self,
        id: Uuid,
        deadline: Instant,
        is_so: impl Fn(&Conversation) -> bool,
    ) -> Option<Arc<Conversation>> {
        let mut index = self.parts.index.clone();
        loop {
            if let Some(row) = index.view().listing.get(id).filter(|row| is_so(row)) {
                return Some(row.clone());
            }
            timeout_at(deadline, index.changed()).await.ok()?;
        }
    }

    pub(super) fn way_to(&self, row: &Conversation, action: Action) -> Option<Way> {
        let agent_pid = *self.parts.index.view().bridged.get(&row.id)?;
        let key = row.key()?;
        self.parts.bridges.does(&key, agent_pid, action).then_some(Way { key, agent_pid })
    }

    /// The row, once its bridge has had the chance to come back after our start.
    pub(super) async fn after_redial(&self, row: Arc<Conversation>, action: Action) -> Arc<Conversation> {
        let deadline = self.started + REDIAL_TIME;
        let redialled = self.row_when(row.id, deadline, |row| row.control.bridges(action)).await;
        redialled.or_else(|| self.parts.index.view().listing.get(row.id).cloned()).unwrap_or(row)
    }

    pub(super) async fn log(&self, line: AuditLine, event: &str) -> Result<()> {
        tracing::debug!(method = line.method, command_id = %line.command_id, event, reason = line.reason);
        let line = AuditLine { at: Time::now(), event: event.to_owned(), ..line };
        let audit = self.audit.clone();
        blocking(move || audit.write(&line)).await?
    }

    /// Logs something that is decided elsewhere, and stands whether or not it can be logged.
    pub async fn note(&self, line: AuditLine, event: &str) {
        if let Err(error) = self.log(line, event).await {
            tracing::warn!("{error}");
        }
    }

    /// Puts the intent in the audit log and on disk. Unless this succeeds, nothing may be sent.
    pub(super) async fn promise(&self, record: Record) -> Result<()> {
        let nothing_sent = |error: Error| Error { message: format!("{error}; nothing was sent"), ..error };
        let event = if record.receipt.state == ReceiptState::Queued { "queued" } else { "attempt" };
        self.log(record.line.clone(), event).await.map_err(nothing_sent)?;
        let journal = self.journal.clone();
        blocking(move || journal.promise(record)).await?.map_err(nothing_sent)
    }

    /// Records what has come of an act.
    pub(super) async fn amend(
        &self,
        id: &CommandId,
        change: impl FnOnce(&mut Record) + Send + 'static,
    ) -> Result<Receipt> {
        let journal = self.journal.clone();
        let command_id = id.clone();
        let Some((before, after)) = blocking(move || journal.amend(&command_id, change)).await? else {
            return self.receipt(id);
        };
        if before.receipt.state != after.receipt.state {
            self.log_outcome(&after).await;
        }
        Ok(after.receipt)
    }

    /// The act has happened, so a failure to log it cannot undo it.
    pub(super) async fn log_outcome(&self, record: &Record) {
        let line = AuditLine { reason: record.receipt.reason.clone(), ..record.line.clone() };
        self.note(line, &record.receipt.state.to_string()).await;
    }

    /// Records that nothing came of a promised act, and says why.
    pub(super) async fn refuse(&self, id: &CommandId, error: Error) -> Error {
        let reason = error.reason().unwrap_or_default().to_owned();
        let note = error.message.clone();
        let _ = self.amend(id, move |record| record.drop_because(&reason, note)).await;
        error
    }

    /// Promises `record`, sends the command, and waits for the agent's word. A word that comes late still counts.
    pub(super) async fn command(self: &Arc<Self>, way: &Way, record: Record, command: Command) -> Result<Receipt> {
        self.command_or_requeue(way, record, command, None).await
    }

    /// `queued` takes the record's place again if the agent is only not ready.
    pub(super) async fn command_or_requeue(
        self: &Arc<Self>,
        way: &Way,
        record: Record,
        command: Command,
        queued: Option<Record>,
    ) -> Result<Receipt> {
        let id = record.receipt.command_id.clone();
        self.promise(record).await?;
        let word = match self.parts.bridges.send(&self.parts.grant, &way.key, way.agent_pid, command) {
            Ok(word) => word,
            Err(obstacle) => return self.hear(&id, Some(Word::Refused(obstacle)), queued).await,
        };
        locked(&self.awaited).insert(id.clone());
        let hearing = tokio::spawn({
            let controller = self.clone();
            let id = id.clone();
            async move {
                let outcome = controller.hear(&id, word.await.ok(), queued).await;
                locked(&controller.awaited).remove(&id);
                outcome
            }
        });
        match timeout(WORD_PATIENCE, hearing).await {
            Ok(Ok(outcome)) => outcome,
            _ => self.receipt(&id),
        }
    }

    async fn hear(&self, id: &CommandId, word: Option<Word>, queued: Option<Record>) -> Result<Receipt> {
        match word {
            Some(Word::Applied { note }) => self.amend(id, |record| record.apply(note)).await,
            Some(Word::Refused(obstacle)) => {
                let Some(queued) = queued.filter(|_| obstacle.passes()) else {
                    return Err(self.refuse(id, refusal(obstacle)).await);
                };
                // Not a promise: it stays queued even if the disk is full.
                self.amend(id, |record| *record = queued).await?;
                self.publish_intents().await;
                Err(refusal(obstacle))
            }
            None => self.receipt(id),
        }
    }

    /// Tells the index what is queued, and which turns are ours.
    pub(super) async fn publish_intents(&self) {
        let listing = self.parts.index.view().listing.clone();
        let mut intents: BTreeMap<Uuid, Intent> = BTreeMap::new();
        let mut prompts = self.journal.select(|record| record.waiting().is_some() || our_turn(record).is_some());
        prompts.sort_by_key(|record| (record.waiting().map(|waiting| waiting.number), record.receipt.at));
        for record in prompts {
            let row = listing.get(record.receipt.conversation_id);
            let intent = intents.entry(row.map_or(record.receipt.conversation_id, |row| row.id)).or_default();
            match record.waiting() {
                Some(waiting) => intent.queued_prompts.push(waiting.describe(&record.receipt.command_id)),
                None => intent.our_turn = our_turn(&record).cloned(),
            }
        }
        for id in locked(&self.delivering).iter() {
            intents.entry(*id).or_default().is_delivering = true;
        }
        let _ = self.parts.observations.send(Observation::Intents(intents)).await;
    }
}

fn our_turn(record: &Record) -> Option<&TurnId> {
    record.prompt()?.turn.as_ref()
}
