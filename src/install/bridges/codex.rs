//! Codex's bridge is the sidecar itself, so only our own config changes.

use serde_json::Value;

use super::installer::{Installer, Site};
use crate::{config::edit::TomlFile, model::Result};

pub struct Codex;

impl Installer for Codex {
    fn changes(&self, site: &Site) -> Result<Vec<String>> {
        let config = site.dirs.config_file();
        TomlFile::open(&config)?;
        Ok(vec![
            format!("Sets `codex = true` under [control] in {}. Nothing of Codex's changes.", config.display()),
            "The sidecar then joins each thread that a pane shows, as a second client of Codex's daemon.".to_owned(),
        ])
    }

    fn write_files(&self, _site: &Site) -> Result<()> {
        Ok(())
    }

    fn enable(&self, site: &Site) -> Result<()> {
        let mut config = TomlFile::open(&site.dirs.config_file())?;
        config.table(&["control"])?.insert("codex", toml_edit::value(true));
        config.save().map(drop)
    }

    fn disable(&self, site: &Site, _earlier_settings: &Value) -> Result<()> {
        let mut config = TomlFile::open(&site.dirs.config_file())?;
        config.table(&["control"])?.remove("codex");
        if config.table(&["control"])?.is_empty() {
            config.document.remove("control");
        }
        config.save().map(drop)
    }

    fn how_to_load(&self) -> &'static str {
        "it is joined at once if it uses Codex's daemon; otherwise restart it without --no-daemon or -c"
    }
}
