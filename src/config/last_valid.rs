//! A copy of the last config that a sidecar accepted, so that a wrong edit keeps the old settings across a crash too.

use std::path::PathBuf;

use super::Config;
use crate::{
    model::{Error, Result},
    platform::{
        Dirs,
        files::{self, Survive},
    },
};

fn path(dirs: &Dirs) -> PathBuf {
    dirs.state.join("last-valid-config.toml")
}

pub fn load(dirs: &Dirs) -> Option<Config> {
    Config::read(&path(dirs)).ok()?.ok()
}

/// Writes nothing if the copy is up to date.
pub fn save(dirs: &Dirs, config: &Config) -> Result<()> {
    if load(dirs).is_some_and(|saved| saved.text == config.text) {
        return Ok(());
    }
    let path = path(dirs);
    files::replace(&path, config.text.as_bytes(), Survive::PowerLoss)
        .map_err(|error| Error::file("write", &path, error))
}
