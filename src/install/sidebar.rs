//! The row in herdr's config that shows our tags.

use std::{
    fs,
    path::{Path, PathBuf},
};

use toml_edit::{Array, Item, TableLike, Value};

use super::additions::Additions;
use crate::{
    client::{SidecarLauncher, stable_binary::is_newer},
    config::toml_file::{TomlFile, existing_table, has_comment, hide_header_if_empty, item_at},
    herdr::tags::{ID_TOKEN, ORIGIN_TOKEN},
    model::{Error, Result, Time},
    platform::{Dirs, files},
};

const TABLE: [&str; 3] = ["ui", "sidebar", "agents"];
/// herdr uses the rows under this key in place of `rows` for each agent that is named there.
const ROWS_BY_AGENT_KEY: &str = "rows_by_agent";
const TAG_PREFIX: &str = "$spyglass_";
/// One version of herdr for each form of its default rows.
const HERDR_VERSIONS: [Option<&str>; 2] = [None, Some("0.9.0")];
const MAX_FILE_BYTES: u64 = 1 << 20;

pub struct SidebarConfig {
    pub path: PathBuf,
    file: TomlFile,
    dirs: Dirs,
}

fn mentions_tag(value: &Value) -> bool {
    match value {
        Value::String(text) => text.value().starts_with(TAG_PREFIX),
        Value::Array(items) => items.iter().any(mentions_tag),
        Value::InlineTable(styled) => styled.iter().any(|(_, value)| mentions_tag(value)),
        _ => false,
    }
}

fn shows_tag(rows: &Item) -> bool {
    rows.as_value().is_some_and(mentions_tag)
}

/// Setting `rows` replaces herdr's default rows, so we must repeat them. herdr before 0.9 has no `machine`.
fn default_rows(herdr_version: Option<&str>) -> Array {
    let mut first = Array::from_iter(["state_icon", "workspace", "tab"]);
    if herdr_version.is_some_and(|version| is_newer(version, "0.9.0-0")) {
        first.insert(1, "machine");
    }
    Array::from_iter([first, Array::from_iter(["agent"])])
}

impl SidebarConfig {
    pub fn path(launcher: &SidecarLauncher) -> PathBuf {
        launcher.vars.path("HERDR_CONFIG_PATH").unwrap_or_else(|| launcher.dirs.herdr_config.join("config.toml"))
    }

    pub fn open(launcher: &SidecarLauncher) -> Result<Self> {
        let path = Self::path(launcher);
        Ok(Self { file: TomlFile::open(&path)?, path, dirs: launcher.dirs.clone() })
    }

    /// This needs no file that parses.
    pub fn may_have_tag(path: &Path) -> bool {
        files::read_text(path, MAX_FILE_BYTES).is_ok_and(|text| text.contains(TAG_PREFIX))
    }

    fn setting(&self, name: &str) -> Option<&Item> {
        item_at(&self.file.document, &TABLE)?.get(name)
    }

    /// Whether every agent's rows show a tag.
    pub fn has_tag(&self) -> bool {
        self.setting("rows").is_some_and(shows_tag) && self.agents_without_tag().is_empty()
    }

    /// The agents that have rows of their own, and no tag in them.
    pub fn agents_without_tag(&self) -> Vec<String> {
        let Some(agents) = self.setting(ROWS_BY_AGENT_KEY).and_then(Item::as_table_like) else { return Vec::new() };
        agents.iter().filter(|(_, rows)| !shows_tag(rows)).map(|(agent, _)| agent.to_owned()).collect()
    }

    /// Every row, whichever agents it is for.
    fn all_rows(&self) -> Vec<&Value> {
        let by_agent = self.setting(ROWS_BY_AGENT_KEY).and_then(Item::as_table_like);
        let lists = by_agent.into_iter().flat_map(|agents| agents.iter().map(|(_, rows)| rows));
        lists.chain(self.setting("rows")).filter_map(Item::as_array).flatten().collect()
    }

    pub fn has_own_row(&self) -> bool {
        self.all_rows().into_iter().any(is_own_row)
    }

    /// Whether a row that we did not write shows a tag.
    pub fn has_edited_tag(&self) -> bool {
        self.all_rows().into_iter().any(|row| mentions_tag(row) && !is_own_row(row))
    }

    fn add_rows(&mut self, herdr_version: Option<&str>) -> Result<()> {
        let table = self.file.table(&TABLE)?;
        let mut is_list = add_row(table.entry("rows").or_insert(toml_edit::value(default_rows(herdr_version))));
        if let Some(agents) = table.get_mut(ROWS_BY_AGENT_KEY).and_then(Item::as_table_like_mut) {
            for (_, rows) in agents.iter_mut() {
                is_list &= add_row(rows);
            }
        }
        if !is_list {
            return Err(Error::file("edit", &self.path, "the rows under `ui.sidebar.agents` are not a list"));
        }
        Ok(())
    }

    /// Returns the path of the backup, if there was a config to back up.
    pub fn add_tag(mut self, herdr_version: Option<&str>) -> Result<Option<PathBuf>> {
        self.add_rows(herdr_version)?;
        let backup = self.path.with_extension(format!("toml.{}.bak", Time::now().millis() / 1000));
        let has_config = self.path.exists();
        Additions::open(&self.dirs)?.track(&[backup.clone(), self.path.clone()], || {
            if has_config {
                fs::copy(&self.path, &backup).map_err(|error| Error::file("write", &backup, error))?;
            }
            self.file.save()
        })?;
        Ok(has_config.then_some(backup))
    }

    /// Removes the rows that [`Self::add_tag`] wrote, and keeps all else.
    pub fn remove_tag(mut self) -> Result<()> {
        if !self.has_own_row() {
            return Ok(());
        }
        let table = self.file.table(&TABLE)?;
        if let Some(agents) = table.get_mut(ROWS_BY_AGENT_KEY).and_then(Item::as_table_like_mut) {
            agents.iter_mut().for_each(|(_, rows)| remove_row(rows));
        }
        if let Some(rows) = table.get_mut("rows") {
            remove_row(rows);
        }
        if has_only_default_rows(table) {
            table.remove("rows");
        }
        if let Some(table) = existing_table(&mut self.file.document, &TABLE) {
            hide_header_if_empty(table);
        }
        self.file.save().map(drop)
    }
}

fn own_row() -> [String; 2] {
    [format!("${ORIGIN_TOKEN}"), format!("${ID_TOKEN}")]
}

fn is_own_row(row: &Value) -> bool {
    let own = own_row();
    row.as_array().is_some_and(|row| row.iter().map(Value::as_str).eq(own.iter().map(|token| Some(token.as_str()))))
}

fn remove_row(rows: &mut Item) {
    let Some(rows) = rows.as_array_mut() else { return };
    while let Some(index) = index_of_own_row(rows) {
        // The text before a row holds the comment that ends the line above.
        let row = rows.remove(index);
        let around = [row.decor().prefix(), row.decor().suffix()].map(|text| text.and_then(|text| text.as_str()));
        let comments: String = around.into_iter().flatten().filter(|text| text.contains(['#', '\n'])).collect();
        let trailing = rows.trailing().as_str().unwrap_or_default().to_owned();
        if comments.contains('#') || !trailing.contains('\n') {
            rows.set_trailing(comments + &trailing);
        }
    }
}

fn index_of_own_row(rows: &Array) -> Option<usize> {
    rows.iter().position(is_own_row)
}

/// Whether `rows` is written exactly as we repeat herdr's default, with no comment.
fn has_only_default_rows(table: &dyn TableLike) -> bool {
    let Some((key, rows)) = table.get_key_value("rows") else { return false };
    let is_default = |version| rows.to_string().trim() == default_rows(version).to_string();
    !has_comment(key.leaf_decor()) && HERDR_VERSIONS.into_iter().any(is_default)
}

/// Returns false if `rows` is not a list.
fn add_row(rows: &mut Item) -> bool {
    let has_tag = shows_tag(rows);
    let Some(rows) = rows.as_array_mut() else { return false };
    if !has_tag {
        rows.push(Array::from_iter(own_row()));
    }
    true
}
