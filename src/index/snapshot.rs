//! The rows as they are kept across restarts.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    sync::Arc,
};

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{
    peer_rows::PeerRows,
    row::{LocalRow, StatusSince},
    state::IndexState,
};
use crate::model::{Availability, Conversation, EnvironmentId, Time};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct IndexSnapshot {
    pub environment_id: EnvironmentId,
    pub conversations: Vec<Arc<Conversation>>,
    pub(super) runs: BTreeMap<Uuid, SavedRowState>,
    /// Where each herdr session was, since `HERDR_SOCKET_PATH` can put one anywhere.
    pub(super) sockets: BTreeMap<String, PathBuf>,
    pub(super) peers: Vec<PeerRows>,
    /// Identifies one whole save; a `recent.json` that names another is out of date. It is nil in a file of 0.1.0.
    #[serde(default)]
    pub(super) generation: Uuid,
}

/// What is saved of a row besides its conversation.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct SavedRowState {
    session: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pids: Vec<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    known_since: Option<StatusSince>,
}

/// A restored row has no requests anyway, and one that was read off the screen may hold a typed secret.
fn without_requests(row: &Arc<Conversation>) -> Arc<Conversation> {
    let mut row = row.clone();
    if !row.requests.is_empty() {
        Arc::make_mut(&mut row).clear_activity();
    }
    row
}

fn peer_without_requests(peer: &PeerRows) -> PeerRows {
    PeerRows { state: peer.state.clone(), rows: peer.rows.iter().map(without_requests).collect() }
}

impl IndexSnapshot {
    pub(super) fn of(state: &IndexState) -> Self {
        let run = |row: &LocalRow| SavedRowState {
            session: row.session.clone(),
            pids: row.pids.clone(),
            known_since: row.status_since.clone(),
        };
        // JSON cannot hold a path that is not text.
        let sessions = state.sessions.iter().filter(|(_, session)| session.socket.to_str().is_some());
        Self {
            environment_id: state.environment.id.clone(),
            conversations: state.rows.values().map(|row| without_requests(&row.conversation)).collect(),
            runs: state.rows.iter().map(|(id, row)| (*id, run(row))).collect(),
            sockets: sessions.map(|(name, session)| (name.clone(), session.socket.clone())).collect(),
            peers: state.peers.iter().map(peer_without_requests).collect(),
            generation: Uuid::nil(),
        }
    }

    /// The herdr sessions in which a conversation was open.
    pub fn needed_sessions(&self) -> BTreeSet<String> {
        let open = self.conversations.iter().filter(|row| !row.is_ended());
        open.filter_map(|row| Some(self.runs.get(&row.id)?.session.clone())).collect()
    }

    /// The sockets of the sessions in [`Self::needed_sessions`].
    pub fn needed_sockets(&self) -> BTreeMap<String, PathBuf> {
        let needed = self.needed_sessions();
        self.sockets.clone().into_iter().filter(|(name, _)| needed.contains(name)).collect()
    }

    /// Every row is restored as stale, because nothing has confirmed it since it was saved.
    pub fn restore(mut self, state: &mut IndexState, now: Time) {
        for mut conversation in self.conversations {
            let run = self.runs.remove(&conversation.id);
            // An open row whose session is not watched would seem offline forever.
            if !conversation.is_ended() && run.as_ref().is_some_and(|run| !state.sessions.contains_key(&run.session)) {
                tracing::debug!(id = %conversation.id, "dropping an open row whose herdr session is no longer watched");
                continue;
            }
            Arc::make_mut(&mut conversation).lose_contact(Availability::Stale, now);
            for location in &conversation.locations {
                if let Some(session) = state.sessions.get_mut(&location.herdr_session) {
                    session.terminals.insert(location.terminal_id.clone());
                    session.observed_at = session.observed_at.max(Some(conversation.observed_at));
                }
            }
            let SavedRowState { session, pids, known_since } = run.unwrap_or_default();
            state.rows.insert(
                conversation.id,
                LocalRow { conversation, session, pids, status_since: known_since, ..LocalRow::default() },
            );
        }
        for stored in self.peers {
            if let Some(peer) = state.peers.iter_mut().find(|peer| peer.state.peer == stored.state.peer) {
                *peer = stored;
                peer.lose_contact(Availability::Stale, now);
            }
        }
    }
}
