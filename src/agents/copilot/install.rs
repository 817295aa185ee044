//! Copilot CLI's bridge: an extension in its home, and the two settings that load it.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::bridge;
use crate::{
    agents::acting::install::{InstallTarget, Installer, remove_with_folder, with_manual_step, write_if_changed},
    config::json_file::JsonFile,
    model::Result,
};

const ENABLE_STEP: &str = "set `enabledFeatureFlags.EXTENSIONS` to true and `extensions.mode` to \"load_only\"";

pub struct CopilotInstaller;

fn settings() -> [([&'static str; 2], Value); 2] {
    [(["enabledFeatureFlags", "EXTENSIONS"], json!(true)), (["extensions", "mode"], json!("load_only"))]
}

fn settings_path(target: &InstallTarget) -> PathBuf {
    target.home.join("settings.json")
}

fn folder(target: &InstallTarget) -> PathBuf {
    target.home.join("extensions").join("spyglass")
}

fn change_settings(target: &InstallTarget) -> Result<()> {
    let file = JsonFile::open(&settings_path(target))?;
    for (keys, value) in settings() {
        file.set(&keys, &value)?;
    }
    file.save().map(drop)
}

fn restore_settings(target: &InstallTarget, earlier_settings: &Value) -> Result<()> {
    let file = JsonFile::open(&settings_path(target))?;
    // A value that the user has changed since is theirs.
    for (keys, _) in settings().into_iter().filter(|(keys, ours)| file.get(keys).as_ref() == Some(ours)) {
        match earlier_settings.get(keys.join(".")) {
            Some(theirs) => file.set(&keys, theirs)?,
            None => file.remove(&keys),
        }
    }
    file.save().map(drop)
}

impl Installer for CopilotInstaller {
    fn is_supported(&self) -> bool {
        true
    }

    fn changes(&self, target: &InstallTarget) -> Result<Vec<String>> {
        JsonFile::open(&settings_path(target))?;
        Ok(vec![
            format!("Adds an extension in {}.", folder(target).display()),
            format!(
                "Turns on Copilot's EXTENSIONS flag in {}, in the mode load_only, so that the model cannot manage \
                 extensions.",
                settings_path(target).display()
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

    fn earlier_settings(&self, target: &InstallTarget) -> Result<Value> {
        let file = JsonFile::open(&settings_path(target))?;
        Ok(settings().iter().filter_map(|(keys, _)| Some((keys.join("."), file.get(keys)?))).collect())
    }

    fn paths(&self, target: &InstallTarget) -> Vec<PathBuf> {
        vec![folder(target), settings_path(target)]
    }

    fn write_files(&self, target: &InstallTarget) -> Result<()> {
        write_if_changed(&folder(target).join("extension.mjs"), &bridge::extension(target.dirs))
    }

    fn enable(&self, target: &InstallTarget) -> Result<()> {
        change_settings(target).map_err(|error| with_manual_step(error, &format!("{ENABLE_STEP} there yourself")))
    }

    fn missing_step(&self, target: &InstallTarget) -> Option<String> {
        let path = settings_path(target);
        let [(flag, on), _] = settings();
        let is_on = JsonFile::open(&path).is_ok_and(|file| file.get(&flag) == Some(on));
        (!is_on).then(|| format!("{ENABLE_STEP} in {}", path.display()))
    }

    fn disable(&self, target: &InstallTarget, earlier_settings: &Value) -> Result<()> {
        remove_with_folder(&folder(target), "extension.mjs")?;
        let step = "put back `enabledFeatureFlags.EXTENSIONS` and `extensions.mode` there yourself";
        restore_settings(target, earlier_settings).map_err(|error| with_manual_step(error, step))
    }

    fn how_to_load(&self) -> &'static str {
        "restart Copilot (`copilot --resume` keeps the session). Answer \"always allow\" to its extension dialog, or it \
         stops there again after each restart of herdr"
    }
}
