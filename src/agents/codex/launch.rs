//! Starting Codex with a server of its own, which our bridge then joins.
//!
//! Codex's shared daemon would run commands in its first terminal's environment, and outlive the pane.

use std::io;

use crate::{
    agents::acting::launch::{LaunchContext, LaunchRules},
    model::Permissions,
};

pub struct CodexLaunch;

fn address(context: &LaunchContext) -> String {
    format!("unix://{}", context.socket.display())
}

impl LaunchRules for CodexLaunch {
    fn gives_bridge(&self) -> bool {
        cfg!(unix)
    }

    fn server_arguments(&self, context: &LaunchContext) -> Option<Vec<String>> {
        Some(vec!["app-server".to_owned(), "--listen".to_owned(), address(context)])
    }

    fn bridge_arguments(&self, context: &LaunchContext) -> io::Result<Vec<String>> {
        Ok(vec!["--remote".to_owned(), address(context)])
    }

    fn permission_flag(&self, permissions: Permissions) -> Option<&'static str> {
        match permissions {
            Permissions::Ask => Some("--ask-for-approval=on-request"),
            Permissions::Bypass => Some("--dangerously-bypass-approvals-and-sandbox"),
        }
    }

    fn read_only_flag(&self) -> Option<&'static str> {
        Some("--sandbox=read-only")
    }
}
