//! Identifies a pane's conversation from herdr's session id, where the agent's own files name none.
//! herdr's id is only a hint, which other evidence can put in doubt.

use std::collections::BTreeMap;

use super::{
    pane_claims::{OnScreenDoubt, PaneClaim, default_claim},
    row::LocalRow,
    watched_session::WatchedSession,
};
use crate::{
    model::{ConversationKey, Reason, Source},
    observation::{AgentPane, FileEvidence, FileFacts, TerminalKey},
};

/// Tracks which processes each id came from, because herdr keeps an id when the agent that reported it is replaced,
/// and says nothing if the new agent reports the same id.
#[derive(Debug, Default)]
pub struct HerdrIds(BTreeMap<TerminalKey, HerdrId>);

#[derive(Debug)]
struct HerdrId {
    key: ConversationKey,
    /// The processes that were running when herdr first had this id.
    agent_pids: Vec<u32>,
    /// The transcript's revision when another process was first seen. A later change shows that this process writes it.
    revision_at_restart: Option<Option<String>>,
}

impl HerdrIds {
    pub fn update(&mut self, sessions: &BTreeMap<String, WatchedSession>, evidence: &FileEvidence) {
        self.0.retain(|(name, terminal), _| sessions.get(name).is_some_and(|it| it.terminals.contains(terminal)));
        for pane in sessions.values().flat_map(|session| &session.panes) {
            let Some(key) = pane.reported_key() else {
                self.0.remove(&pane.terminal_key());
                continue;
            };
            let run = pane.agent_pids();
            if pane.unobserved || run.is_empty() {
                continue;
            }
            let facts = evidence.facts.get(&key);
            if let Some(herdr_id) = self.0.get_mut(&pane.terminal_key())
                && herdr_id.key == key
                && !herdr_id.agent_pids.iter().any(|pid| run.contains(pid))
                && !herdr_id.is_taken_over(pane, facts)
            {
                continue;
            }
            self.0.insert(pane.terminal_key(), HerdrId { key, agent_pids: run, revision_at_restart: None });
        }
    }

    /// Whether herdr's id for the pane is an earlier process's.
    fn is_outdated(&self, pane: &AgentPane) -> bool {
        self.0.get(&pane.terminal_key()).is_some_and(|herdr_id| herdr_id.revision_at_restart.is_some())
    }
}

impl HerdrId {
    /// Whether a new process shows that it has the same conversation.
    fn is_taken_over(&mut self, pane: &AgentPane, facts: Option<&FileFacts>) -> bool {
        let revision = facts.and_then(|facts| facts.revision.clone());
        // The time of the last activity is better than the revision: the previous process may have written as it
        // exited, and a shared file changes for any conversation.
        let current = facts.and_then(|facts| facts.last_activity_at).map(|at| at.to_string()).or(revision);
        let has_written = *self.revision_at_restart.get_or_insert_with(|| current.clone()) != current;
        has_written || pane.resumed_id.as_deref() == Some(self.key.native_id.as_str())
    }
}

/// `earlier` are the rows that were last seen in this pane.
pub fn claims_from_herdr_id<'a>(
    pane: &'a AgentPane,
    evidence: &FileEvidence,
    herdr_ids: &HerdrIds,
    earlier: &[&LocalRow],
) -> Vec<PaneClaim<'a>> {
    let has_transcript = |key: &ConversationKey| {
        let missing = evidence.facts.get(key).map_or(Some(Reason::NotFound), |facts| facts.no_transcript);
        matches!(missing, None | Some(Reason::Unreadable))
    };
    let resumed = pane.resumed_key().filter(has_transcript);
    let named = |key: ConversationKey| PaneClaim { key: Some(key), source: Source::Herdr, ..default_claim(pane) };
    let in_doubt = |key: ConversationKey, doubt: OnScreenDoubt| {
        tracing::trace!(pane = %pane.location.pane_id, ?key, ?doubt, "herdr's id is in doubt");
        // The pane's agent keeps a row of its own, so that its status shows.
        let without_id = PaneClaim { key: None, source: Source::None, doubt: Some(doubt), ..default_claim(pane) };
        vec![without_id, PaneClaim { on_screen: None, doubt: Some(doubt), ..named(key) }]
    };
    if pane.quirks.has_permanent_bridge
        && pane.reported_key().is_none()
        && let Some(key) = remembered_key(pane, earlier, Source::Provider)
    {
        let mut claims = in_doubt(key, OnScreenDoubt::BridgeGone);
        // The source stays the bridge, or the next round would take the id for one that herdr has vouched for.
        for claim in claims.iter_mut().filter(|claim| claim.key.is_some()) {
            claim.source = Source::Provider;
        }
        return claims;
    }
    let key = match (pane.reported_key(), resumed) {
        (Some(_), Some(resumed)) if herdr_ids.is_outdated(pane) => resumed,
        (Some(reported), None) if herdr_ids.is_outdated(pane) => {
            return in_doubt(reported, OnScreenDoubt::NewProcess);
        }
        (Some(reported), _) => reported,
        // herdr forgets the id of an agent that was suspended.
        (None, resumed) => match remembered_key(pane, earlier, Source::Herdr).or(resumed) {
            Some(key) => key,
            None => return vec![default_claim(pane)],
        },
    };
    if !pane.unobserved && evidence.facts.get(&key).is_some_and(|facts| is_other_title(pane, facts)) {
        return in_doubt(key, OnScreenDoubt::OtherTitle);
    }
    vec![named(key)]
}

/// Returns the id that the same process had before, if it came from `source`.
fn remembered_key(pane: &AgentPane, earlier: &[&LocalRow], source: Source) -> Option<ConversationKey> {
    let run = pane.agent_pids();
    let is_same_process = |row: &&&LocalRow| {
        let conversation = &row.conversation;
        conversation.provider == pane.provider
            && conversation.identity_source == source
            && row.pids.iter().any(|pid| run.contains(pid))
    };
    let mut rows = earlier.iter().filter(is_same_process);
    let only = rows.next()?;
    if rows.next().is_none() { only.key() } else { None }
}

/// Whether the pane's title is one that this conversation cannot have.
fn is_other_title(pane: &AgentPane, facts: &FileFacts) -> bool {
    let Some(title) = &pane.parsed_title else { return false };
    if facts.unread_since.is_some() || facts.revision.is_none() {
        return false;
    }
    if title.name.is_some() {
        return facts.title.is_some() && !title.matches_name(facts.title.as_deref());
    }
    facts.is_named
}
