//! OpenCode 2's bridge: one file among its plugins, which it loads with no setting.

use std::path::PathBuf;

use serde_json::Value;

use super::installer::{Installer, Site, write_if_changed};
use crate::{
    bridge::files::opencode_plugin,
    model::{Error, Result},
    platform::files,
};

pub struct OpenCode;

/// The home that we read has only its data.
fn folder(site: &Site) -> PathBuf {
    site.dirs.home.join(".config/opencode/plugins/herdr-spyglass")
}

impl Installer for OpenCode {
    fn changes(&self, site: &Site) -> Result<Vec<String>> {
        Ok(vec![
            format!("Adds a terminal plugin in {}. No setting changes.", folder(site).display()),
            "It needs OpenCode 2. Version 1 gets no bridge, and its prompts are still typed.".to_owned(),
        ])
    }

    fn write_files(&self, site: &Site) -> Result<()> {
        write_if_changed(&folder(site).join("tui.js"), &opencode_plugin(site.dirs))
    }

    fn disable(&self, site: &Site, _earlier_settings: &Value) -> Result<()> {
        let plugin = folder(site).join("tui.js");
        files::remove(&plugin).map_err(|error| Error::file("remove", &plugin, error))?;
        // It stays if anything else is in it.
        let _ = std::fs::remove_dir(folder(site));
        Ok(())
    }

    fn how_to_load(&self) -> &'static str {
        "restart OpenCode 2 (`opencode --continue` keeps the session); version 1 gets no bridge"
    }
}
