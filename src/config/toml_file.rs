//! Changing a TOML file that a person also edits.

use std::path::Path;

use toml_edit::{Decor, DocumentMut, Item, Table, TableLike};

use super::{invalid_config_error, user_file::UserFile};
use crate::model::{Error, Result};

/// A TOML file that is saved with its comments, line ends and permissions.
pub struct TomlFile {
    file: UserFile,
    pub document: DocumentMut,
}

impl TomlFile {
    /// A missing file is treated as empty.
    pub fn open(path: &Path) -> Result<Self> {
        let file = UserFile::open(path)?;
        let parsed = file.original.parse::<DocumentMut>();
        let document = parsed.map_err(|error| {
            invalid_config_error(&file.path, &file.original, error.span().unwrap_or_default(), error.message())
        })?;
        Ok(Self { file, document })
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
            table = inner.ok_or_else(|| Error::file("edit", &self.file.path, format!("`{key}` is not a table")))?;
        }
        Ok(table)
    }

    /// Brings back CRLF line ends that another program has replaced since the file held `earlier`.
    pub fn keep_line_ends_of(&mut self, earlier: &str) {
        self.file.uses_crlf |= earlier.contains("\r\n");
    }

    /// Returns whether anything changed.
    pub fn save(&self) -> Result<bool> {
        self.file.save(&self.document.to_string())
    }
}

pub fn item_at<'a>(document: &'a DocumentMut, keys: &[&str]) -> Option<&'a Item> {
    keys.iter().try_fold(document.as_item(), |item, key| item.get(key))
}

/// Unlike [`TomlFile::table`], this creates nothing, and does not enter an inline table.
pub fn existing_table<'a>(document: &'a mut DocumentMut, keys: &[&str]) -> Option<&'a mut Table> {
    keys.iter().try_fold(document.as_table_mut(), |table, key| table.get_mut(key)?.as_table_mut())
}

pub fn has_comment(decor: &Decor) -> bool {
    [decor.prefix(), decor.suffix()].into_iter().flatten().any(|text| text.as_str().is_some_and(|it| it.contains('#')))
}

/// An empty table is then not written, unless a comment belongs to its header.
pub fn hide_header_if_empty(table: &mut Table) {
    if table.is_empty() && !has_comment(table.decor()) {
        table.set_implicit(true);
    }
}
