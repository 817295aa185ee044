//! The files in the state directory's `managed/` that a launcher reads and writes. All file access here blocks.

use std::{
    fs,
    path::{Path, PathBuf},
};

use uuid::Uuid;

use super::launch_spec::LaunchSpec;
use crate::{
    model::{Error, Result, short_id},
    platform::files::{self, Survive},
};

const LAUNCH_EXTENSION: &str = "launch";

#[derive(Clone, Debug)]
pub struct LaunchFiles {
    pub folder: PathBuf,
}

impl LaunchFiles {
    pub fn new(state_dir: &Path) -> Self {
        Self { folder: state_dir.join("managed") }
    }

    fn file(&self, id: Uuid, extension: &str) -> PathBuf {
        self.folder.join(format!("{id}.{extension}"))
    }

    /// Only the process that removes this file may start the agent, so the agent starts at most once.
    pub fn launch_file(&self, id: Uuid) -> PathBuf {
        self.file(id, LAUNCH_EXTENSION)
    }

    /// This file is empty if the agent exited successfully, and otherwise describes the failure.
    pub fn exit_file(&self, id: Uuid) -> PathBuf {
        self.file(id, "exit")
    }

    /// A login shell's variables are in this file for a moment.
    pub fn shell_output_file(&self, id: Uuid) -> PathBuf {
        self.file(id, "env")
    }

    /// The socket for an agent that runs with a server of its own. The name is short because socket paths are limited.
    pub fn server_socket(&self, id: Uuid) -> PathBuf {
        self.folder.join(format!("{}.sock", short_id(id)))
    }

    /// A crash during a `run` can leave a launch file that has no agent, with the caller's environment in it.
    pub fn remove_unclaimed(&self, is_on_record: impl Fn(Uuid) -> bool) {
        files::remove_stale_temp_files(&self.folder);
        let paths = fs::read_dir(&self.folder).into_iter().flatten().flatten().map(|entry| entry.path());
        for path in paths.filter(|path| path.extension().is_some_and(|extension| extension == LAUNCH_EXTENSION)) {
            let id = path.file_stem().and_then(|stem| stem.to_str()?.parse().ok());
            if !id.is_some_and(&is_on_record) {
                let _ = files::remove(&path);
            }
        }
    }

    pub fn write_launch_file(&self, id: Uuid, spec: &LaunchSpec) -> Result<()> {
        let path = self.launch_file(id);
        let write = || {
            files::create_parent(&path)?;
            files::replace(&path, &serde_json::to_vec(spec)?, Survive::PowerLoss)
        };
        write().map_err(|error| Error::file("write", &path, error))
    }

    pub fn remove_all(&self, id: Uuid) {
        for path in [self.launch_file(id), self.exit_file(id), self.shell_output_file(id), self.server_socket(id)] {
            let _ = files::remove(&path);
        }
    }
}
