//! Codex's bridge is the sidecar itself, so only our own config changes.

use std::path::{Path, PathBuf};

use serde_json::Value;
use toml_edit::{DocumentMut, Item};

use crate::{
    agents::acting::install::{InstallTarget, Installer, with_manual_step},
    config::{
        json_file::JsonFile,
        toml_file::{TomlFile, existing_table, hide_header_if_empty, item_at},
    },
    model::Result,
};

pub struct CodexInstaller;

/// Removes the matching keys of a table that `earlier` did not have, and the table's header if it is new and now empty.
fn remove_new_keys(document: &mut DocumentMut, earlier: &DocumentMut, keys: &[&str], matches: &dyn Fn(&str) -> bool) {
    let old = item_at(earlier, keys);
    let Some(table) = existing_table(document, keys) else { return };
    table.retain(|key, _| !matches(key) || old.is_some_and(|old| old.get(key).is_some()));
    if old.is_none() {
        hide_header_if_empty(table);
    }
}

impl Installer for CodexInstaller {
    fn changes(&self, target: &InstallTarget) -> Result<Vec<String>> {
        let config = target.dirs.config_file();
        TomlFile::open(&config)?;
        Ok(vec![
            format!("Sets `codex = true` under [control] in {}. Nothing of Codex's changes.", config.display()),
            "The sidecar then joins each thread that a pane shows, as a second client of Codex's daemon.".to_owned(),
        ])
    }

    fn paths(&self, _target: &InstallTarget) -> Vec<PathBuf> {
        Vec::new()
    }

    fn runs_in_agent(&self) -> bool {
        false
    }

    fn remove_integration_remains(&self, home: &Path, earlier_text: &dyn Fn(&Path) -> Option<String>) -> Result<()> {
        let path = home.join("config.toml");
        let Some(earlier_text) = earlier_text(&path) else { return Ok(()) };
        let Ok(earlier) = earlier_text.parse::<DocumentMut>() else { return Ok(()) };
        let hooks_file = home.join("hooks.json");
        let is_empty = |hooks: Value| hooks.as_object().is_some_and(|events| events.is_empty());
        let mut config = TomlFile::open(&path)?;
        // herdr writes the whole file with LF.
        config.keep_line_ends_of(&earlier_text);
        let inline_hooks = config.document.get("hooks").and_then(Item::as_table_like);
        let has_inline_hooks = inline_hooks.is_some_and(|hooks| hooks.iter().any(|(key, _)| key != "state"));
        // Hooks of the user's own need the feature, and their trust is recorded by their place in the file.
        if has_inline_hooks || !JsonFile::open(&hooks_file)?.get(&["hooks"]).is_none_or(is_empty) {
            return Ok(());
        }
        // herdr turns the feature on, and Codex notes that the user trusts herdr's hook.
        let trust_prefix = format!("{}:", hooks_file.display());
        remove_new_keys(&mut config.document, &earlier, &["hooks", "state"], &|key| key.starts_with(&trust_prefix));
        let trusted = item_at(&config.document, &["hooks", "state"]).and_then(Item::as_table);
        let has_other_trust = trusted.is_some_and(|trusted| !trusted.is_empty());
        if !has_other_trust {
            remove_new_keys(&mut config.document, &earlier, &["features"], &|key| key == "hooks");
        }
        config.save().map(drop)
    }

    fn write_files(&self, _target: &InstallTarget) -> Result<()> {
        Ok(())
    }

    fn enable(&self, target: &InstallTarget) -> Result<()> {
        let mut config = TomlFile::open(&target.dirs.config_file())?;
        config.table(&["control"])?.insert("codex", toml_edit::value(true));
        config.save().map(drop).map_err(|error| with_manual_step(error, "set `codex = true` under [control] yourself"))
    }

    fn missing_step(&self, target: &InstallTarget) -> Option<String> {
        let path = target.dirs.config_file();
        // A config that cannot be read is reported by itself, and the last valid one stays in effect.
        let config = TomlFile::open(&path).ok()?;
        let is_on = item_at(&config.document, &["control", "codex"]).and_then(Item::as_bool) == Some(true);
        (!is_on).then(|| format!("set `codex = true` under [control] in {}", path.display()))
    }

    fn disable(&self, target: &InstallTarget, _earlier_settings: &Value) -> Result<()> {
        let mut config = TomlFile::open(&target.dirs.config_file())?;
        config.table(&["control"])?.remove("codex");
        if config.table(&["control"])?.is_empty() {
            config.document.remove("control");
        }
        config.save().map(drop).map_err(|error| with_manual_step(error, "remove `codex` under [control] yourself"))
    }

    fn how_to_load(&self) -> &'static str {
        "it is joined at once if it uses Codex's daemon; otherwise restart it without --no-daemon or -c"
    }
}
