//! Registers us as a herdr plugin, and opens the plugin's panes.

use std::path::PathBuf;

use serde::Deserialize;
use serde_json::Value;

use super::{additions::Additions, manifest};
use crate::{
    client::SidecarLauncher,
    herdr::program,
    model::{Error, PLUGIN_ID, Result},
    platform::{Dirs, PANE_ID_SUFFIX, Vars, files},
};

const MAX_REGISTRY_BYTES: u64 = 16 << 20;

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
    Ok(list["result"]["plugins"].as_array().and_then(|plugins| find_ours(plugins)))
}

fn find_ours(plugins: &[Value]) -> Option<PluginRegistration> {
    PluginRegistration::deserialize(plugins.iter().find(|plugin| plugin["plugin_id"] == PLUGIN_ID)?).ok()
}

pub fn register(launcher: &SidecarLauncher) -> Result<()> {
    manifest::write(launcher)?;
    let SidecarLauncher { dirs, vars, .. } = launcher;
    let additions = Additions::open(dirs)?;
    // herdr makes the plugin's usual directories, even if we use others.
    if let Ok(usual) = Dirs::usual(vars) {
        additions.record_folders(&usual.config)?;
        additions.record_folders(&usual.state)?;
    }
    let link = || program::run(vars, &["plugin", "link", &manifest::root(dirs).to_string_lossy()]).map(drop);
    additions.track(&[registry_file(dirs)], link)
}

/// Unlike `unlink`, this works while herdr is not running. herdr deletes the plugin's folder only if it downloaded it.
pub fn unregister(vars: &Vars) -> Result<()> {
    program::run(vars, &["plugin", "uninstall", PLUGIN_ID]).map(drop)
}

pub fn registry_file(dirs: &Dirs) -> PathBuf {
    dirs.herdr_config.join("plugins.json")
}

fn read_registry_file(dirs: &Dirs) -> Option<Vec<Value>> {
    serde_json::from_str(&files::read_text(&registry_file(dirs), MAX_REGISTRY_BYTES).ok()?).ok()
}

/// Like [`registration`], for when herdr's program cannot be asked.
pub fn registration_in_file(dirs: &Dirs) -> Option<PluginRegistration> {
    find_ours(&read_registry_file(dirs)?)
}

/// Like [`unregister`], for when herdr's program is gone.
pub fn unregister_in_file(dirs: &Dirs) -> Result<()> {
    let path = registry_file(dirs);
    let mut plugins = read_registry_file(dirs).ok_or_else(|| Error::file("read", &path, "it is no list of plugins"))?;
    plugins.retain(|plugin| plugin["plugin_id"] != PLUGIN_ID);
    let write = || files::rewrite(&path.canonicalize()?, &serde_json::to_vec_pretty(&plugins)?);
    write().map_err(|error| Error::file("write", &path, error))
}

/// Opens one of the manifest's panes.
pub fn open_pane(vars: &Vars, name: &str) -> Result<()> {
    let entrypoint = format!("{name}{PANE_ID_SUFFIX}");
    program::run(vars, &["plugin", "pane", "open", "--plugin", PLUGIN_ID, "--entrypoint", &entrypoint]).map(drop)
}
