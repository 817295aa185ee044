//! Assigns a row to each conversation in a pane: its existing row, the pane's provisional row, or a new one.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use uuid::Uuid;

use super::{
    changes::{Change, Changes},
    hints::{self, Reports},
    identity::{self, Claim},
    jobs,
    managed::Managed,
    moment::Moment,
    naming,
    row::{Row, id_of},
    session::Session,
};
use crate::{
    model::{EnvironmentId, Source},
    observation::{Evidence, Place, Sighting},
};

/// An exiting agent drops its locks a moment before herdr sees it go. Falling back to herdr's stale id during this
/// time would show a conversation that is not there.
const FADE: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Placement<'a> {
    /// The panes of each row that is in any.
    pub claims: BTreeMap<Uuid, Vec<(Claim<'a>, &'a Session)>>,
    /// The rows that are new or have gained a name.
    pub renamed: BTreeSet<Uuid>,
}

impl Placement<'_> {
    /// Whether a conversation is in a pane that runs one of these processes. An ended managed agent's pane has none.
    pub fn has_process(&self, pids: &[u32]) -> bool {
        self.claims.values().flatten().any(|(claim, _)| claim.continues(pids))
    }

    /// The conversation on screen in the pane that runs one of these processes.
    pub fn shown_by(&self, pids: &[u32]) -> Option<Uuid> {
        let shows = |claim: &Claim| claim.on_screen == Some(true) && claim.continues(pids);
        self.claims.iter().find(|(_, claims)| claims.iter().any(|(claim, _)| shows(claim))).map(|(id, _)| *id)
    }
}

/// What the index remembers beside its rows.
pub struct Known<'a> {
    pub herdr_ids: &'a Reports,
    pub managed: &'a Managed,
    pub environment_id: &'a EnvironmentId,
}

pub fn place<'a>(
    rows: &mut BTreeMap<Uuid, Row>,
    sessions: &'a BTreeMap<String, Session>,
    evidence: &Evidence,
    Known { herdr_ids, managed, environment_id }: Known,
    now: Moment,
    changes: &mut Changes,
) -> Placement<'a> {
    let mut before = LastPlaces::new(rows);
    let mut placement = Placement::default();
    placement.renamed.extend(jobs::admit(rows, sessions, &evidence.jobs, environment_id, now.wall));
    for session in sessions.values() {
        for pane in session.sightings.iter().filter(|pane| !managed.is_orphan(pane)) {
            for claim in claims_of(pane, evidence, herdr_ids, &before, rows, now) {
                // A conversation that the pane may have left must not take the row of the one that it shows.
                let is_in_doubt = claim.source == Source::Herdr && claim.on_screen.is_none();
                let provisional = if is_in_doubt { None } else { before.take_provisional(rows, &claim, session) };
                // The row that `run` made is the pane's until the agent's own id arrives.
                let provisional = provisional.or(managed.ward_at(pane).filter(|id| rows.contains_key(id)));
                let permanent = claim.key.as_ref().map(|key| id_of(environment_id, key));
                let id = permanent.or(provisional).unwrap_or_else(Uuid::new_v4);
                if let Some(old) = provisional.filter(|old| *old != id) {
                    naming::absorb_provisional(rows, old, id, &claim);
                    let environment_id = environment_id.clone();
                    changes.list.push(Change::Removed { id: old, environment_id, replaced_by: Some(id) });
                    placement.renamed.insert(id);
                } else if !rows.contains_key(&id) {
                    rows.insert(id, naming::new_row(rows, id, environment_id, &claim, now.wall));
                    placement.renamed.insert(id);
                }
                placement.claims.entry(id).or_default().push((claim, session));
            }
        }
    }
    for claims in placement.claims.values_mut() {
        drop_agentless_panes(claims);
    }
    changes.new_identity |= !placement.renamed.is_empty();
    placement
}

/// A daemon reports each session to the pane that started it, even once the agent there has exited.
fn drop_agentless_panes(claims: &mut Vec<(Claim, &Session)>) {
    if claims.iter().any(|(claim, _)| claim.source == Source::Provider && !claim.pane.unobserved) {
        claims.retain(|(claim, _)| claim.source != Source::Herdr || !claim.pane.unobserved);
    }
}

/// Returns the conversations in one pane. The one on screen comes first, so that it inherits the provisional row.
fn claims_of<'a>(
    pane: &'a Sighting,
    evidence: &Evidence,
    herdr_ids: &Reports,
    before: &LastPlaces,
    rows: &BTreeMap<Uuid, Row>,
    now: Moment,
) -> Vec<Claim<'a>> {
    if let Some(claims) = jobs::by_viewer(pane, evidence) {
        return claims;
    }
    let mut claims = identity::by_binding(pane, evidence).unwrap_or_else(|| identity::by_evidence(pane, evidence));
    // An agent that has released its conversation while exiting must not be taken for a new agent.
    if claims.iter().all(|claim| claim.key.is_none()) {
        let fading = before.fading(rows, pane, now);
        if !fading.is_empty() {
            claims = fading;
        }
    }
    if claims.is_empty() {
        let hinted = || hints::claims(pane, evidence, herdr_ids, &before.rows_in(rows, pane));
        claims = jobs::despite_herdr(pane, &evidence.jobs).unwrap_or_else(hinted);
    }
    claims.sort_by_key(|claim| claim.on_screen != Some(true));
    claims
}

/// The open rows, by the terminal in which they were last seen.
struct LastPlaces(BTreeMap<Place, Vec<Uuid>>);

impl LastPlaces {
    fn new(rows: &BTreeMap<Uuid, Row>) -> Self {
        let mut places: BTreeMap<Place, Vec<Uuid>> = BTreeMap::new();
        for (id, row) in rows {
            for location in &row.conversation.locations {
                places.entry((location.herdr_session.clone(), location.terminal_id.clone())).or_default().push(*id);
            }
        }
        Self(places)
    }

    fn rows_in<'a>(&self, rows: &'a BTreeMap<Uuid, Row>, pane: &Sighting) -> Vec<&'a Row> {
        self.0.get(&pane.place()).into_iter().flatten().filter_map(|id| rows.get(id)).collect()
    }

    /// The conversations that the agent's own files tied to this pane until a moment ago.
    fn fading<'a>(&self, rows: &BTreeMap<Uuid, Row>, pane: &'a Sighting, now: Moment) -> Vec<Claim<'a>> {
        let here = self.rows_in(rows, pane).into_iter();
        let is_fading = |row: &&Row| {
            row.conversation.provider == pane.provider && row.held_at.is_some_and(|at| now.steady < at + FADE)
        };
        let claim = |row: &Row| {
            // If the row was in two panes, the holder may be in the other pane and still be running.
            let [location] = row.conversation.locations.as_slice() else { return None };
            let on_screen = location.on_screen;
            Some(Claim { pane, key: row.key(), source: Source::Provider, on_screen, is_fading: true, doubt: None })
        };
        here.filter(is_fading).filter_map(claim).collect()
    }

    /// Takes the provisional row of this agent process. herdr's live handoff renames terminals but keeps processes.
    fn take_provisional(&mut self, rows: &BTreeMap<Uuid, Row>, claim: &Claim, session: &Session) -> Option<Uuid> {
        let is_provisional = |row: &Row| {
            row.conversation.native_session_id.is_none() && row.conversation.provider == claim.pane.provider
        };
        let own = claim.pane.place();
        let here = self.0.get_mut(&own);
        let found = here.and_then(|ids| take(ids, rows, |row| is_provisional(row) && claim.may_continue(&row.pids)));
        if found.is_some() || !session.is_settling() {
            return found;
        }
        let mut left_behind =
            self.0.iter_mut().filter(|((name, terminal), _)| *name == own.0 && !session.terminals.contains(terminal));
        left_behind.find_map(|(_, ids)| take(ids, rows, |row| is_provisional(row) && claim.continues(&row.pids)))
    }
}

/// Removes the first of `ids` whose row `fits`.
fn take(ids: &mut Vec<Uuid>, rows: &BTreeMap<Uuid, Row>, fits: impl Fn(&Row) -> bool) -> Option<Uuid> {
    let at = ids.iter().position(|id| rows.get(id).is_some_and(&fits))?;
    Some(ids.remove(at))
}
