//! `restart.json`, which exists from when a sidecar is ready until it is asked to stop, and so outlives only a crash.

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use serde::{Deserialize, Serialize};

use super::{
    Backoff, Dirs, Vars, files,
    state_file::{self, StateFile},
};
use crate::model::{Error, Result, Time};

const FILE: &str = "restart.json";
const RESTART_BACKOFF: Backoff = Backoff::new(Duration::from_secs(1), Duration::from_mins(1));
/// A sidecar that has run for this long is not one that keeps crashing.
const STABLE_AFTER: Duration = Duration::from_mins(1);
/// These and the path variables decide how a sidecar behaves. No other is saved, because any other may hold a secret.
const SAVED_VARIABLES: &str = "HOME USERPROFILE APPDATA LOCALAPPDATA PATH SHELL WSL_DISTRO_NAME SPYGLASS_LOG \
    HERDR_PLUGIN_ID HERDR_BIN_PATH HERDR_BIN HERDR_CONFIG_PATH";

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct RestartRecord {
    /// The last sidecar's values of the variables that [`saved_variables`] selects.
    pub variables: BTreeMap<String, String>,
    /// When the last sidecar was ready. This is `None` once its crash has been handled.
    ready_at: Option<Time>,
    /// When a sidecar last took the place of one that had crashed.
    pub restarted_at: Option<Time>,
    /// How often a restart was tried since a sidecar last ran for a while.
    pub attempts: u32,
    /// Why the last attempt has failed.
    pub error: Option<String>,
}

fn path(dirs: &Dirs) -> PathBuf {
    dirs.state.join(FILE)
}

pub fn saved_variables(vars: &Vars) -> BTreeMap<String, String> {
    let named = SAVED_VARIABLES.split_whitespace().filter_map(|name| Some((name.to_owned(), vars.text(name)?)));
    let paths = vars.path_variables().map(|(name, path)| (name.clone(), path.to_string_lossy().into_owned()));
    named.chain(paths).collect()
}

impl RestartRecord {
    pub fn exists(dirs: &Dirs) -> bool {
        path(dirs).exists()
    }

    /// A file that cannot be read still shows that no stop was asked for.
    pub fn load(dirs: &Dirs) -> Option<Self> {
        match state_file::load(&path(dirs)) {
            Ok(StateFile::Found(record)) => Some(record),
            _ => Self::exists(dirs).then(Self::default),
        }
    }

    pub fn save(&self, dirs: &Dirs) -> Result<()> {
        state_file::save(&path(dirs), self)
    }

    pub fn remove(dirs: &Dirs) -> Result<()> {
        let path = path(dirs);
        files::remove(&path).map_err(|error| Error::file("remove", &path, error))
    }

    /// The record of a sidecar that is ready. `crashed` is the record that the last sidecar has left, if any.
    pub fn for_ready_sidecar(vars: &Vars, crashed: Option<Self>, now: Time) -> Self {
        Self {
            variables: saved_variables(vars),
            ready_at: Some(now),
            restarted_at: crashed.as_ref().map(|_| now),
            attempts: crashed.map_or(0, |crashed| crashed.attempts),
            error: None,
        }
    }

    /// Forgets the earlier attempts if the sidecar that has crashed ran for a while.
    pub fn note_crash(&mut self, now: Time) {
        if self.ready_at.take().is_some_and(|ready_at| now.since(ready_at) >= STABLE_AFTER) {
            self.attempts = 0;
        }
    }

    /// How long to wait before the next attempt.
    pub fn delay(&self) -> Duration {
        let mut backoff = RESTART_BACKOFF;
        (0..self.attempts.min(u32::BITS)).map(|_| backoff.next_delay()).last().unwrap_or_default()
    }

    /// Tells a person that no sidecar runs, and whether the last one has crashed.
    pub fn describe_absence(dirs: &Dirs) -> String {
        let Some(record) = Self::load(dirs) else { return "not running".to_owned() };
        let attempts = match record.attempts {
            0 => String::new(),
            count => format!(" (restarts tried: {count})"),
        };
        let cause = record.error.map(|error| format!(": {error}")).unwrap_or_default();
        format!("crashed, and is not running{attempts}{cause}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_delay_doubles_up_to_a_minute_and_is_reset_by_a_sidecar_that_ran_for_a_while() {
        let start = Time::default();
        let mut record = None;
        let mut delays = Vec::new();
        for seconds_run in [1, 1, 1, 1, 1, 1, 1, 1, 59, 60, 1] {
            let mut current = RestartRecord::for_ready_sidecar(&Vars::default(), record, start);
            current.note_crash(start.plus(Duration::from_secs(seconds_run)));
            delays.push(current.delay().as_secs());
            current.attempts += 1;
            record = Some(current);
        }
        assert_eq!(delays, [0, 1, 2, 4, 8, 16, 32, 60, 60, 0, 1]);
    }
}
