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
    /// oh-my-pi can ask before it runs a tool, and Pi cannot.
    pub has_approvals: bool,
}

impl LaunchRules for PiLaunch {
    fn gives_bridge(&self) -> bool {
        cfg!(unix)
    }

    fn bridge_arguments(&self, context: &LaunchContext) -> io::Result<Vec<String>> {
        let path = context.bridge_folder.join(bridge::FILE);
        write_if_changed(&path, &bridge::extension(context.dirs)).map_err(io::Error::other)?;
        Ok(vec!["--extension".to_owned(), path.display().to_string()])
    }

    /// Pi does not understand `--model=NAME`. It takes the next word for the name, whatever that begins with.
    fn model_arguments(&self, model: &str) -> Vec<String> {
        vec!["--model".to_owned(), model.to_owned()]
    }

    fn permission_arguments(&self, permissions: Permissions, _context: &LaunchContext) -> Vec<&'static str> {
        match permissions {
            Permissions::Ask if self.has_approvals => vec!["--approval-mode=always-ask"],
            Permissions::Bypass if self.has_approvals => vec!["--yolo"],
            _ => Vec::new(),
        }
    }
}
