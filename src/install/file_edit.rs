//! One change that we made to someone else's file, and undoing it byte for byte.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::{
    model::{Error, Result},
    platform::files,
};

const MAX_FILE_BYTES: u64 = 4 << 20;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct FileEdit {
    /// For a symbolic link, this is its target.
    pub path: PathBuf,
    /// The earlier bytes in base64, or `None` if there was no file.
    earlier: Option<String>,
    /// The digest of the file as we left it, or `None` if the change was cut short.
    digest: Option<String>,
}

fn digest(bytes: &[u8]) -> String {
    BASE64_STANDARD.encode(Sha256::digest(bytes))
}

fn holds_nothing(value: &Value) -> bool {
    match value {
        Value::Object(fields) => fields.values().all(holds_nothing),
        Value::Array(items) => items.is_empty(),
        _ => false,
    }
}

impl FileEdit {
    /// Returns `None` for a file that cannot be read, since its bytes could not be put back.
    pub fn begin(path: &Path) -> Option<Self> {
        let path = if path.is_symlink() { path.canonicalize().ok()? } else { path.to_owned() };
        let earlier = match files::read_bytes(&path, MAX_FILE_BYTES) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            read => Some(BASE64_STANDARD.encode(read.ok()?)),
        };
        Some(Self { path, earlier, digest: None })
    }

    /// Returns `None` if the file was not written after all.
    pub fn finish(&self) -> Option<Self> {
        let bytes = self.current_bytes()?;
        let has_changed = self.earlier != Some(BASE64_STANDARD.encode(&bytes));
        has_changed.then(|| Self { digest: Some(digest(&bytes)), ..self.clone() })
    }

    /// A file that has become a symbolic link is the user's, whatever it holds.
    fn current_bytes(&self) -> Option<Vec<u8>> {
        files::read_bytes(&self.path, MAX_FILE_BYTES).ok().filter(|_| !self.path.is_symlink())
    }

    /// The text is empty if there was no file.
    pub fn earlier_text(&self) -> Option<String> {
        files::decode_text(&BASE64_STANDARD.decode(self.earlier.as_deref().unwrap_or_default()).ok()?)
    }

    /// Whether the file is exactly as this edit left it.
    pub fn is_latest(&self) -> bool {
        self.current_bytes().is_some_and(|bytes| self.digest == Some(digest(&bytes)))
    }

    /// Does nothing if the file has been changed since.
    pub fn undo(&self) -> Result<()> {
        if !self.is_latest() {
            return Ok(());
        }
        let restore = || match &self.earlier {
            Some(earlier) => files::rewrite(&self.path, &BASE64_STANDARD.decode(earlier).map_err(io::Error::other)?),
            None => fs::remove_file(&self.path),
        };
        restore().map_err(|error| Error::file("put back", &self.path, error))
    }

    /// Removes a file that we created, if only white space or empty JSON is left in it.
    pub fn remove_if_emptied(&self) -> Result<()> {
        let is_empty = |bytes: Vec<u8>| {
            bytes.trim_ascii().is_empty() || serde_json::from_slice(&bytes).is_ok_and(|value| holds_nothing(&value))
        };
        if self.earlier.is_none() && self.current_bytes().is_some_and(is_empty) {
            files::remove(&self.path).map_err(|error| Error::file("remove", &self.path, error))?;
        }
        Ok(())
    }
}
