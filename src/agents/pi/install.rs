//! Installing the bridge of Pi or oh-my-pi: one file among its extensions, which it loads with no setting.

use std::path::PathBuf;

use serde_json::Value;

use super::bridge;
use crate::{
    agents::acting::install::{InstallTarget, Installer, write_if_changed},
    model::{Error, Result},
    platform::files,
};

pub struct PiInstaller {
    pub how_to_load: &'static str,
}

fn path(target: &InstallTarget) -> PathBuf {
    target.home.join("extensions").join(bridge::FILE)
}

impl Installer for PiInstaller {
    fn changes(&self, target: &InstallTarget) -> Result<Vec<String>> {
        Ok(vec![
            format!("Adds the extension {}. No setting changes.", path(target).display()),
            "It prompts, steers and interrupts. Only the terminal can answer a dialog.".to_owned(),
        ])
    }

    fn paths(&self, target: &InstallTarget) -> Vec<PathBuf> {
        vec![path(target)]
    }

    fn write_files(&self, target: &InstallTarget) -> Result<()> {
        write_if_changed(&path(target), &bridge::extension(target.dirs))
    }

    fn disable(&self, target: &InstallTarget, _earlier_settings: &Value) -> Result<()> {
        let path = path(target);
        files::remove(&path).map_err(|error| Error::file("remove", &path, error))
    }

    fn how_to_load(&self) -> &'static str {
        self.how_to_load
    }
}
