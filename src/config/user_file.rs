//! A text file that a person also edits.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use super::settings::MAX_CONFIG_BYTES;
use crate::{
    model::{Error, Result},
    platform::files::{self, Survive},
};

/// Saving keeps the file's line ends and permissions, and writes through a symbolic link.
pub struct UserFile {
    pub path: PathBuf,
    pub original: String,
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
        Ok(Self { path, original })
    }

    /// Returns whether anything changed.
    pub fn save(&self, text: &str) -> Result<bool> {
        let mut text = text.replace("\r\n", "\n");
        if self.original.contains("\r\n") {
            text = text.replace('\n', "\r\n");
        }
        if text == self.original {
            return Ok(false);
        }
        let permissions = fs::metadata(&self.path).map(|metadata| metadata.permissions());
        files::create_parent(&self.path)
            .and_then(|()| files::replace(&self.path, text.as_bytes(), Survive::PowerLoss))
            .and_then(|()| permissions.map_or(Ok(()), |permissions| fs::set_permissions(&self.path, permissions)))
            .map_err(|error| Error::file("write", &self.path, error))?;
        Ok(true)
    }
}
