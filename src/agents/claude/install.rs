//! Claude Code's bridge: a plugin folder in its home, which it loads with no setting changed.

use std::{fs, path::PathBuf};

use serde_json::Value;

use super::bridge::plugin;
use crate::{
    agents::acting::install::{InstallTarget, Installer, write_if_changed},
    client::stable_binary,
    config::json_file::JsonFile,
    model::{Error, Result},
    platform::files,
};

pub struct ClaudeInstaller;

fn folder(target: &InstallTarget) -> PathBuf {
    target.home.join("skills").join(plugin::NAME)
}

impl Installer for ClaudeInstaller {
    fn changes(&self, target: &InstallTarget) -> Result<Vec<String>> {
        let mut changes = vec![
            format!("Adds a plugin in {}, and changes no setting.", folder(target).display()),
            "Its mod runs inside each Claude Code. Its PermissionRequest hook waits beside each dialog, which still \
             works."
                .to_owned(),
            "Where that would hold up another PermissionRequest hook, as under an organization's policy, ours ends at \
             once and only the terminal can answer."
                .to_owned(),
        ];
        let path = target.home.join("settings.json");
        // We do not edit that file, so it does not matter if we cannot read it.
        let setting = |keys: &[&str]| JsonFile::open(&path).ok()?.get(keys);
        if setting(&["disableAllHooks"]) == Some(Value::Bool(true)) {
            changes.push(format!("Warning: disableAllHooks in {} keeps the plugin from running.", path.display()));
        }
        Ok(changes)
    }

    fn paths(&self, target: &InstallTarget) -> Vec<PathBuf> {
        vec![folder(target)]
    }

    /// The second folder is for managed agents, which load the plugin from `--plugin-dir`.
    fn plugin_data(&self, target: &InstallTarget) -> Vec<PathBuf> {
        let data = target.home.join("plugins").join("data");
        ["skills-dir", "inline"].map(|source| data.join(format!("{}-{source}", plugin::NAME))).into()
    }

    fn write_files(&self, target: &InstallTarget) -> Result<()> {
        stable_binary::install(target.dirs)?;
        for (name, text) in plugin::files(target.dirs) {
            write_if_changed(&folder(target).join(name), &text)?;
        }
        Ok(())
    }

    fn disable(&self, target: &InstallTarget, _earlier_settings: &Value) -> Result<()> {
        let folder = folder(target);
        let ours = plugin::files(target.dirs).into_iter().rev().map(|(name, _)| name);
        // Claude Code puts its own types, and a tsconfig.json for them, beside every mod that it loads.
        for path in ours.chain(["tsconfig.json"]).map(|name| folder.join(name)) {
            files::remove(&path).map_err(|error| Error::file("remove", &path, error))?;
        }
        let _ = fs::remove_dir_all(folder.join(".claude-plugin").join("types"));
        // A folder stays if it holds anything of the user's.
        for directory in [folder.join(".claude-plugin"), folder.join("hooks"), folder] {
            let _ = fs::remove_dir(directory);
        }
        Ok(())
    }

    fn how_to_load(&self) -> &'static str {
        "type /reload-plugins in Claude Code"
    }
}
