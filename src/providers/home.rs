use std::{
    fs,
    path::{Path, PathBuf},
    time::SystemTime,
};

use crate::{
    model::{EnvironmentKind, Reason},
    platform::{self, files},
    transcript::history::reason_for,
};

/// Pid files and the like are a few hundred bytes.
const MAX_SIDE_FILE_BYTES: u64 = 1 << 20;

pub fn modified_at(path: &Path) -> Option<SystemTime> {
    fs::metadata(path).ok()?.modified().ok()
}

/// The directory that an agent keeps its files in. Nothing outside it is read.
pub struct Home {
    path: PathBuf,
    kind: EnvironmentKind,
}

impl Home {
    pub fn new(path: PathBuf, kind: EnvironmentKind) -> Self {
        Self { path, kind }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn join(&self, relative: impl AsRef<Path>) -> PathBuf {
        self.path.join(relative)
    }

    /// The real path of a regular file that lies within this home.
    pub fn resolve_file(&self, path: &Path) -> Result<PathBuf, Reason> {
        // Most candidates do not exist, which one call can tell.
        let metadata = fs::metadata(path).map_err(|error| match error.kind() {
            std::io::ErrorKind::NotADirectory => Reason::NotFound,
            _ => reason_for(&error),
        })?;
        let (real, root) = path
            .canonicalize()
            .and_then(|real| Ok((real, self.path.canonicalize()?)))
            .map_err(|error| reason_for(&error))?;
        if metadata.is_file() && real.starts_with(&root) && !platform::crosses_wsl_boundary(self.kind, &real) {
            Ok(real)
        } else {
            Err(Reason::Unreadable)
        }
    }

    /// The most recently written of the candidates.
    pub fn newest_file(&self, candidates: impl IntoIterator<Item = PathBuf>) -> Result<PathBuf, Reason> {
        let found = candidates
            .into_iter()
            .map(|path| self.resolve_file(&path))
            .filter(|outcome| *outcome != Err(Reason::NotFound));
        let written = |outcome: &Result<PathBuf, Reason>| modified_at(outcome.as_ref().ok()?);
        found.max_by_key(written).unwrap_or(Err(Reason::NotFound))
    }

    pub fn read_small(&self, path: &Path) -> Option<String> {
        files::read_text(&self.resolve_file(path).ok()?, MAX_SIDE_FILE_BYTES).ok()
    }

    /// The names in a directory. There are none if it cannot be listed or lies across the WSL boundary.
    pub fn names_in(&self, directory: &Path) -> impl Iterator<Item = String> + use<> {
        let listing =
            (!platform::crosses_wsl_boundary(self.kind, directory)).then(|| fs::read_dir(directory).ok()).flatten();
        listing.into_iter().flatten().filter_map(|entry| entry.ok()?.file_name().into_string().ok())
    }

    pub fn paths_in(&self, directory: PathBuf) -> impl Iterator<Item = PathBuf> + use<> {
        self.names_in(&directory).map(move |name| directory.join(name))
    }
}
