//! Changes that have yet to be written, and that are written together or not at all.

use std::{collections::HashMap, sync::Arc};

use uuid::Uuid;

use super::{agent::Agent, record::Record};
use crate::model::{AuditLine, CommandId};

#[derive(Default)]
pub struct Changes {
    pub records: HashMap<CommandId, Arc<Record>>,
    pub agents: Vec<Agent>,
    pub forgotten_agents: Vec<Uuid>,
    pub lines: Vec<SectionLine>,
}

/// A line of the audit log, and the section whose limit it counts against.
pub struct SectionLine {
    pub section: String,
    pub limit: u32,
    pub line: AuditLine,
}

impl Changes {
    pub fn of_record(record: Record) -> Self {
        Self { records: [(record.id().clone(), Arc::new(record))].into(), ..Self::default() }
    }

    pub fn is_empty(&self) -> bool {
        let Self { records, agents, forgotten_agents: deleted_agents, lines: audit_entries } = self;
        records.is_empty() && agents.is_empty() && deleted_agents.is_empty() && audit_entries.is_empty()
    }

    /// Adds later changes. Each audit section stays within its limit, so that a full disk cannot fill the memory too.
    pub fn append(&mut self, later: Self) {
        self.records.extend(later.records);
        self.agents.extend(later.agents);
        self.forgotten_agents.extend(later.forgotten_agents);
        for added in later.lines {
            let is_same_section = |entry: &SectionLine| entry.section == added.section;
            let is_full = self.lines.iter().filter(|entry| is_same_section(entry)).count() >= added.limit as usize;
            if is_full && let Some(oldest) = self.lines.iter().position(is_same_section) {
                self.lines.remove(oldest);
            }
            self.lines.push(added);
        }
    }
}
