//! Claude Code's bridge: a plugin folder in its home, which it loads with no setting changed.

use std::{fs, path::PathBuf};

use serde_json::Value;

use super::installer::{Installer, Site, write_if_changed};
use crate::{
    bridge::files::{CLAUDE_PLUGIN, claude_plugin},
    client::binary,
    config::json_edit::JsonFile,
    model::{Error, Result},
    platform::files,
};

pub struct Claude;

fn folder(site: &Site) -> PathBuf {
    site.home.join("skills").join(CLAUDE_PLUGIN)
}

impl Installer for Claude {
    fn changes(&self, site: &Site) -> Result<Vec<String>> {
        let mut changes = vec![
            format!("Adds a plugin in {}, and changes no setting.", folder(site).display()),
            "Its mod runs inside each Claude Code. Its PermissionRequest hook waits beside each dialog, which still \
             works."
                .to_owned(),
            "Where that would hold up another PermissionRequest hook, as under an organization's policy, ours ends at \
             once and only the terminal can answer."
                .to_owned(),
        ];
        let path = site.home.join("settings.json");
        // We do not edit that file, so one that we cannot read is no obstacle.
        let setting = |keys: &[&str]| JsonFile::open(&path).ok()?.get(keys);
        if setting(&["disableAllHooks"]) == Some(Value::Bool(true)) {
            changes.push(format!("Warning: disableAllHooks in {} keeps the plugin from running.", path.display()));
        }
        Ok(changes)
    }

    fn write_files(&self, site: &Site) -> Result<()> {
        binary::install(site.dirs)?;
        for (name, text) in claude_plugin(site.dirs) {
            write_if_changed(&folder(site).join(name), &text)?;
        }
        Ok(())
    }

    fn disable(&self, site: &Site, _earlier_settings: &Value) -> Result<()> {
        let folder = folder(site);
        let ours = claude_plugin(site.dirs).into_iter().rev().map(|(name, _)| name);
        // Claude Code puts its own types, and a tsconfig.json for them, beside every mod that it loads.
        for path in ours.chain(["tsconfig.json"]).map(|name| folder.join(name)) {
            files::remove(&path).map_err(|error| Error::file("remove", &path, error))?;
        }
        let _ = fs::remove_dir_all(folder.join(".claude-plugin").join("types"));
        // Each stays if anything else is in it.
        for directory in [folder.join(".claude-plugin"), folder.join("hooks"), folder] {
            let _ = fs::remove_dir(directory);
        }
        Ok(())
    }

    fn how_to_load(&self) -> &'static str {
        "type /reload-plugins in Claude Code"
    }
}
