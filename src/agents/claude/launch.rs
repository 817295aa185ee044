//! Starting Claude Code with its bridge.

use std::io;

use super::bridge::plugin;
use crate::{
    agents::acting::launch::{LaunchContext, LaunchRules},
    model::Permissions,
};

pub struct ClaudeLaunch;

impl LaunchRules for ClaudeLaunch {
    fn bridge_arguments(&self, context: &LaunchContext) -> io::Result<Vec<String>> {
        let installed = context.agent_home("CLAUDE_CONFIG_DIR", ".claude").join("skills").join(plugin::NAME);
        if installed.exists() {
            return Ok(Vec::new());
        }
        Ok(vec![context.write_plugin(plugin::files(context.dirs))?])
    }

    fn permission_arguments(&self, permissions: Permissions, _context: &LaunchContext) -> Vec<&'static str> {
        match permissions {
            Permissions::Ask => vec!["--permission-mode=manual"],
            Permissions::Inherit => Vec::new(),
            Permissions::Bypass => vec!["--dangerously-skip-permissions"],
        }
    }
}
