//! OpenCode 2's bridge: one file among its plugins, which it loads with no setting.

use std::path::PathBuf;

use serde_json::Value;

use super::bridge;
use crate::{
    agents::acting::install::{InstallTarget, Installer, remove_with_folder, write_if_changed},
    model::Result,
    platform::{Dirs, Vars},
};

pub struct OpenCodeInstaller;

/// OpenCode's home holds only its data, and its plugins are elsewhere.
fn folder(target: &InstallTarget) -> PathBuf {
    target.moved_config.map_or_else(|| usual_config(target.dirs), PathBuf::from).join("plugins").join("herdr-spyglass")
}

fn usual_config(dirs: &Dirs) -> PathBuf {
    dirs.home.join(".config").join("opencode")
}

impl Installer for OpenCodeInstaller {
    fn moved_config(&self, dirs: &Dirs, vars: &Vars) -> Option<PathBuf> {
        let in_xdg = || Some(vars.path("XDG_CONFIG_HOME")?.join("opencode"));
        vars.path("OPENCODE_CONFIG_DIR").or_else(in_xdg).filter(|config| *config != usual_config(dirs))
    }

    fn changes(&self, target: &InstallTarget) -> Result<Vec<String>> {
        Ok(vec![
            format!("Adds a terminal plugin in {}. No setting changes.", folder(target).display()),
            "It needs OpenCode 2. Version 1 gets no bridge, and its prompts are still typed.".to_owned(),
        ])
    }

    fn paths(&self, target: &InstallTarget) -> Vec<PathBuf> {
        vec![folder(target)]
    }

    fn write_files(&self, target: &InstallTarget) -> Result<()> {
        write_if_changed(&folder(target).join("tui.js"), &bridge::plugin(target.dirs))
    }

    fn disable(&self, target: &InstallTarget, _earlier_settings: &Value) -> Result<()> {
        remove_with_folder(&folder(target), "tui.js")
    }

    fn how_to_load(&self) -> &'static str {
        "restart OpenCode 2 (`opencode --continue` keeps the session); version 1 gets no bridge"
    }
}
