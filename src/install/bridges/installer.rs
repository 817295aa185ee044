//! What it takes to give one agent its bridge.

use std::path::Path;

use serde_json::Value;

use crate::{
    model::{Error, Result},
    platform::{
        Dirs,
        files::{self, Survive},
    },
};

/// One home of one agent.
pub struct Site<'a> {
    pub dirs: &'a Dirs,
    pub home: &'a Path,
}

pub trait Installer: Sync {
    /// What enabling changes and what it costs, a sentence each.
    fn changes(&self, site: &Site) -> Result<Vec<String>>;

    /// The user's own values of the settings that `enable` sets, which `disable` is given back.
    fn earlier_settings(&self, _site: &Site) -> Result<Value> {
        Ok(Value::Null)
    }

    /// Writes our files as this version has them, and changes no setting.
    fn write_files(&self, site: &Site) -> Result<()>;

    /// Changes the settings that make the agent load them.
    fn enable(&self, _site: &Site) -> Result<()> {
        Ok(())
    }

    /// Removes only what is ours.
    fn disable(&self, site: &Site, earlier_settings: &Value) -> Result<()>;

    /// How an agent that is already running gets the bridge.
    fn how_to_load(&self) -> &'static str;
}

/// Leaves a file that is already right untouched, since agents watch theirs.
pub fn write_if_changed(path: &Path, content: &str) -> Result<()> {
    if std::fs::read(path).is_ok_and(|found| found == content.as_bytes()) {
        return Ok(());
    }
    files::create_parent(path)
        .and_then(|()| files::replace(path, content.as_bytes(), Survive::PowerLoss))
        .map_err(|error| Error::file("write", path, error))
}
