//! Everything that the index knows. Plain data: only [`reconcile`](super::reconcile::reconcile) changes it.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc, time::Duration};

use uuid::Uuid;

use super::{
    bridge_reports::BridgeReports,
    clock::ClockReading,
    managed_rows::ManagedAgents,
    peer_rows::PeerRows,
    reported_session_ids::HerdrIds,
    row::{LocalRow, conversation_id},
    watched_session::WatchedSession,
};
use crate::{
    model::{Availability, Conversation, ConversationKey, Environment, EnvironmentId, EnvironmentState},
    observation::{FileEvidence, ScreenFindings, ShownThread, TerminalKey, WatchList},
};

/// How many ended conversations are looked for on disk in each round.
const RECHECKS_PER_ROUND: usize = 2;

#[derive(Debug, Default)]
pub struct IndexState {
    pub(super) environment: Environment,
    /// Our own conversations. A row is removed when it expires, or when it was provisional and has got its real id.
    pub(super) rows: BTreeMap<Uuid, LocalRow>,
    /// The herdr sessions that are watched, by name.
    pub(super) sessions: BTreeMap<String, WatchedSession>,
    /// What the agents' files last said. Each scan replaces it whole.
    pub(super) evidence: FileEvidence,
    pub(super) bridges: BridgeReports,
    pub(super) screens: BTreeMap<TerminalKey, ScreenFindings>,
    pub(super) managed: ManagedAgents,
    /// Which process was running when herdr got each pane's session id.
    pub(super) herdr_ids: HerdrIds,
    /// One for each configured peer.
    pub(super) peers: Vec<PeerRows>,
    pub(super) last_reconciled: Option<ClockReading>,
    /// No row expires by age until this steady time, because the wall clock has just jumped.
    pub(super) no_expiry_until: Duration,
}

impl IndexState {
    pub fn new(environment: Environment, peers: impl IntoIterator<Item = String>) -> Self {
        Self { environment, peers: peers.into_iter().map(PeerRows::new).collect(), ..Self::default() }
    }

    /// Lists sessions as unconfirmed until their first report.
    pub fn expect_sessions(&mut self, sockets: BTreeMap<String, PathBuf>) {
        for (name, socket) in sockets {
            self.sessions.entry(name).or_default().socket = socket;
        }
    }

    pub(super) fn conversations(&self) -> impl Iterator<Item = &Arc<Conversation>> {
        self.rows.values().map(|row| &row.conversation).chain(self.peers.iter().flat_map(|peer| &peer.rows))
    }

    /// Returns the conversation that each agent process belongs to.
    pub(super) fn rows_by_pid(&self) -> BTreeMap<u32, Uuid> {
        let mut agents = BTreeMap::new();
        for holder in &self.evidence.holders {
            agents.insert(holder.pid, conversation_id(&self.environment.id, &holder.key));
        }
        // If a process holds several conversations, the one on screen is inserted last and so wins.
        let mut open: Vec<&LocalRow> = self.rows.values().filter(|row| !row.conversation.is_ended()).collect();
        open.sort_by_key(|row| row.conversation.screen_location().is_some());
        for row in open {
            agents.extend(row.pids.iter().map(|pid| (*pid, row.conversation.id)));
        }
        agents
    }

    /// The threads that may be acted on.
    pub(super) fn shown_threads(&self) -> Vec<ShownThread> {
        let shown = |(key, server): (&ConversationKey, &Option<PathBuf>)| {
            let row = self.rows.get(&conversation_id(&self.environment.id, key))?;
            let agent_pid = *row.pids.first()?;
            row.conversation.refusal().is_none().then(|| ShownThread {
                key: key.clone(),
                agent_pid,
                server: server.clone(),
                is_managed: row.conversation.managed,
            })
        };
        self.evidence.servers.iter().filter_map(shown).collect()
    }

    /// Our own environment comes first, and then the peers.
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

    /// The peers' environment ids, as last seen.
    pub fn peer_ids(&self) -> BTreeMap<String, EnvironmentId> {
        let known = self.peers.iter().map(|peer| &peer.state).filter(|state| !state.environment.id.is_empty());
        known.map(|state| (state.name().to_owned(), state.environment.id.clone())).collect()
    }

    /// Returns what the sources should look at next. Each `round` rechecks a few different ended rows.
    pub(super) fn watch_list(&self, round: usize) -> WatchList {
        let (ended, open): (Vec<&LocalRow>, Vec<&LocalRow>) =
            self.rows.values().partition(|row| row.conversation.is_ended());
        let to_recheck = ended
            .iter()
            .cycle()
            .skip(round.wrapping_mul(RECHECKS_PER_ROUND) % ended.len().max(1))
            .take(RECHECKS_PER_ROUND);
        WatchList {
            sessions: open.iter().map(|row| row.session.clone()).collect(),
            open: open.iter().filter_map(|row| row.key()).collect(),
            recheck: to_recheck.filter_map(|row| row.key()).collect(),
            pids: self.rows.values().flat_map(|row| row.pids.iter().copied()).collect(),
            ..WatchList::default()
        }
    }
}
