//! From observations to rows. No clock, file or socket is touched here.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::Duration,
};

use uuid::Uuid;

use super::{
    identity::{self, Claim},
    session::Session,
    state::{KnownSince, Moment, Observation, Row, State, id_of},
    truth::{self, Known},
};
use crate::model::{
    Availability, Conversation, Holder, OwnerKind, Reason, SessionReport, Sighting, Source, Status, View, text::slug,
};

const KEEP_FOR: Duration = Duration::from_secs(30 * 24 * 3600);
pub const MAX_KEPT: usize = 5000;
/// An agent drops its locks a moment before herdr sees it go. Falling back to herdr's stale id then would show a ghost.
const FADE: Duration = Duration::from_secs(2);
/// A step of the wall clock that is this much longer than the steady clock's may be a wrong clock.
const CLOCK_JUMP: Duration = Duration::from_secs(3600);
/// Ended rows stop watching their processes after this long, since pids are reused.
const WATCH_ENDED_RUN: Duration = Duration::from_secs(600);

#[derive(Debug)]
pub enum Change {
    Row(Arc<Conversation>),
    Removed { id: Uuid, environment_id: String, replaced_by: Option<Uuid> },
}

#[derive(Debug, Default)]
pub struct Changes {
    pub list: Vec<Change>,
    /// An id or path was given out, and must be on disk before anyone sees it.
    pub new_identity: bool,
}

pub fn reconcile(state: &mut State, observation: Observation, now: Moment) -> Changes {
    let mut changes = Changes::default();
    for (name, report) in observation.sessions {
        match report {
            SessionReport::Read(read) => state.sessions.entry(name).or_default().answered(read, now),
            SessionReport::Failed(availability, problem) => {
                state.sessions.entry(name).or_default().failed(availability, problem)
            }
            SessionReport::Forgotten => _ = state.sessions.remove(&name),
        }
    }
    state.sessions.values_mut().for_each(|session| session.age(now));
    if let Some(id) = observation.t3code_id {
        state.environment.t3code_environment_id = id;
    }
    if let Some(evidence) = observation.evidence {
        state.evidence = evidence;
    }
    if let Some((name, report)) = observation.peer
        && let Some(peer) = state.peers.iter_mut().find(|peer| peer.state.name() == name)
    {
        peer.apply(report, |id| state.rows.contains_key(id), now.wall, &mut changes);
    }
    update_rows(state, now, &mut changes);
    expire(state, now, &mut changes);
    changes
}

fn update_rows(state: &mut State, now: Moment, changes: &mut Changes) {
    let State { environment, rows, sessions, evidence, .. } = state;
    let mut placed = Placed::new(rows);
    let mut claims: BTreeMap<Uuid, Vec<(Claim, &Session)>> = BTreeMap::new();
    let mut reshaped = Vec::new();
    for (session, sighting) in
        sessions.values().flat_map(|session| session.sightings.iter().map(move |sighting| (session, sighting)))
    {
        let mut found = identity::by_evidence(sighting, evidence);
        if found.is_empty() {
            found = placed.fading(rows, sighting, now);
        }
        if found.is_empty() {
            found.push(identity::by_herdr(sighting));
        }
        // The one on screen inherits the pane's provisional row.
        found.sort_by_key(|claim| claim.on_screen != Some(true));
        for claim in found {
            let provisional = placed.take_provisional(rows, &claim, session);
            let id =
                claim.key.as_ref().map(|key| id_of(&environment.id, key)).or(provisional).unwrap_or_else(Uuid::new_v4);
            if let Some(old) = provisional.filter(|old| *old != id) {
                absorb_provisional(rows, old, id, &claim);
                changes.list.push(Change::Removed {
                    id: old,
                    environment_id: environment.id.clone(),
                    replaced_by: Some(id),
                });
                reshaped.push(id);
            } else if !rows.contains_key(&id) {
                rows.insert(id, new_row(rows, id, &environment.id, &claim, now));
                reshaped.push(id);
            }
            claims.entry(id).or_default().push((claim, session));
        }
    }
    changes.new_identity |= !reshaped.is_empty();

    let mut holders: HashMap<Uuid, Vec<&Holder>> = HashMap::new();
    evidence
        .holders
        .iter()
        .for_each(|holder| holders.entry(id_of(&environment.id, &holder.key)).or_default().push(holder));
    let rechecked: BTreeMap<Uuid, Option<Reason>> =
        evidence.rechecked.iter().map(|(key, reason)| (id_of(&environment.id, key), *reason)).collect();
    let panes: Vec<&Sighting> = sessions.values().flat_map(|session| &session.sightings).collect();
    let is_stale =
        |name: &String| sessions.get(name).is_some_and(|session| session.availability == Availability::Stale);
    for (id, row) in rows.iter_mut() {
        let (claims, holders, session) = (claims.get(id), holders.get(id), sessions.get(&row.session));
        let availability = session.map_or(Availability::Offline, |session| session.availability);
        let is_at_rest =
            row.conversation.is_ended() && row.pids.is_empty() && row.conversation.availability == availability;
        // Thousands of rows are like this, and must cost next to nothing.
        if is_at_rest && claims.is_none() && holders.is_none() && !rechecked.contains_key(id) {
            continue;
        }
        let known = Known {
            facts: row.key().and_then(|key| evidence.facts.get(&key)),
            holders: holders.map_or(&[], Vec::as_slice),
            panes: &panes,
            unseen: row
                .conversation
                .locations
                .iter()
                .filter(|location| is_stale(&location.herdr_session))
                .cloned()
                .collect(),
            run_is_alive: row.pids.iter().any(|pid| evidence.alive.contains(pid)),
            now: now.wall,
        };
        let mut next = match claims {
            Some(claims) => truth::in_panes(
                row,
                &claims.iter().map(|(claim, session)| (claim, *session)).collect::<Vec<_>>(),
                &known,
            ),
            None => truth::in_no_pane(row, session, &known),
        };
        match rechecked.get(id).filter(|_| next.is_ended() && known.facts.is_none()) {
            Some(Some(reason)) => next.views.transcript = View::unavailable(*reason),
            Some(None)
                if next.views.transcript.reason == Some(Reason::NotFound) && next.transcript_revision.is_some() =>
            {
                next.views.transcript = View::AVAILABLE
            }
            _ => {}
        }
        keep_age(row, &mut next);
        remember(row, &next, claims.map_or(&[], Vec::as_slice), &known, now);
        let has_changed = next.differs_from(&row.conversation) || reshaped.contains(id);
        if has_changed || next.observed_at != row.conversation.observed_at {
            row.conversation = Arc::new(next);
        }
        if has_changed {
            changes.list.push(Change::Row(row.conversation.clone()));
        }
    }
}

/// A status that returns after a loss of contact keeps its age, if the transcript shows that nothing happened meanwhile.
fn keep_age(row: &mut Row, next: &mut Conversation) {
    if next.status == Status::Unknown {
        return;
    }
    let has_returned = row.conversation.status == Status::Unknown && row.conversation.last_known_status == next.status;
    if let Some(since) = row
        .known_since
        .as_ref()
        .filter(|since| has_returned && Some(&since.revision) == next.transcript_revision.as_ref())
    {
        next.status_changed_at = since.at;
    }
    let revision = next.transcript_revision.clone().filter(|_| !next.is_ended());
    row.known_since = revision.map(|revision| KnownSince { at: next.status_changed_at, revision });
}

/// Keeps what later rounds need to recognise this run, and to tell when it is over.
fn remember(row: &mut Row, next: &Conversation, claims: &[(Claim, &Session)], known: &Known, now: Moment) {
    if let Some((claim, _)) = claims.first() {
        row.session.clone_from(&claim.sighting.location.herdr_session);
        row.confirmed = true;
        if claims.iter().any(|(claim, _)| claim.source == Source::Provider && !claim.is_fading) {
            row.held_at = Some(now.steady);
        }
        if !claim.run().is_empty() && next.owner.kind != OwnerKind::None {
            row.pids = claim.run();
        }
    }
    if let Some(pid) = next.owner.pid {
        row.pids = vec![pid];
    }
    let has_shared_writer = known.facts.is_some_and(|facts| facts.shared_writer);
    if next.is_ended()
        && (next.owner.kind == OwnerKind::None
            || has_shared_writer
            || now.wall.since(next.observed_at) > WATCH_ENDED_RUN)
    {
        row.pids.clear();
    }
}

/// The open rows, by the terminal in which they were last seen.
struct Placed(BTreeMap<(String, String), Vec<Uuid>>);

impl Placed {
    fn new(rows: &BTreeMap<Uuid, Row>) -> Self {
        let mut placed: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (id, row) in rows {
            for location in &row.conversation.locations {
                placed.entry((location.herdr_session.clone(), location.terminal_id.clone())).or_default().push(*id);
            }
        }
        Self(placed)
    }

    fn key(sighting: &Sighting) -> (String, String) {
        (sighting.location.herdr_session.clone(), sighting.location.terminal_id.clone())
    }

    /// The conversations that the agent's own files tied to this pane until a moment ago.
    fn fading<'a>(&self, rows: &BTreeMap<Uuid, Row>, sighting: &'a Sighting, now: Moment) -> Vec<Claim<'a>> {
        let here = self.0.get(&Self::key(sighting)).into_iter().flatten().filter_map(|id| rows.get(id));
        let is_fading = |row: &&Row| {
            row.conversation.provider == sighting.provider && row.held_at.is_some_and(|at| now.steady < at + FADE)
        };
        let claim = |row: &Row| {
            let location = row
                .conversation
                .locations
                .iter()
                .find(|location| location.terminal_id == sighting.location.terminal_id)?;
            // In two panes, the other one may be the holder's, and still have it.
            (row.conversation.locations.len() == 1).then(|| Claim {
                sighting,
                key: row.key(),
                source: Source::Provider,
                on_screen: location.on_screen,
                is_fading: true,
            })
        };
        here.filter(is_fading).filter_map(claim).collect()
    }

    /// The provisional row of this run of this agent. A live handoff renames the terminal but keeps the processes.
    fn take_provisional(&mut self, rows: &BTreeMap<Uuid, Row>, claim: &Claim, session: &Session) -> Option<Uuid> {
        let mut take = |place: &(String, String), fits: &dyn Fn(&[u32]) -> bool| {
            let ids = self.0.get_mut(place)?;
            let is_it = |row: &Row| {
                row.conversation.native_session_id.is_none()
                    && row.conversation.provider == claim.sighting.provider
                    && fits(&row.pids)
            };
            let at = ids.iter().position(|id| rows.get(id).is_some_and(is_it))?;
            Some(ids.remove(at))
        };
        let own = Self::key(claim.sighting);
        take(&own, &|pids| claim.may_continue(pids)).or_else(|| {
            let left_behind =
                rows.values().filter(|_| session.is_settling()).flat_map(|row| &row.conversation.locations);
            let mut left_behind = left_behind.filter(|location| {
                location.herdr_session == own.0 && !session.terminals.contains(&location.terminal_id)
            });
            left_behind.find_map(|location| {
                take(&(own.0.clone(), location.terminal_id.clone()), &|pids| claim.continues(pids))
            })
        })
    }
}

fn new_row(rows: &BTreeMap<Uuid, Row>, id: Uuid, environment_id: &str, claim: &Claim, now: Moment) -> Row {
    let location = &claim.sighting.location;
    let plain = format!("unmanaged/{}/{}", slug(&location.herdr_session), slug(&location.pane_id));
    let is_taken = |path: &String| {
        rows.values().any(|row| row.conversation.path == *path || row.conversation.aliases.contains(path))
    };
    let hex = id.simple().to_string();
    let path = [plain.clone(), format!("{plain}_{}", &hex[..6])]
        .into_iter()
        .find(|path| !is_taken(path))
        .unwrap_or_else(|| format!("{plain}_{hex}"));
    let mut conversation = Conversation {
        id,
        path,
        environment_id: environment_id.to_owned(),
        provider: claim.sighting.provider.clone(),
        native_session_id: claim.key.as_ref().map(|key| key.native_id.clone()),
        origin: "herdr".to_owned(),
        status_changed_at: now.wall,
        ..Conversation::default()
    };
    conversation.views.transcript = View::unavailable(Reason::NotFound);
    Row { conversation: Arc::new(conversation), ..Row::default() }
}

/// The native id has arrived. A row that the conversation already had keeps its path; the provisional names keep resolving.
fn absorb_provisional(rows: &mut BTreeMap<Uuid, Row>, old: Uuid, id: Uuid, claim: &Claim) {
    let Some(provisional) = rows.remove(&old) else { return };
    let old_path = provisional.conversation.path.clone();
    let row = Arc::make_mut(&mut rows.entry(id).or_insert(provisional).conversation);
    if row.id == old {
        (row.id, row.title, row.native_session_id) = (id, None, claim.key.as_ref().map(|key| key.native_id.clone()));
    }
    row.aliases.push(old.to_string());
    if row.path != old_path {
        row.aliases.push(old_path);
    }
}

fn expire(state: &mut State, now: Moment, changes: &mut Changes) {
    if state.last.replace(now).is_some_and(|last| now.wall.since(last.wall) > now.steady - last.steady + CLOCK_JUMP) {
        state.no_expiry_until = now.steady + CLOCK_JUMP;
    }
    // An open row is not given up before its session has had the chance to confirm it.
    let is_closed = |row: &Row| {
        let is_unseen = || {
            row.conversation.availability != Availability::Live
                && state.sessions.get(&row.session).is_none_or(Session::has_reported)
        };
        row.conversation.is_ended() || is_unseen()
    };
    let is_old = |row: &Conversation| now.steady >= state.no_expiry_until && now.wall.since(row.observed_at) > KEEP_FOR;
    let closed = || state.rows.values().filter(|row| is_closed(row)).map(|row| &row.conversation);
    let (count, old) = closed().fold((0, 0), |(count, old), row| (count + 1, old + usize::from(is_old(row))));
    let excess = old.max(usize::saturating_sub(count, MAX_KEPT));
    if excess == 0 {
        return;
    }
    let mut doomed: Vec<_> = closed().map(|row| (!is_old(row), !row.is_ended(), row.observed_at, row.id)).collect();
    doomed.select_nth_unstable(excess - 1);
    for (.., id) in doomed.into_iter().take(excess) {
        state.rows.remove(&id);
        changes.list.push(Change::Removed { id, environment_id: state.environment.id.clone(), replaced_by: None });
    }
}
