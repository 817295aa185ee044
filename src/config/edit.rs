//! Changing a TOML file that a person also edits.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use toml_edit::{DocumentMut, Item, Table, TableLike};

use super::{MAX_CONFIG_BYTES, invalid};
use crate::{
    model::{Error, Result},
    platform::files::{self, Survive},
};

/// A TOML file that is saved with its comments, line ends and permissions.
pub struct TomlFile {
    path: PathBuf,
    original: String,
    pub document: DocumentMut,
}

impl TomlFile {
    /// A missing file is an empty one.
    pub fn open(path: &Path) -> Result<Self> {
        // Dotfile managers link these files; replacing the link would cut it.
        let path = if path.is_symlink() {
            path.canonicalize().map_err(|error| Error::file("follow", path, error))?
        } else {
            path.to_owned()
        };
        let original = match files::read_text(&path, MAX_CONFIG_BYTES) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
            other => other.map_err(|error| Error::file("read", &path, error))?,
        };
        let parsed = original.parse::<DocumentMut>();
        let document =
            parsed.map_err(|error| invalid(&path, &original, error.span().unwrap_or_default(), error.message()))?;
        Ok(Self { path, original, document })
    }

    /// The table at `keys`, created if need be.
    pub fn table(&mut self, keys: &[&str]) -> Result<&mut dyn TableLike> {
        let mut table: &mut dyn TableLike = self.document.as_table_mut();
        for key in keys {
            if !table.contains_key(key) {
                let mut new = Table::new();
                new.set_implicit(true);
                table.insert(key, Item::Table(new));
            }
            let inner = table.get_mut(key).and_then(Item::as_table_like_mut);
            table = inner.ok_or_else(|| Error::file("edit", &self.path, format!("`{key}` is not a table")))?;
        }
        Ok(table)
    }

    /// Returns whether anything changed.
    pub fn save(&self) -> Result<bool> {
        let mut text = self.document.to_string().replace("\r\n", "\n");
        if self.original.contains("\r\n") {
            text = text.replace('\n', "\r\n");
        }
        if text == self.original {
            return Ok(false);
        }
        let permissions = fs::metadata(&self.path).map(|metadata| metadata.permissions());
        self.path
            .parent()
            .map_or(Ok(()), files::create_private_dir)
            .and_then(|()| files::replace(&self.path, text.as_bytes(), Survive::PowerLoss))
            .and_then(|()| permissions.map_or(Ok(()), |permissions| fs::set_permissions(&self.path, permissions)))
            .map_err(|error| Error::file("write", &self.path, error))?;
        Ok(true)
    }
}
