//! Identifies a pane's conversation from herdr's session id, where the agent's own files name none.
//! herdr's id is only a hint, which other evidence can put in doubt.

use std::collections::BTreeMap;

use super::{
    identity::{Claim, Doubt, by_herdr},
    row::Row,
    session::Session,
};
use crate::{
    model::{Key, Reason, Source},
    observation::{Evidence, Facts, Place, Sighting},
};

/// Tracks which processes each id came from, because herdr keeps an id when the agent that reported it is replaced,
/// and says nothing if the new agent reports the same id.
#[derive(Debug, Default)]
pub struct Reports(BTreeMap<Place, Report>);

#[derive(Debug)]
struct Report {
    key: Key,
    /// The processes that were running when herdr first had this id.
    run: Vec<u32>,
    /// The transcript's revision when another process was first seen. A later change shows that this process writes it.
    revision_at_change: Option<Option<String>>,
}

impl Reports {
    pub fn note(&mut self, sessions: &BTreeMap<String, Session>, evidence: &Evidence) {
        self.0.retain(|(name, terminal), _| sessions.get(name).is_some_and(|it| it.terminals.contains(terminal)));
        for pane in sessions.values().flat_map(|session| &session.sightings) {
            let Some(key) = pane.reported_key() else {
                self.0.remove(&pane.place());
                continue;
            };
            let run = pane.run();
            if pane.unobserved || run.is_empty() {
                continue;
            }
            let facts = evidence.facts.get(&key);
            if let Some(herdr_id) = self.0.get_mut(&pane.place())
                && herdr_id.key == key
                && !herdr_id.run.iter().any(|pid| run.contains(pid))
                && !herdr_id.is_taken_over(pane, facts)
            {
                continue;
            }
            self.0.insert(pane.place(), Report { key, run, revision_at_change: None });
        }
    }

    /// Whether herdr's id for the pane is an earlier process's.
    fn is_outdated(&self, pane: &Sighting) -> bool {
        self.0.get(&pane.place()).is_some_and(|herdr_id| herdr_id.revision_at_change.is_some())
    }
}

impl Report {
    /// Whether a new process shows that it has the same conversation.
    fn is_taken_over(&mut self, pane: &Sighting, facts: Option<&Facts>) -> bool {
        let revision = facts.and_then(|facts| facts.revision.clone());
        // The time of the last activity is better than the revision: the previous process may have written as it
        // exited, and a shared file changes for any conversation.
        let current = facts.and_then(|facts| facts.stirred_at).map(|at| at.to_string()).or(revision);
        let has_written = *self.revision_at_change.get_or_insert_with(|| current.clone()) != current;
        has_written || pane.resumed.as_deref() == Some(self.key.native_id.as_str())
    }
}

/// `earlier` are the rows that were last seen in this pane.
pub fn claims<'a>(pane: &'a Sighting, evidence: &Evidence, herdr_ids: &Reports, earlier: &[&Row]) -> Vec<Claim<'a>> {
    let has_transcript = |key: &Key| {
        let missing = evidence.facts.get(key).map_or(Some(Reason::NotFound), |facts| facts.no_transcript);
        matches!(missing, None | Some(Reason::Unreadable))
    };
    let resumed = pane.resumed_key().filter(has_transcript);
    let named = |key: Key| Claim { key: Some(key), source: Source::Herdr, ..by_herdr(pane) };
    let in_doubt = |key: Key, doubt: Doubt| {
        tracing::trace!(pane = %pane.location.pane_id, ?key, ?doubt, "herdr's id is in doubt");
        // The pane's agent keeps a row of its own, so that its status shows.
        let without_id = Claim { key: None, source: Source::None, doubt: Some(doubt), ..by_herdr(pane) };
        vec![without_id, Claim { on_screen: None, doubt: Some(doubt), ..named(key) }]
    };
    let key = match (pane.reported_key(), resumed) {
        (Some(_), Some(resumed)) if herdr_ids.is_outdated(pane) => resumed,
        (Some(reported), None) if herdr_ids.is_outdated(pane) => return in_doubt(reported, Doubt::NewProcess),
        (Some(reported), _) => reported,
        (None, resumed) => match remembered(pane, earlier).or(resumed) {
            Some(key) => key,
            None => return vec![by_herdr(pane)],
        },
    };
    if !pane.unobserved && evidence.facts.get(&key).is_some_and(|facts| is_other_title(pane, facts)) {
        return in_doubt(key, Doubt::OtherTitle);
    }
    vec![named(key)]
}

/// Returns the id that the same process had before, because herdr forgets the id of an agent that was suspended.
fn remembered(pane: &Sighting, earlier: &[&Row]) -> Option<Key> {
    let run = pane.run();
    let is_same_process = |row: &&&Row| {
        let conversation = &row.conversation;
        conversation.provider == pane.provider
            && conversation.identity_source == Source::Herdr
            && row.pids.iter().any(|pid| run.contains(pid))
    };
    let mut rows = earlier.iter().filter(is_same_process);
    let only = rows.next()?;
    if rows.next().is_none() { only.key() } else { None }
}

/// Whether the pane's title is one that this conversation cannot have.
fn is_other_title(pane: &Sighting, facts: &Facts) -> bool {
    let Some(caption) = &pane.caption else { return false };
    if facts.behind_since.is_some() || facts.revision.is_none() {
        return false;
    }
    if caption.name.is_some() {
        return facts.title.is_some() && !caption.fits(facts.title.as_deref());
    }
    facts.is_named
}
