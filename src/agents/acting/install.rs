//! What it takes to give one agent its bridge.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::{
    model::{Error, Result},
    platform::{
        Dirs, Vars,
        files::{self, Survive},
    },
};

/// One home of one agent.
pub struct InstallTarget<'a> {
    pub dirs: &'a Dirs,
    pub home: &'a Path,
    /// What [`Installer::moved_config`] gave when the bridge was enabled.
    pub moved_config: Option<&'a Path>,
}

pub trait Installer: Sync {
    /// Whether the bridge works on this system. Most need a Unix socket.
    fn is_supported(&self) -> bool {
        cfg!(unix)
    }

    /// For an agent that loads its bridge from outside its home: that folder, if a variable has moved it.
    fn moved_config(&self, _dirs: &Dirs, _vars: &Vars) -> Option<PathBuf> {
        None
    }

    /// What enabling changes and what it costs, a sentence each.
    fn changes(&self, target: &InstallTarget) -> Result<Vec<String>>;

    /// Whether the agent loads code of ours, which it then keeps until it is restarted.
    fn runs_in_agent(&self) -> bool {
        true
    }

    /// The bridge's file or folder, and each of the agent's own files that enabling edits.
    fn paths(&self, target: &InstallTarget) -> Vec<PathBuf>;

    /// The folders that the agent itself makes for our bridge when it loads it.
    fn plugin_data(&self, _target: &InstallTarget) -> Vec<PathBuf> {
        Vec::new()
    }

    /// Removes what `herdr integration uninstall` leaves in this home. `earlier_text` gives a file's text from before
    /// the integration was installed, if we have edited that file.
    fn remove_integration_remains(&self, _home: &Path, _earlier_text: &dyn Fn(&Path) -> Option<String>) -> Result<()> {
        Ok(())
    }

    /// The user's own values of the settings that `enable` sets, which `disable` is given back.
    fn earlier_settings(&self, _target: &InstallTarget) -> Result<Value> {
        Ok(Value::Null)
    }

    /// Writes our files as this version has them, and changes no setting.
    fn write_files(&self, target: &InstallTarget) -> Result<()>;

    /// Changes the settings that make the agent load them.
    fn enable(&self, _target: &InstallTarget) -> Result<()> {
        Ok(())
    }

    /// What the user must set by hand, if the settings that `enable` sets are not in place.
    fn missing_step(&self, _target: &InstallTarget) -> Option<String> {
        None
    }

    /// Removes only what is ours.
    fn disable(&self, target: &InstallTarget, earlier_settings: &Value) -> Result<()>;

    /// How an agent that is already running gets the bridge.
    fn how_to_load(&self) -> &'static str;
}

/// Adds what to do by hand to the error of a settings file that we cannot change, such as one that Nix manages.
pub fn with_manual_step(error: Error, step: &str) -> Error {
    Error { message: format!("{}; {step}", error.message), ..error }
}

/// Removes our file, and then its folder unless that holds anything else.
pub fn remove_with_folder(folder: &Path, name: &str) -> Result<()> {
    let path = folder.join(name);
    files::remove(&path).map_err(|error| Error::file("remove", &path, error))?;
    let _ = std::fs::remove_dir(folder);
    Ok(())
}

/// Leaves a file that is already right untouched, since running agents reload one that is rewritten.
pub fn write_if_changed(path: &Path, content: &str) -> Result<()> {
    if std::fs::read(path).is_ok_and(|found| found == content.as_bytes()) {
        return Ok(());
    }
    files::create_parent(path)
        .and_then(|()| files::replace(path, content.as_bytes(), Survive::PowerLoss))
        .map_err(|error| Error::file("write", path, error))
}
