//! Codex's bridge is the sidecar itself, so only our own config changes.

use std::path::PathBuf;

use serde_json::Value;

use crate::{
    agents::acting::install::{InstallTarget, Installer, with_manual_step},
    config::toml_file::TomlFile,
    model::Result,
};

pub struct CodexInstaller;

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

    fn write_files(&self, _target: &InstallTarget) -> Result<()> {
        Ok(())
    }

    fn enable(&self, target: &InstallTarget) -> Result<()> {
        let mut config = TomlFile::open(&target.dirs.config_file())?;
        config.table(&["control"])?.insert("codex", toml_edit::value(true));
        config.save().map(drop).map_err(|error| with_manual_step(error, "set `codex = true` under [control] yourself"))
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
