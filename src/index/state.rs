use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{peers::Peer, session::Session};
use crate::model::{
    Availability, Conversation, Environment, EnvironmentState, Evidence, Key, PeerReport, Questions, SessionReport,
    Time,
};

/// Fixed for good: every stored id derives from it.
const ID_NAMESPACE: Uuid = uuid::uuid!("6f1c2d0e-5b7a-4c39-9d84-3e0a71b5c2f6");
/// How many ended conversations are looked for on disk in each round.
const RECHECKS_PER_ROUND: usize = 2;

/// The time on two clocks, because the wall clock can jump and the steady one stops during a suspend.
#[derive(Clone, Copy, Debug, Default)]
pub struct Moment {
    pub wall: Time,
    /// Since the sidecar started.
    pub steady: Duration,
}

/// What is new since the last reconciliation. Empty if only time has passed.
#[derive(Debug, Default)]
pub struct Observation {
    pub sessions: Vec<(String, SessionReport)>,
    /// Gathered after those reads.
    pub evidence: Option<Evidence>,
    pub peer: Option<(String, PeerReport)>,
    /// The id of this environment's t3code, which linking can change.
    pub t3code_id: Option<Option<String>>,
}

#[derive(Debug, Default)]
pub struct State {
    pub(super) environment: Environment,
    pub(super) rows: BTreeMap<Uuid, Row>,
    pub(super) sessions: BTreeMap<String, Session>,
    pub(super) evidence: Evidence,
    pub(super) peers: Vec<Peer>,
    pub(super) last: Option<Moment>,
    /// On the steady clock. A clock that has just jumped must not age rows out.
    pub(super) no_expiry_until: Duration,
}

#[derive(Clone, Debug, Default)]
pub struct Row {
    pub conversation: Arc<Conversation>,
    /// The herdr session in which it was last seen.
    pub session: String,
    /// The processes of the agent's run. Cleared once they are known to be gone.
    pub pids: Vec<u32>,
    /// When the agent's own files last tied it to a pane, on the steady clock.
    pub held_at: Option<Duration>,
    pub known_since: Option<KnownSince>,
    /// False until a read of this run has found it.
    pub confirmed: bool,
}

/// When `last_known_status` began, and the transcript's revision while it was last seen to hold.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct KnownSince {
    pub at: Time,
    pub revision: String,
}

impl Row {
    pub fn key(&self) -> Option<Key> {
        Some(Key::new(&self.conversation.provider, self.conversation.native_session_id.as_deref()?))
    }
}

pub fn id_of(environment_id: &str, key: &Key) -> Uuid {
    Uuid::new_v5(&ID_NAMESPACE, [environment_id, &key.provider, &key.native_id].join("\0").as_bytes())
}

impl State {
    pub fn new(environment: Environment, peers: impl IntoIterator<Item = String>) -> Self {
        Self { environment, peers: peers.into_iter().map(Peer::unheard).collect(), ..Self::default() }
    }

    /// Lists sessions as unconfirmed until their first report.
    pub fn expect(&mut self, sessions: impl IntoIterator<Item = String>) {
        sessions.into_iter().for_each(|name| _ = self.sessions.entry(name).or_default());
    }

    pub(super) fn conversations(&self) -> impl Iterator<Item = &Arc<Conversation>> {
        self.rows.values().map(|row| &row.conversation).chain(self.peers.iter().flat_map(|peer| &peer.rows))
    }

    /// Our own first.
    pub(super) fn environments(&self) -> Vec<EnvironmentState> {
        let herdr_sessions: Vec<_> = self.sessions.iter().map(|(name, session)| session.describe(name)).collect();
        let availability =
            herdr_sessions.iter().map(|session| session.availability).min().unwrap_or(Availability::Offline);
        let times = herdr_sessions
            .iter()
            .filter(|session| session.availability == availability)
            .filter_map(|session| session.observed_at);
        let own = EnvironmentState {
            environment: self.environment.clone(),
            peer: None,
            availability,
            observed_at: times.min(),
            problem: None,
            herdr_sessions,
        };
        std::iter::once(own).chain(self.peers.iter().map(|peer| peer.state.clone())).collect()
    }

    /// The herdr sessions in which a conversation may still be open.
    pub fn needed_sessions(&self) -> BTreeSet<String> {
        self.rows.values().filter(|row| !row.conversation.is_ended()).map(|row| row.session.clone()).collect()
    }

    /// The peers' environment ids, as last seen.
    pub fn peer_ids(&self) -> BTreeMap<String, String> {
        let known = self.peers.iter().map(|peer| &peer.state).filter(|state| !state.environment.id.is_empty());
        known.map(|state| (state.name().to_owned(), state.environment.id.clone())).collect()
    }

    /// What to ask the agents' files next. Ended rows take turns, by `round`.
    pub(super) fn questions(&self, round: usize) -> Questions {
        let (ended, open): (Vec<&Row>, Vec<&Row>) = self.rows.values().partition(|row| row.conversation.is_ended());
        let turn = ended
            .iter()
            .cycle()
            .skip(round.wrapping_mul(RECHECKS_PER_ROUND) % ended.len().max(1))
            .take(RECHECKS_PER_ROUND);
        Questions {
            open: open.iter().filter_map(|row| row.key()).collect(),
            recheck: turn.filter_map(|row| row.key()).collect(),

            pids: self.rows.values().flat_map(|row| row.pids.iter().copied()).collect(),
            ..Questions::default()
        }
    }
}
