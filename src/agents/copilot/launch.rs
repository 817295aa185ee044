//! Starting Copilot CLI with its bridge.

use std::{io, path::PathBuf};

use super::{
    bridge,
    reader::extensions::{INSTALLED_BRIDGE, PLUGIN_BRIDGE_ID, UntrustedExtensions, trust_argument},
};
use crate::{
    agents::acting::launch::{LaunchContext, LaunchRules, Variables},
    model::Permissions,
};

/// With these tools, which the flag for our bridge adds, the model could write an extension and run it unapproved.
const NO_EXTENSION_TOOLS: &str = "--excluded-tools=extensions_manage,extensions_reload";

pub struct CopilotLaunch;

fn home(context: &LaunchContext) -> PathBuf {
    context.agent_home("COPILOT_HOME", ".copilot")
}

impl LaunchRules for CopilotLaunch {
    fn set_variables(&self, variables: &mut Variables) {
        let flags = variables.entry("COPILOT_CLI_ENABLED_FEATURE_FLAGS".to_owned()).or_default();
        *flags = flags.split_terminator(',').chain(["EXTENSIONS"]).collect::<Vec<_>>().join(",");
    }

    fn bridge_arguments(&self, context: &LaunchContext) -> io::Result<Vec<String>> {
        if home(context).join(INSTALLED_BRIDGE).exists() {
            return Ok(vec![trust_argument("user:spyglass"), NO_EXTENSION_TOOLS.to_owned()]);
        }
        let manifest = ("plugin.json", r#"{"name":"spyglass"}"#.to_owned());
        let plugin = context.write_plugin(vec![manifest, (INSTALLED_BRIDGE, bridge::extension(context.dirs))])?;
        Ok(vec![plugin, trust_argument(PLUGIN_BRIDGE_ID), NO_EXTENSION_TOOLS.to_owned()])
    }

    fn permission_flag(&self, permissions: Permissions) -> Option<&'static str> {
        (permissions == Permissions::Bypass).then_some("--allow-all")
    }

    /// The agreement is one of the agent's own arguments, since an agent that must ask for approvals may give none.
    fn check_repository(&self, context: &LaunchContext) -> io::Result<()> {
        let home = home(context);
        match UntrustedExtensions::find(&home, context.cwd, context.args) {
            Some(extensions) => Err(io::Error::other(extensions.refusal(&home))),
            None => Ok(()),
        }
    }
}
