//! Assigns a row to each conversation in a pane: its existing row, the pane's provisional row, or a new one.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use uuid::Uuid;

use super::{
    background_jobs,
    changes::{RowChange, RowChanges},
    clock::ClockReading,
    managed_rows::ManagedAgents,
    pane_claims::{self, PaneClaim},
    paths_and_aliases,
    reported_session_ids::{self, HerdrIds},
    resumed_rows,
    row::{LocalRow, conversation_id},
    watched_session::WatchedSession,
};
use crate::{
    model::{EnvironmentId, Source},
    observation::{AgentPane, FileEvidence, TerminalKey},
};

/// An exiting agent drops its locks a moment before herdr sees it go. Falling back to herdr's stale id during this
/// time would show a conversation that is not there.
const EXIT_GRACE: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct RowAssignment<'a> {
    /// The panes of each row that is in any.
    pub claims: BTreeMap<Uuid, Vec<(PaneClaim<'a>, &'a WatchedSession)>>,
    /// The rows that are new or have gained a name.
    pub renamed: BTreeSet<Uuid>,
}

impl RowAssignment<'_> {
    /// Whether a conversation is in a pane that runs one of these processes. An ended managed agent's pane has none.
    pub fn has_process(&self, pids: &[u32]) -> bool {
        self.claims.values().flatten().any(|(claim, _)| claim.shares_process(pids))
    }

    /// The conversation on screen in the pane that runs one of these processes.
    pub fn row_shown_by(&self, pids: &[u32]) -> Option<Uuid> {
        let shows = |claim: &PaneClaim| claim.on_screen == Some(true) && claim.shares_process(pids);
        self.claims.iter().find(|(_, claims)| claims.iter().any(|(claim, _)| shows(claim))).map(|(id, _)| *id)
    }
}

/// What the index remembers beside its rows.
pub struct AssignmentContext<'a> {
    pub herdr_ids: &'a HerdrIds,
    pub managed: &'a ManagedAgents,
    pub environment_id: &'a EnvironmentId,
}

pub fn assign_rows<'a>(
    rows: &mut BTreeMap<Uuid, LocalRow>,
    sessions: &'a BTreeMap<String, WatchedSession>,
    evidence: &FileEvidence,
    AssignmentContext { herdr_ids, managed, environment_id }: AssignmentContext,
    now: ClockReading,
    changes: &mut RowChanges,
) -> RowAssignment<'a> {
    let mut before = RowsByTerminal::new(rows);
    let mut placement = RowAssignment::default();
    placement.renamed.extend(background_jobs::add_rows(rows, sessions, &evidence.jobs, environment_id, now.wall));
    for session in sessions.values() {
        for pane in session.panes.iter().filter(|pane| !managed.is_unclaimed_pane(pane)) {
            let claims = claims_of(pane, evidence, herdr_ids, &before, rows, now);
            for claim in resumed_rows::claims_while_starting(pane, claims, managed.resumed_key_in(pane)) {
                // A conversation that the pane may have left must not take the row of the one that it shows.
                let is_in_doubt = claim.source == Source::Herdr && claim.on_screen.is_none();
                let provisional = if is_in_doubt { None } else { before.take_provisional(rows, &claim, session) };
                // The row that `run` made is the pane's until the agent's own id arrives.
                let provisional = provisional.or(managed.agent_id_in(pane).filter(|id| rows.contains_key(id)));
                let permanent = claim.key.as_ref().map(|key| conversation_id(environment_id, key));
                let id = permanent.or(provisional).unwrap_or_else(Uuid::new_v4);
                if let Some(old) = provisional.filter(|old| *old != id) {
                    paths_and_aliases::absorb_provisional(rows, old, id, &claim);
                    let environment_id = environment_id.clone();
                    changes.list.push(RowChange::Removed { id: old, environment_id, replaced_by: Some(id) });
                    placement.renamed.insert(id);
                } else if !rows.contains_key(&id) {
                    rows.insert(id, paths_and_aliases::new_row(rows, id, environment_id, &claim, now.wall));
                    placement.renamed.insert(id);
                }
                placement.claims.entry(id).or_default().push((claim, session));
            }
        }
    }
    for claims in placement.claims.values_mut() {
        drop_agentless_panes(claims);
    }
    changes.has_new_identity |= !placement.renamed.is_empty();
    placement
}

/// A daemon reports each session to the pane that started it, even once the agent there has exited.
fn drop_agentless_panes(claims: &mut Vec<(PaneClaim, &WatchedSession)>) {
    if claims.iter().any(|(claim, _)| claim.source == Source::Provider && !claim.pane.unobserved) {
        claims.retain(|(claim, _)| claim.source != Source::Herdr || !claim.pane.unobserved);
    }
}

/// Returns the conversations in one pane. The one on screen comes first, so that it inherits the provisional row.
fn claims_of<'a>(
    pane: &'a AgentPane,
    evidence: &FileEvidence,
    herdr_ids: &HerdrIds,
    before: &RowsByTerminal,
    rows: &BTreeMap<Uuid, LocalRow>,
    now: ClockReading,
) -> Vec<PaneClaim<'a>> {
    if let Some(claims) = background_jobs::claims_of_viewer(pane, evidence) {
        return claims;
    }
    let mut claims = pane_claims::claims_from_binding(pane, evidence)
        .unwrap_or_else(|| pane_claims::claims_from_holders(pane, evidence));
    // An agent that has released its conversation while exiting must not be taken for a new agent.
    if claims.iter().all(|claim| claim.key.is_none()) {
        let fading = before.exiting_claims(rows, pane, now);
        if !fading.is_empty() {
            claims = fading;
        }
    }
    if claims.is_empty() {
        let hinted =
            || reported_session_ids::claims_from_herdr_id(pane, evidence, herdr_ids, &before.rows_in(rows, pane));
        claims = background_jobs::claims_ignoring_job_id(pane, &evidence.jobs).unwrap_or_else(hinted);
    }
    claims.sort_by_key(|claim| claim.on_screen != Some(true));
    claims
}

/// The open rows, by the terminal in which they were last seen.
struct RowsByTerminal(BTreeMap<TerminalKey, Vec<Uuid>>);

impl RowsByTerminal {
    fn new(rows: &BTreeMap<Uuid, LocalRow>) -> Self {
        let mut places: BTreeMap<TerminalKey, Vec<Uuid>> = BTreeMap::new();
        for (id, row) in rows {
            for location in &row.conversation.locations {
                places.entry((location.herdr_session.clone(), location.terminal_id.clone())).or_default().push(*id);
            }
        }
        Self(places)
    }

    fn rows_in<'a>(&self, rows: &'a BTreeMap<Uuid, LocalRow>, pane: &AgentPane) -> Vec<&'a LocalRow> {
        self.0.get(&pane.terminal_key()).into_iter().flatten().filter_map(|id| rows.get(id)).collect()
    }

    /// The conversations that the agent's own files tied to this pane until a moment ago.
    fn exiting_claims<'a>(
        &self,
        rows: &BTreeMap<Uuid, LocalRow>,
        pane: &'a AgentPane,
        now: ClockReading,
    ) -> Vec<PaneClaim<'a>> {
        let here = self.rows_in(rows, pane).into_iter();
        let is_fading = |row: &&LocalRow| {
            row.conversation.provider == pane.provider && row.held_at.is_some_and(|at| now.steady < at + EXIT_GRACE)
        };
        let claim = |row: &LocalRow| {
            // If the row was in two panes, the holder may be in the other pane and still be running.
            let [location] = row.conversation.locations.as_slice() else { return None };
            let on_screen = location.on_screen;
            Some(PaneClaim { pane, key: row.key(), source: Source::Provider, on_screen, is_exiting: true, doubt: None })
        };
        here.filter(is_fading).filter_map(claim).collect()
    }

    /// Takes the provisional row of this agent process. herdr's live handoff renames terminals but keeps processes.
    fn take_provisional(
        &mut self,
        rows: &BTreeMap<Uuid, LocalRow>,
        claim: &PaneClaim,
        session: &WatchedSession,
    ) -> Option<Uuid> {
        let is_provisional = |row: &LocalRow| {
            row.conversation.native_session_id.is_none() && row.conversation.provider == claim.pane.provider
        };
        let own = claim.pane.terminal_key();
        let here = self.0.get_mut(&own);
        let found =
            here.and_then(|ids| take_first(ids, rows, |row| is_provisional(row) && claim.may_share_process(&row.pids)));
        if found.is_some() || !session.has_just_restarted() {
            return found;
        }
        let mut left_behind =
            self.0.iter_mut().filter(|((name, terminal), _)| *name == own.0 && !session.terminals.contains(terminal));
        left_behind
            .find_map(|(_, ids)| take_first(ids, rows, |row| is_provisional(row) && claim.shares_process(&row.pids)))
    }
}

/// Removes the first of `ids` whose row `fits`.
fn take_first(ids: &mut Vec<Uuid>, rows: &BTreeMap<Uuid, LocalRow>, fits: impl Fn(&LocalRow) -> bool) -> Option<Uuid> {
    let at = ids.iter().position(|id| rows.get(id).is_some_and(&fits))?;
    Some(ids.remove(at))
}
