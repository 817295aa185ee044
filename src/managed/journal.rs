//! The files of `managed/` in the state directory: one record for each agent, and what its launcher needs. All blocks.

use std::{
    fs,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::agent::Agent;
use crate::{
    model::{Code, Error, Result, short_id},
    platform::files::{self, Survive},
};

const FORMAT: u64 = 1;
const LAUNCH: &str = "launch";
const RECORD: &str = "json";

#[derive(Serialize, Deserialize)]
struct Marked<T> {
    format: u64,
    agent: T,
}

#[derive(Clone, Debug)]
pub struct Journal {
    pub folder: PathBuf,
}

impl Journal {
    pub fn new(state_dir: &Path) -> Self {
        Self { folder: state_dir.join("managed") }
    }

    fn file(&self, id: Uuid, extension: &str) -> PathBuf {
        self.folder.join(format!("{id}.{extension}"))
    }

    fn files(&self, extension: &str) -> impl Iterator<Item = PathBuf> {
        let paths = fs::read_dir(&self.folder).into_iter().flatten().flatten().map(|entry| entry.path());
        paths.filter(move |path| path.extension().is_some_and(|own| own == extension))
    }

    /// Whoever removes it may start the agent, and so only one can.
    pub fn launch_file(&self, id: Uuid) -> PathBuf {
        self.file(id, LAUNCH)
    }

    /// Empty if the agent exited well, and otherwise says how it did not.
    pub fn exit_file(&self, id: Uuid) -> PathBuf {
        self.file(id, "exit")
    }

    /// Of a Codex's own server. Short, as a socket's path must be.
    pub fn socket(&self, id: Uuid) -> PathBuf {
        self.folder.join(format!("{}.sock", short_id(id)))
    }

    /// A damaged record is left where it is, so that its pane shows as an orphan.
    pub fn load(&self) -> Result<Vec<Agent>> {
        files::sweep(&self.folder);
        // A crash in the middle of a `run` can leave an environment that no agent will take.
        for path in self.files(LAUNCH).filter(|path| !path.with_extension(RECORD).exists()) {
            let _ = files::remove(&path);
        }
        let mut agents = Vec::new();
        for path in self.files(RECORD) {
            let bytes = fs::read(&path).map_err(|error| Error::file("read", &path, error))?;
            let header = serde_json::from_slice::<Marked<serde::de::IgnoredAny>>(&bytes);
            if header.is_ok_and(|header| header.format > FORMAT) {
                let message = format!("{} has a newer format; upgrade herdr-spyglass", path.display());
                return Err(Code::EnvironmentError.because("newer_format", message));
            }
            match serde_json::from_slice::<Marked<Agent>>(&bytes) {
                Ok(record) => agents.push(record.agent),
                Err(error) => tracing::warn!("{} is damaged: {error}", path.display()),
            }
        }
        Ok(agents)
    }

    pub fn save(&self, agent: &Agent) -> Result<()> {
        self.write(&self.file(agent.id, RECORD), &Marked { format: FORMAT, agent })
    }

    pub fn write(&self, path: &Path, content: &impl Serialize) -> Result<()> {
        let write = || {
            files::create_private_dir(&self.folder)?;
            files::replace(path, &serde_json::to_vec(content)?, Survive::PowerLoss)
        };
        write().map_err(|error| Error::file("write", path, error))
    }

    /// Removes all of an agent's files but its record.
    pub fn tidy(&self, id: Uuid) {
        for path in [self.launch_file(id), self.exit_file(id), self.socket(id)] {
            let _ = files::remove(&path);
        }
    }

    pub fn forget(&self, id: Uuid) {
        self.tidy(id);
        let _ = files::remove(&self.file(id, RECORD));
    }
}
