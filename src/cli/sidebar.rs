//! The row in herdr's config that shows our tags.

use std::path::PathBuf;

use toml_edit::{Array, Value};

use super::context::Context;
use crate::{
    config::edit::TomlFile,
    herdr::tags::{ID_TOKEN, ORIGIN_TOKEN},
    model::{Error, Result, Time},
};

/// Setting any rows replaces herdr's own, so they must be spelled out.
const HERDR_ROWS: [&[&str]; 2] = [&["state_icon", "workspace", "tab"], &["agent"]];
const TABLE: [&str; 3] = ["ui", "sidebar", "agents"];

pub struct Sidebar {
    pub path: PathBuf,
    file: TomlFile,
}

fn mentions_tag(value: &Value) -> bool {
    match value {
        Value::String(text) => text.value().starts_with("$spyglass_"),
        Value::Array(items) => items.iter().any(mentions_tag),
        Value::InlineTable(styled) => styled.iter().any(|(_, value)| mentions_tag(value)),
        _ => false,
    }
}

impl Sidebar {
    pub fn open(context: &Context) -> Result<Self> {
        let path =
            context.vars.path("HERDR_CONFIG_PATH").unwrap_or_else(|| context.dirs.herdr_config.join("config.toml"));
        Ok(Self { file: TomlFile::open(&path)?, path })
    }

    pub fn has_tag(&self) -> bool {
        let rows = TABLE.iter().chain(&["rows"]).try_fold(self.file.document.as_item(), |item, key| item.get(key));
        rows.and_then(|rows| rows.as_value()).is_some_and(mentions_tag)
    }

    /// Returns where the old config was copied to, if there was one.
    pub fn add_tag(mut self) -> Result<Option<PathBuf>> {
        let defaults: Array = HERDR_ROWS.iter().map(|row| row.iter().copied().collect::<Array>()).collect();
        let rows = self.file.table(&TABLE)?.entry("rows").or_insert(toml_edit::value(defaults));
        let rows = rows
            .as_array_mut()
            .ok_or_else(|| Error::file("edit", &self.path, "`ui.sidebar.agents.rows` is not a list"))?;
        rows.push([ORIGIN_TOKEN, ID_TOKEN].iter().map(|token| format!("${token}")).collect::<Array>());
        let backup =
            self.path.exists().then(|| self.path.with_extension(format!("toml.{}.bak", Time::now().millis() / 1000)));
        if let Some(backup) = &backup {
            std::fs::copy(&self.path, backup).map_err(|error| Error::file("write", backup, error))?;
        }
        self.file.save().map(|_| backup)
    }
}
