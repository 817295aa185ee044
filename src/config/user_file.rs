//! A text file that a person also edits.

use std::{
    io,
    path::{Path, PathBuf},
};

use super::settings::MAX_CONFIG_BYTES;
use crate::{
    model::{Error, Result},
    platform::files,
};

/// Saving keeps the file's line ends and permissions, and writes through a symbolic link.
pub struct UserFile {
    pub path: PathBuf,
    pub original: String,
    pub uses_crlf: bool,
}

impl UserFile {
    /// A missing file is treated as empty.
    pub fn open(path: &Path) -> Result<Self> {
        // Dotfile managers make these files symbolic links, which an atomic replacement would break.
        let path = if path.is_symlink() {
            path.canonicalize().map_err(|error| Error::file("follow", path, error))?
        } else {
            path.to_owned()
        };
        let original = match files::read_text(&path, MAX_CONFIG_BYTES) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
            other => other.map_err(|error| Error::file("read", &path, error))?,
        };
        Ok(Self { path, uses_crlf: original.contains("\r\n"), original })
    }

    /// Returns whether anything changed.
    pub fn save(&self, text: &str) -> Result<bool> {
        let mut text = text.replace("\r\n", "\n");
        if text == self.original.replace("\r\n", "\n") {
            return Ok(false);
        }
        if self.uses_crlf {
            text = text.replace('\n', "\r\n");
        }
        files::create_parent(&self.path)
            .and_then(|()| files::rewrite(&self.path, text.as_bytes()))
            .map_err(|error| Error::file("write", &self.path, error))?;
        Ok(true)
    }
}
