//! Starting Copilot CLI with its bridge.

use std::{io, path::PathBuf};

use super::{
    bridge,
    reader::extensions::{INSTALLED_BRIDGE, PLUGIN_BRIDGE_ID, UntrustedExtensions, read_settings, trust_argument},
};
use crate::{
    agents::acting::launch::{LaunchContext, LaunchRules, ResumeRules, Variables, has_flag},
    model::Permissions,
};

/// With these tools, which the flag for our bridge adds, the model could write an extension and run it unapproved.
const NO_EXTENSION_TOOLS: &str = "--excluded-tools=extensions_manage,extensions_reload";
/// Copilot has no flag that overrides its `defaultPermissionMode`, so this variable tells our bridge to do that.
const ASK_VARIABLE: &str = "SPYGLASS_ASK";
const APPROVAL_FLAGS: [&str; 4] = ["--allow-all", "--allow-all-tools", "--yolo", "--assisted-approval"];
const MODE_FLAGS: [&str; 3] = ["--mode", "--autopilot", "--plan"];
const HOME_VARIABLE: &str = "COPILOT_HOME";
const DEFAULT_HOME: &str = ".copilot";

pub struct CopilotLaunch;

fn home(context: &LaunchContext) -> PathBuf {
    context.agent_home(HOME_VARIABLE, DEFAULT_HOME)
}

impl LaunchRules for CopilotLaunch {
    fn set_variables(&self, variables: &mut Variables, permissions: Permissions, args: &[String]) {
        variables.remove(ASK_VARIABLE);
        if permissions == Permissions::Ask && !has_flag(args, &APPROVAL_FLAGS) {
            variables.insert(ASK_VARIABLE.to_owned(), "1".to_owned());
        }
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

    fn permission_arguments(&self, permissions: Permissions, context: &LaunchContext) -> Vec<&'static str> {
        // On autopilot Copilot does not wait for a person.
        let starts_on_autopilot =
            || read_settings(&home(context))["defaultMode"] == "autopilot" && !has_flag(context.args, &MODE_FLAGS);
        match permissions {
            Permissions::Ask if starts_on_autopilot() => vec!["--mode=interactive"],
            Permissions::Ask | Permissions::Inherit => Vec::new(),
            Permissions::Bypass => vec!["--allow-all"],
        }
    }

    fn resume_rules(&self) -> Option<ResumeRules> {
        Some(ResumeRules {
            home_variable: HOME_VARIABLE,
            default_home: DEFAULT_HOME,
            arguments: |id| vec![format!("--resume={id}")],
            read_folder: |_| None,
            save_permissions: None,
        })
    }

    /// The agreement is one of the agent's own arguments, since an agent that must ask for approvals may give none.
    fn check_repository(&self, context: &LaunchContext) -> io::Result<()> {
        let home = home(context);
        match UntrustedExtensions::find(&home, context.cwd, context.args) {
            Some(extensions) => Err(io::Error::other(extensions.refusal(&home, context.is_from_terminal))),
            None => Ok(()),
        }
    }
}
