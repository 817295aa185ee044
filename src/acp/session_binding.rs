//! Which conversation a session shows. This is saved, because a client may return to a thread in a new process.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{
    model::{Code, Error, Result},
    platform::{
        Dirs, files,
        state_file::{self, StateFile},
    },
};

/// The prefix of the ids that `session/new` creates. Any other session id is a conversation's own id.
const THREAD_PREFIX: &str = "thread-";

#[derive(Serialize, Deserialize)]
struct SessionBinding {
    conversation_id: Uuid,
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

/// Returns the id of the session's conversation, or `None` if the session is not bound yet.
pub fn load(dirs: &Dirs, session_id: &str) -> Result<Option<Uuid>> {
    let id = parse_session_id(session_id)?;
    if !is_thread(session_id) {
        return Ok(Some(id));
    }
    let file = binding_file(dirs, id);
    match state_file::load::<SessionBinding>(&file)? {
        StateFile::Found(binding) => Ok(Some(binding.conversation_id)),
        StateFile::Absent => Ok(None),
        StateFile::Damaged(cause) => Err(Error::file("read", &file, format!("{cause}; start a new thread"))),
    }
}

pub fn save(dirs: &Dirs, session_id: &str, conversation_id: Uuid) -> Result<()> {
    let file = binding_file(dirs, parse_session_id(session_id)?);
    files::create_parent(&file).map_err(|error| Error::file("write", &file, error))?;
    state_file::save(&file, &SessionBinding { conversation_id })
}
