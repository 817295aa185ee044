//! Copilot CLI's bridge: an extension in its home, and the two settings that load it.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::installer::{Installer, Site, write_if_changed};
use crate::{
    bridge::files::copilot_extension,
    config::json_edit::JsonFile,
    model::{Error, Result},
    platform::files,
};

pub struct Copilot;

fn settings() -> [([&'static str; 2], Value); 2] {
    [(["enabledFeatureFlags", "EXTENSIONS"], json!(true)), (["extensions", "mode"], json!("load_only"))]
}

fn settings_path(site: &Site) -> PathBuf {
    site.home.join("settings.json")
}

fn folder(site: &Site) -> PathBuf {
    site.home.join("extensions").join("spyglass")
}

impl Installer for Copilot {
    fn changes(&self, site: &Site) -> Result<Vec<String>> {
        JsonFile::open(&settings_path(site))?;
        Ok(vec![
            format!("Adds an extension in {}.", folder(site).display()),
            format!(
                "Turns on Copilot's EXTENSIONS flag in {}, in the mode load_only, so that the model cannot manage \
                 extensions.",
                settings_path(site).display()
            ),
            "That flag also runs a trusted repository's own extensions, from .github/extensions, with no dialog. \
             Copilot cannot load ours alone. The conversation's row and `doctor` name any that you have not agreed to."
                .to_owned(),
            "Each session takes about 70 MB more memory.".to_owned(),
            "Copilot shows a trust dialog for the extension in each session, or once in each repository after \
             \"always\"."
                .to_owned(),
        ])
    }

    fn earlier_settings(&self, site: &Site) -> Result<Value> {
        let file = JsonFile::open(&settings_path(site))?;
        Ok(settings().iter().filter_map(|(keys, _)| Some((keys.join("."), file.get(keys)?))).collect())
    }

    fn write_files(&self, site: &Site) -> Result<()> {
        write_if_changed(&folder(site).join("extension.mjs"), &copilot_extension(site.dirs))
    }

    fn enable(&self, site: &Site) -> Result<()> {
        let file = JsonFile::open(&settings_path(site))?;
        for (keys, value) in settings() {
            file.set(&keys, &value)?;
        }
        file.save().map(drop)
    }

    fn disable(&self, site: &Site, earlier_settings: &Value) -> Result<()> {
        let file = JsonFile::open(&settings_path(site))?;
        // A value that the user has changed since is theirs.
        for (keys, _) in settings().into_iter().filter(|(keys, ours)| file.get(keys).as_ref() == Some(ours)) {
            match earlier_settings.get(keys.join(".")) {
                Some(theirs) => file.set(&keys, theirs)?,
                None => file.remove(&keys),
            }
        }
        file.save()?;
        let extension = folder(site).join("extension.mjs");
        files::remove(&extension).map_err(|error| Error::file("remove", &extension, error))?;
        // It stays if anything else is in it.
        let _ = std::fs::remove_dir(folder(site));
        Ok(())
    }

    fn how_to_load(&self) -> &'static str {
        "restart Copilot (`copilot --resume` keeps the session), and answer Yes to its extension dialog"
    }
}
