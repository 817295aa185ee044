//! Which conversation a session shows, and how far. This is saved, because a client may return to a thread in a new process.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{
    model::{Code, Entry, Error, Result, Time, fingerprint},
    platform::{
        Dirs, files,
        state_file::{self, StateFile},
    },
};

/// The prefix of the ids that `session/new` creates. Any other session id is a conversation's own id.
const THREAD_PREFIX: &str = "thread-";

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct SessionBinding {
    pub conversation_id: Uuid,
    /// This is `None` if it is not known what the thread has shown.
    #[serde(default)]
    pub last_shown: Option<LastShown>,
}

/// The newest entry that a thread has shown. The default stands for none.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct LastShown {
    entry_id: String,
    at: Option<Time>,
    text_fingerprint: u64,
}

impl LastShown {
    /// Moves on to the newest of these entries. An older entry that was rewritten does not move it back.
    pub fn advance(&mut self, entries: &[Entry]) {
        for entry in entries {
            if entry.at.is_none() || entry.at >= self.at {
                self.entry_id.clone_from(&entry.id);
                self.at = entry.at.or(self.at);
                self.text_fingerprint = fingerprint(entry.text.as_bytes());
            }
        }
    }

    /// How many of these entries, counted from the oldest, have been shown.
    pub fn count_shown(&self, entries: &[Entry]) -> usize {
        let has_grown =
            |entry: &Entry| entry.is_answer() && fingerprint(entry.text.as_bytes()) != self.text_fingerprint;
        match entries.iter().rposition(|entry| entry.id == self.entry_id) {
            Some(index) if has_grown(&entries[index]) => index,
            Some(index) => index + 1,
            // The entry has been undone, or is older than all of these.
            None => entries.iter().rposition(|entry| entry.at.is_some() && entry.at <= self.at).map_or(0, |at| at + 1),
        }
    }
}

pub fn new_session_id() -> String {
    format!("{THREAD_PREFIX}{}", Uuid::new_v4())
}

pub fn is_thread(session_id: &str) -> bool {
    session_id.starts_with(THREAD_PREFIX)
}

fn parse_session_id(session_id: &str) -> Result<Uuid> {
    let unknown = |_| Code::NotFound.because("no_such_session", "no session has that id; session/list gives them");
    session_id.strip_prefix(THREAD_PREFIX).unwrap_or(session_id).parse().map_err(unknown)
}

fn binding_file(dirs: &Dirs, thread: Uuid) -> PathBuf {
    dirs.state.join("acp").join(format!("{thread}.json"))
}

/// Returns `None` if the session is not bound yet.
pub fn load(dirs: &Dirs, session_id: &str) -> Result<Option<SessionBinding>> {
    let id = parse_session_id(session_id)?;
    if !is_thread(session_id) {
        return Ok(Some(SessionBinding { conversation_id: id, last_shown: None }));
    }
    let file = binding_file(dirs, id);
    match state_file::load::<SessionBinding>(&file)? {
        StateFile::Found(binding) => Ok(Some(binding)),
        StateFile::Absent => Ok(None),
        StateFile::Damaged(cause) => Err(Error::file("read", &file, format!("{cause}; start a new thread"))),
    }
}

pub fn save(dirs: &Dirs, session_id: &str, binding: &SessionBinding) -> Result<()> {
    let file = binding_file(dirs, parse_session_id(session_id)?);
    files::create_parent(&file).map_err(|error| Error::file("write", &file, error))?;
    state_file::save(&file, binding)
}
