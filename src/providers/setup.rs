//! Where a reader looks for its agent's files.

use std::path::{Path, PathBuf};

use super::home::Home;
use crate::{model::EnvironmentKind, platform::Vars, transcript::log::Unpacker};

/// The paths that the config sets for one provider.
#[derive(Clone, Debug, Default)]
pub struct ProviderPaths {
    pub home: Option<PathBuf>,
    /// More homes, which are read beside the usual one.
    pub homes: Vec<PathBuf>,
    pub store: Option<PathBuf>,
}

/// What a reader needs in order to find its agent's files.
pub struct ReaderSetup<'a> {
    pub vars: &'a Vars,
    pub user_home: &'a Path,
    pub paths: ProviderPaths,
    pub kind: EnvironmentKind,
    pub unpacker: Unpacker,
}

impl ReaderSetup<'_> {
    /// The config wins over the agent's own variable.
    pub fn home(&self, from_variable: Option<PathBuf>, default: &str) -> Home {
        let default = || self.user_home.join(default).components().collect();
        Home::new(self.paths.home.clone().or(from_variable).unwrap_or_else(default), self.kind)
    }
}
