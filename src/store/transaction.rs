//! Reading records and collecting changes to them, with no other reader or writer in between.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex},
};

use uuid::Uuid;

use super::{
    act_record::ActRecord,
    actor::Actor,
    agent_record::AgentRecord,
    cache::StoreCache,
    change_set::{AuditEntry, ChangeSet},
    database::Database,
    uptime::Uptime,
};
use crate::{
    model::{AuditLine, Code, CommandId, ReceiptState, Result, Time},
    platform::locked,
};

/// The audit log keeps this many lines for the user, for the agents, for ACP and for each device.
const MAX_AUDIT_LINES: u32 = 50_000;
/// Refusals have a separate limit, so that a flood of them cannot evict the lines of real acts.
const MAX_REFUSAL_LINES: u32 = 1000;

pub struct Transaction<'a> {
    pub(super) database: &'a Database,
    pub(super) cache: &'a Mutex<StoreCache>,
    /// Earlier changes that have not been written to the disk yet.
    pub(super) unsaved: &'a ChangeSet,
    /// The acts that were sent last. Their outcomes can be recorded even while the disk cannot be read.
    pub(super) in_flight: &'a VecDeque<Arc<ActRecord>>,
    pub(super) changes: ChangeSet,
    pub now: Uptime,
}

impl Transaction<'_> {
    pub fn find(&self, id: &CommandId) -> Result<Option<ActRecord>> {
        let cache = locked(self.cache);
        let changed = self.changes.records.get(id).or_else(|| self.unsaved.records.get(id));
        let in_flight = || self.in_flight.iter().find(|record| record.id() == id);
        if let Some(record) = changed.or_else(|| cache.queued(id)).or_else(in_flight) {
            return Ok(Some(ActRecord::clone(record)));
        }
        drop(cache);
        self.database.find_record(id, self.now)
    }

    pub fn get(&self, id: &CommandId) -> Result<ActRecord> {
        let unknown = || Code::NotFound.because("no_such_command", "no act of the last 24 hours has that command_id");
        self.find(id)?.ok_or_else(unknown)
    }

    /// Adds the record of a new act, and its first line in the audit log.
    pub fn insert(&mut self, record: ActRecord) {
        self.log_state(&record);
        self.changes.records.insert(record.id().clone(), Arc::new(record));
    }

    /// Changes a record, logs any change of state, and returns the updated record. A final state never changes.
    pub fn update(&mut self, id: &CommandId, change: impl FnOnce(&mut ActRecord)) -> Result<ActRecord> {
        let before = self.get(id)?;
        let mut after = before.clone();
        change(&mut after);
        if after.receipt.state != before.receipt.state {
            if before.receipt.state.is_final() {
                return Ok(before);
            }
            self.log_state(&after);
        }
        self.changes.records.insert(id.clone(), Arc::new(after.clone()));
        Ok(after)
    }

    /// Like [`Self::update`], but returns `None` and changes nothing unless the act is queued.
    pub fn update_queued(&mut self, id: &CommandId, change: impl FnOnce(&mut ActRecord)) -> Result<Option<ActRecord>> {
        if locked(self.cache).queued(id).is_none() {
            return Ok(None);
        }
        self.update(id, change).map(Some)
    }

    /// The number that puts a prompt behind all those that are queued.
    pub fn next_queue_number(&self) -> u64 {
        let cache = locked(self.cache);
        let numbers = cache.queued_prompts.values().filter_map(|record| Some(record.queue_entry()?.number));
        numbers.max().map_or(1, |last| last.saturating_add(1))
    }

    /// A conversation's newest unconfirmed acts.
    pub fn unconfirmed(&self, conversation: Uuid, limit: u32) -> Result<Vec<ActRecord>> {
        let stored = self.database.unconfirmed(conversation, limit)?;
        if stored.is_empty() {
            locked(self.cache).unconfirmed.remove(&conversation);
        }
        let mut records = self.with_unsaved_changes(stored);
        records.retain(|record| record.receipt.state == ReceiptState::Unconfirmed);
        Ok(records)
    }

    /// The other acts on the same request or turn, or the later prompts with the same text.
    pub fn competing_acts(&self, record: &ActRecord) -> Result<Vec<ActRecord>> {
        let sent_from = if record.prompt().is_some() { record.sent_at } else { Uptime::default() };
        Ok(self.with_unsaved_changes(self.database.competing_acts(record, sent_from)?))
    }

    fn with_unsaved_changes(&self, stored: Vec<ActRecord>) -> Vec<ActRecord> {
        let newest = |record: ActRecord| {
            self.unsaved.records.get(record.id()).map_or(record, |unsaved| ActRecord::clone(unsaved))
        };
        stored.into_iter().map(newest).collect()
    }

    pub fn save_agent(&mut self, agent: AgentRecord) {
        self.changes.agents.push(agent);
    }

    pub fn delete_agent(&mut self, id: Uuid) {
        self.changes.deleted_agents.push(id);
    }

    /// The newest lines of the audit log, oldest first.
    pub fn audit_lines(&self, limit: u32) -> Result<Vec<AuditLine>> {
        let mut lines = self.database.audit_lines(limit)?;
        lines.extend(self.unsaved.audit_entries.iter().map(|unsaved| unsaved.line.clone()));
        Ok(lines.split_off(lines.len().saturating_sub(limit as usize)))
    }

    pub fn log(&mut self, actor: &Actor, line: AuditLine, event: &str) {
        self.push_audit_entry(actor.audit_section(), MAX_AUDIT_LINES, line, event);
    }

    pub(super) fn log_refusal(&mut self, actor: &Actor, line: AuditLine) {
        self.push_audit_entry(format!("{}, refused", actor.audit_section()), MAX_REFUSAL_LINES, line, "refused");
    }

    fn log_state(&mut self, record: &ActRecord) {
        let event = match record.receipt.state {
            ReceiptState::Unconfirmed => "attempt".to_owned(),
            state => state.to_string(),
        };
        let line = AuditLine { reason: record.receipt.reason.clone(), ..record.audit_line.clone() };
        self.log(&record.actor, line, &event);
    }

    fn push_audit_entry(&mut self, section: String, limit: u32, line: AuditLine, event: &str) {
        tracing::debug!(method = line.method, command_id = %line.command_id, event, reason = line.reason);
        let line = AuditLine { at: Time::now(), event: event.to_owned(), ..line };
        self.changes.audit_entries.push(AuditEntry { section, limit, line });
    }
}
