//! Reading a listed file from the working tree.

use std::{
    fs::Metadata,
    io::{self, Read},
    path::Path,
};

use super::{change::Mode, repo_path::RepoPath};
use crate::platform::beneath::{self, Opened};

/// git looks for a NUL in this many bytes.
const BINARY_CHECK_BYTES: usize = 8000;

pub struct WorkingFile {
    pub mode: Mode,
    /// The start of the file, or the target of a link.
    pub bytes: Vec<u8>,
    pub size: u64,
    /// Changes when the file is written.
    pub stamp: String,
}

impl WorkingFile {
    /// `limit` is given the file's size, and says how much of it to read.
    pub fn read(root: &Path, path: &RepoPath, limit: impl FnOnce(u64) -> u64) -> io::Result<Self> {
        match beneath::open(root, &path.to_path())? {
            Opened::File(file) => {
                let metadata = file.metadata()?;
                let size = metadata.len();
                let mut bytes = Vec::new();
                file.take(limit(size).max(BINARY_CHECK_BYTES as u64)).read_to_end(&mut bytes)?;
                let mode = if is_executable(&metadata) { Mode::Executable } else { Mode::File };
                Ok(Self { mode, bytes, size, stamp: format!("{size} {:?}", metadata.modified()?) })
            }
            Opened::Link(bytes) => Ok(Self { mode: Mode::Link, size: bytes.len() as u64, bytes, stamp: String::new() }),
            Opened::Other => Err(io::Error::other("it is not a regular file")),
        }
    }

    pub fn is_whole(&self) -> bool {
        self.bytes.len() as u64 >= self.size
    }

    pub fn is_binary(&self) -> bool {
        self.bytes[..self.bytes.len().min(BINARY_CHECK_BYTES)].contains(&0)
    }

    pub fn lines(&self) -> impl Iterator<Item = &[u8]> {
        self.bytes.split_inclusive(|byte| *byte == b'\n')
    }
}

#[cfg(unix)]
fn is_executable(metadata: &Metadata) -> bool {
    std::os::unix::fs::MetadataExt::mode(metadata) & 0o100 != 0
}

#[cfg(not(unix))]
fn is_executable(_: &Metadata) -> bool {
    false
}
