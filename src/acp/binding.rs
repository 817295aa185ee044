//! Which conversation a session shows. This is saved, because a client may return to a thread in a new process.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{
    model::{Code, Error, Result},
    platform::{
        Dirs, files,
        stored::{self, Stored},
    },
};

/// The prefix of the ids that `session/new` creates. Any other session id is a conversation's own id.
const PREFIX: &str = "thread-";

#[derive(Serialize, Deserialize)]
struct Binding {
    conversation_id: Uuid,
}

pub fn new_session_id() -> String {
    format!("{PREFIX}{}", Uuid::new_v4())
}

pub fn is_thread(session_id: &str) -> bool {
    session_id.starts_with(PREFIX)
}

fn uuid_in(session_id: &str) -> Result<Uuid> {
    let unknown = |_| Code::NotFound.because("no_such_session", "no session has that id; session/list gives them");
    session_id.strip_prefix(PREFIX).unwrap_or(session_id).parse().map_err(unknown)
}

fn file(dirs: &Dirs, thread: Uuid) -> PathBuf {
    dirs.state.join("acp").join(format!("{thread}.json"))
}

/// Returns the id of the session's conversation, or `None` if the session is not bound yet.
pub fn load(dirs: &Dirs, session_id: &str) -> Result<Option<Uuid>> {
    let id = uuid_in(session_id)?;
    if !is_thread(session_id) {
        return Ok(Some(id));
    }
    let file = file(dirs, id);
    match stored::load::<Binding>(&file)? {
        Stored::Found(binding) => Ok(Some(binding.conversation_id)),
        Stored::Absent => Ok(None),
        Stored::Damaged(cause) => Err(Error::file("read", &file, format!("{cause}; start a new thread"))),
    }
}

pub fn save(dirs: &Dirs, session_id: &str, conversation_id: Uuid) -> Result<()> {
    let file = file(dirs, uuid_in(session_id)?);
    files::create_parent(&file).map_err(|error| Error::file("write", &file, error))?;
    stored::save(&file, &Binding { conversation_id })
}
