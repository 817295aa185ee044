//! Changes that have yet to be written, and that are written together or not at all.

use std::{collections::HashMap, sync::Arc};

use uuid::Uuid;

use super::{act_record::ActRecord, agent_record::AgentRecord};
use crate::model::{AuditLine, CommandId};

#[derive(Default)]
pub struct ChangeSet {
    pub records: HashMap<CommandId, Arc<ActRecord>>,
    pub agents: Vec<AgentRecord>,
    pub deleted_agents: Vec<Uuid>,
    pub audit_entries: Vec<AuditEntry>,
}

/// A line of the audit log, and the section whose limit it counts against.
pub struct AuditEntry {
    pub section: String,
    pub limit: u32,
    pub line: AuditLine,
}

impl ChangeSet {
    pub fn of_record(record: ActRecord) -> Self {
        Self { records: [(record.id().clone(), Arc::new(record))].into(), ..Self::default() }
    }

    pub fn is_empty(&self) -> bool {
        let Self { records, agents, deleted_agents, audit_entries } = self;
        records.is_empty() && agents.is_empty() && deleted_agents.is_empty() && audit_entries.is_empty()
    }

    /// Adds later changes. Each audit section stays within its limit, so that a full disk cannot fill the memory too.
    pub fn append(&mut self, later: Self) {
        self.records.extend(later.records);
        self.agents.extend(later.agents);
        self.deleted_agents.extend(later.deleted_agents);
        for added in later.audit_entries {
            let is_same_section = |entry: &AuditEntry| entry.section == added.section;
            let is_full =
                self.audit_entries.iter().filter(|entry| is_same_section(entry)).count() >= added.limit as usize;
            if is_full && let Some(oldest) = self.audit_entries.iter().position(is_same_section) {
                self.audit_entries.remove(oldest);
            }
            self.audit_entries.push(added);
        }
    }
}
