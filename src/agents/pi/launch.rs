//! Starting Pi or oh-my-pi with its bridge.

use std::io;

use super::bridge;
use crate::{
    agents::acting::{
        install::write_if_changed,
        launch::{LaunchContext, LaunchRules},
    },
    model::Permissions,
};

pub struct PiLaunch {
    pub provider: &'static str,
    pub default_home: &'static str,
}

impl LaunchRules for PiLaunch {
    fn gives_bridge(&self) -> bool {
        cfg!(unix)
    }

    fn bridge_arguments(&self, context: &LaunchContext) -> io::Result<Vec<String>> {
        if !self.gives_bridge() {
            return Ok(Vec::new());
        }
        let home = context.agent_home("PI_CODING_AGENT_DIR", self.default_home);
        let installed = home.join(bridge::FOLDER).join(bridge::FILE);
        // The installed file is named too, in case the caller turns discovery off. The agent loads a path only once.
        let path = if installed.exists() {
            installed
        } else {
            let path = context.bridge_folder.join(bridge::FILE);
            write_if_changed(&path, &bridge::extension(self.provider, context.dirs)).map_err(io::Error::other)?;
            path
        };
        Ok(vec!["--extension".to_owned(), path.display().to_string()])
    }

    /// Pi does not understand `--model=NAME`. It takes the next word for the name, whatever that begins with.
    fn model_arguments(&self, model: &str) -> Vec<String> {
        vec!["--model".to_owned(), model.to_owned()]
    }

    /// Pi has no approvals, and oh-my-pi has them off unless its own settings say otherwise.
    fn permission_flag(&self, _permissions: Permissions) -> Option<&'static str> {
        None
    }
}
