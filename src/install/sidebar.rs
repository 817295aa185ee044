//! The row in herdr's config that shows our tags.

use std::path::PathBuf;

use toml_edit::{Array, Item, Value};

use crate::{
    client::{SidecarLauncher, stable_binary::is_newer},
    config::toml_file::TomlFile,
    herdr::tags::{ID_TOKEN, ORIGIN_TOKEN},
    model::{Error, Result, Time},
};

const TABLE: [&str; 3] = ["ui", "sidebar", "agents"];
/// herdr uses the rows under this key in place of `rows` for each agent that is named there.
const ROWS_BY_AGENT_KEY: &str = "rows_by_agent";

pub struct SidebarConfig {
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
    pub fn open(launcher: &SidecarLauncher) -> Result<Self> {
        let usual = || launcher.dirs.herdr_config.join("config.toml");
        let path = launcher.vars.path("HERDR_CONFIG_PATH").unwrap_or_else(usual);
        Ok(Self { file: TomlFile::open(&path)?, path })
    }

    fn setting(&self, name: &str) -> Option<&Item> {
        TABLE.iter().try_fold(self.file.document.as_item(), |item, key| item.get(key))?.get(name)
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

    /// Returns the path of the backup, if there was a config to back up.
    pub fn add_tag(mut self, herdr_version: Option<&str>) -> Result<Option<PathBuf>> {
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
        let mut backup = None;
        if self.path.exists() {
            let copy = self.path.with_extension(format!("toml.{}.bak", Time::now().millis() / 1000));
            std::fs::copy(&self.path, &copy).map_err(|error| Error::file("write", &copy, error))?;
            backup = Some(copy);
        }
        self.file.save()?;
        Ok(backup)
    }
}

/// Returns false if `rows` is not a list.
fn add_row(rows: &mut Item) -> bool {
    let has_tag = shows_tag(rows);
    let Some(rows) = rows.as_array_mut() else { return false };
    if !has_tag {
        rows.push(Array::from_iter([format!("${ORIGIN_TOKEN}"), format!("${ID_TOKEN}")]));
    }
    true
}
