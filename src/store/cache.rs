//! The part of the store that is also kept in memory, because it is needed on every change of a row.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use uuid::Uuid;

use super::{
    act_record::ActRecord, agent_record::AgentRecord, change_set::ChangeSet, database::Database, uptime::Uptime,
};
use crate::model::{CommandId, ConversationPath, Permissions, ReceiptState, Result, TurnId};

#[derive(Default)]
pub struct StoreCache {
    /// The prompts in the conversations' queues.
    pub queued_prompts: HashMap<CommandId, Arc<ActRecord>>,
    /// The runs whose agents are not ready yet.
    pub queued_runs: HashMap<CommandId, Arc<ActRecord>>,
    /// The conversations that may have unconfirmed acts, with the time of the newest.
    pub unconfirmed: HashMap<Uuid, Uptime>,
    /// For each conversation, the newest turn that one of our prompts began.
    pub own_turns: HashMap<Uuid, TurnId>,
    /// The conversations that had a bridge before the sidecar started, whose bridges should soon reconnect.
    pub had_bridge: HashSet<Uuid>,
    /// The `--permissions` with which each managed agent that has not ended was run.
    pub agent_permissions: HashMap<ConversationPath, Permissions>,
}

impl StoreCache {
    pub fn load(database: &Database, agents: &[AgentRecord]) -> Result<Self> {
        let mut cache = Self::default();
        for record in database.queued()? {
            cache.apply_record(&Arc::new(record));
        }
        for acts in database.acts_by_conversation()? {
            cache.unconfirmed.extend(acts.newest_unconfirmed.map(|at| (acts.id, at)));
            cache.had_bridge.extend(acts.used_bridge.then_some(acts.id));
        }
        cache.own_turns.extend(database.own_turns()?);
        for agent in agents.iter().filter(|agent| !agent.phase.is_over()) {
            cache.apply_agent(agent);
        }
        Ok(cache)
    }

    pub fn queued(&self, id: &CommandId) -> Option<&Arc<ActRecord>> {
        self.queued_prompts.get(id).or_else(|| self.queued_runs.get(id))
    }

    /// The queued prompts of the conversations whose ids match, oldest first.
    pub fn queue(&self, matches_id: impl Fn(Uuid) -> bool) -> Vec<Arc<ActRecord>> {
        let matching = self.queued_prompts.values().filter(|record| matches_id(record.receipt.conversation_id));
        let mut queue: Vec<_> = matching.cloned().collect();
        queue.sort_by_key(|record| record.queue_entry().map(|entry| entry.number));
        queue
    }

    pub(super) fn apply(&mut self, changes: &ChangeSet) {
        for record in changes.records.values() {
            self.apply_record(record);
        }
        for agent in &changes.agents {
            self.apply_agent(agent);
        }
    }

    fn apply_record(&mut self, record: &Arc<ActRecord>) {
        let id = record.id();
        let conversation = record.receipt.conversation_id;
        self.queued_prompts.remove(id);
        self.queued_runs.remove(id);
        if record.is_queued() {
            let queue = if record.queue_entry().is_some() { &mut self.queued_prompts } else { &mut self.queued_runs };
            queue.insert(id.clone(), record.clone());
        }
        if record.receipt.state == ReceiptState::Unconfirmed {
            let newest = self.unconfirmed.entry(conversation).or_default();
            *newest = record.sent_at.max(*newest);
        }
        if let Some(turn) = record.prompt().and_then(|prompt| prompt.turn.clone()) {
            self.own_turns.insert(conversation, turn);
        }
    }

    fn apply_agent(&mut self, agent: &AgentRecord) {
        let path = &agent.request.path;
        if agent.phase.is_over() {
            self.agent_permissions.remove(path);
        } else {
            self.agent_permissions.insert(path.clone(), agent.request.permissions);
        }
    }
}
