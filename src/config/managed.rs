//! `[managed]` in `config.toml`.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    time::Duration,
};

use serde::Deserialize;

use super::values::{Name, SessionName, TimeSpan, UserPath};
use crate::{
    agents,
    model::{Permissions, Profile},
};

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ManagedSettings {
    pub session: SessionName,
    pub agent: Name,
    pub permissions: Permissions,
    pub max: usize,
    pub per_provider: BTreeMap<String, usize>,
    pub start_timeout: TimeSpan,
    pub park_after: TimeSpan,
    /// This is counted from when the agent was parked.
    pub reap_after: TimeSpan,
    pub worktree_folder: Option<UserPath>,
    pub profiles: Vec<ProfileSettings>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ProfileSettings {
    pub name: Name,
    pub agent: Option<Name>,
    pub cwd: UserPath,
    pub model: Option<String>,
    pub permissions: Option<Permissions>,
    #[serde(default)]
    pub worktree: bool,
    #[serde(default)]
    pub args: Vec<String>,
}

impl Default for ManagedSettings {
    fn default() -> Self {
        Self {
            session: SessionName("spyglass".to_owned()),
            agent: Name(agents::DEFAULT_AGENT.to_owned()),
            permissions: Permissions::Ask,
            max: 25,
            per_provider: agents::all()
                .filter_map(|agent| Some((agent.name.to_owned(), agent.default_limit?)))
                .collect(),
            start_timeout: TimeSpan(Duration::from_mins(2)),
            park_after: TimeSpan(Duration::from_mins(5)),
            reap_after: TimeSpan(Duration::from_mins(10)),
            worktree_folder: None,
            profiles: Vec::new(),
        }
    }
}

impl ManagedSettings {
    /// The default is not hidden, because some tools skip every file below a hidden folder.
    pub fn worktree_root(&self, home: &Path) -> PathBuf {
        self.worktree_folder.as_ref().map_or_else(|| home.join("spyglass-worktrees"), |folder| folder.resolve(home))
    }

    pub fn profiles(&self, home: &Path) -> Vec<Profile> {
        let describe = |profile: &ProfileSettings| Profile {
            name: profile.name.0.clone(),
            agent: profile.agent.as_ref().unwrap_or(&self.agent).0.clone(),
            cwd: profile.cwd.resolve(home),
            model: profile.model.clone(),
            permissions: profile.permissions,
            worktree: profile.worktree,
            args: profile.args.clone(),
        };
        self.profiles.iter().map(describe).collect()
    }
}
