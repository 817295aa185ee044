//! Registers us as a herdr plugin, and opens the plugin's panes.

use std::path::PathBuf;

use serde::Deserialize;
use serde_json::Value;

use super::manifest;
use crate::{
    client::SidecarLauncher,
    herdr::program,
    model::{PLUGIN_ID, Result},
    platform::{PANE_ID_SUFFIX, Vars},
};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct PluginRegistration {
    pub enabled: bool,
    pub plugin_root: PathBuf,
    pub warnings: Vec<String>,
}

/// Returns our entry in herdr's list of plugins, if there is one.
pub fn registration(vars: &Vars) -> Result<Option<PluginRegistration>> {
    let list: Value = serde_json::from_str(&program::run(vars, &["plugin", "list", "--json"])?).unwrap_or_default();
    let mut plugins = list["result"]["plugins"].as_array().into_iter().flatten();
    let ours = plugins.find(|plugin| plugin["plugin_id"] == PLUGIN_ID);
    Ok(ours.and_then(|plugin| PluginRegistration::deserialize(plugin).ok()))
}

pub fn register(launcher: &SidecarLauncher) -> Result<()> {
    manifest::write(launcher)?;
    program::run(&launcher.vars, &["plugin", "link", &manifest::root(&launcher.dirs).to_string_lossy()]).map(drop)
}

/// Opens one of the manifest's panes.
pub fn open_pane(vars: &Vars, name: &str) -> Result<()> {
    let entrypoint = format!("{name}{PANE_ID_SUFFIX}");
    program::run(vars, &["plugin", "pane", "open", "--plugin", PLUGIN_ID, "--entrypoint", &entrypoint]).map(drop)
}
