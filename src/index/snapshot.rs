//! `snapshot.json`: the rows, kept across restarts.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{
    peers::Peer,
    state::{KnownSince, Row, State},
};
use crate::{
    model::{Availability, Conversation, Error, Result, Time},
    platform::stored::{self, Stored},
};

pub const FILE: &str = "snapshot.json";

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Snapshot {
    pub environment_id: String,
    pub conversations: Vec<Arc<Conversation>>,
    runs: BTreeMap<Uuid, Run>,
    /// Where each herdr session was, since `HERDR_SOCKET_PATH` can put one anywhere.
    pub sockets: BTreeMap<String, PathBuf>,
    peers: Vec<Peer>,
}

/// What a row remembers beyond what it shows.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct Run {
    session: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pids: Vec<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    known_since: Option<KnownSince>,
}

impl Snapshot {
    /// A damaged file is set aside and reads as none. The second value says so.
    pub fn load(state_dir: &Path) -> Result<(Option<Self>, Option<String>)> {
        match stored::load(&state_dir.join(FILE))? {
            Stored::Absent => Ok((None, None)),
            Stored::Found(snapshot) => Ok((Some(snapshot), None)),
            Stored::Damaged(cause) => {
                Ok((None, Some(format!("{FILE} was damaged ({cause}); {}", set_aside(state_dir, "damaged")?))))
            }
        }
    }

    pub fn of(state: &State, sockets: BTreeMap<String, PathBuf>) -> Self {
        Self {
            environment_id: state.environment.id.clone(),
            conversations: state.rows.values().map(|row| row.conversation.clone()).collect(),
            runs: state
                .rows
                .iter()
                .map(|(id, row)| {
                    (
                        *id,
                        Run {
                            session: row.session.clone(),
                            pids: row.pids.clone(),
                            known_since: row.known_since.clone(),
                        },
                    )
                })
                .collect(),
            sockets: sockets.into_iter().filter(|(_, socket)| socket.to_str().is_some()).collect(),
            peers: state.peers.clone(),
        }
    }

    /// The herdr sessions in which a conversation was open.
    pub fn needed_sessions(&self) -> std::collections::BTreeSet<String> {
        let open = self.conversations.iter().filter(|row| !row.is_ended());
        open.filter_map(|row| Some(self.runs.get(&row.id)?.session.clone())).collect()
    }

    /// Drops the open rows of herdr sessions that are no longer watched, which would seem offline for good.
    pub fn keep_sessions(&mut self, is_watched: impl Fn(&str) -> bool) {
        self.conversations
            .retain(|row| row.is_ended() || self.runs.get(&row.id).is_none_or(|run| is_watched(&run.session)));
    }

    /// Everything comes back stale: it was true once, and nobody has confirmed it since.
    pub fn restore(mut self, state: &mut State, now: Time) {
        for mut conversation in self.conversations {
            Arc::make_mut(&mut conversation).lose_contact(Availability::Stale, now);
            let Run { session, pids, known_since } = self.runs.remove(&conversation.id).unwrap_or_default();
            for location in &conversation.locations {
                if let Some(session) = state.sessions.get_mut(&location.herdr_session) {
                    session.terminals.insert(location.terminal_id.clone());
                    session.observed_at = session.observed_at.max(Some(conversation.observed_at));
                }
            }
            state.rows.insert(conversation.id, Row { conversation, session, pids, known_since, ..Row::default() });
        }
        for stored in self.peers {
            if let Some(peer) = state.peers.iter_mut().find(|peer| peer.state.peer == stored.state.peer) {
                let mut listing = stored.listing();
                drop(stored);
                listing.lose_contact(Availability::Stale, now);
                peer.rows = listing.conversations;
                listing.environments.pop().into_iter().for_each(|state| peer.state = state);
            }
        }
    }
}

/// Renames the file so that nothing is lost, and says where to.
pub fn set_aside(state_dir: &Path, why: &str) -> Result<String> {
    let (path, aside) = (state_dir.join(FILE), state_dir.join(format!("{FILE}.{why}-{}", Time::now().millis())));
    std::fs::rename(&path, &aside).map_err(|error| Error::file("set aside", &path, error))?;
    Ok(format!("it was moved to {}", aside.display()))
}
