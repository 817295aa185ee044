//! The commands that herdr runs: the event hook, and the plugin's actions.

use std::{ffi::OsString, process::ExitCode};

use serde_json::Value;

use super::{context::CommandContext, output::Output, person_only::refuse_if_agent_outside_plugin, setup, status};
use crate::{
    client::{admin, watchdog},
    install::plugin,
    model::{AdminRequest, Result},
    platform::{Dirs, Vars},
};

/// Wakes the sidecar, or has it restarted if it has crashed, and exits.
pub fn hook(arguments: &[OsString]) -> ExitCode {
    let vars = match arguments {
        [flag, home] if flag == "--home" => Vars::from_process().with("SPYGLASS_HOME", home),
        _ => Vars::from_process(),
    };
    if let Ok(dirs) = Dirs::new(&vars) {
        let event: Value =
            vars.text("HERDR_PLUGIN_EVENT_JSON").and_then(|json| serde_json::from_str(&json).ok()).unwrap_or_default();
        let pane_id = event["data"]["pane_id"].as_str().map(Into::into);
        let request = AdminRequest::Hook { socket: vars.path("HERDR_SOCKET_PATH"), pane_id };
        // Only herdr's own call restarts. An agent could otherwise start a sidecar on a `--home` that it has filled.
        if admin::notify(&dirs, &request).is_err()
            && vars.in_plugin()
            && let Err(error) = watchdog::restart_if_crashed(&vars, &dirs)
        {
            return Output::new(false).error(&error).into();
        }
    }
    ExitCode::SUCCESS
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum PluginAction {
    Setup,
    Status,
    Open,
}

/// An action has no terminal, and its output goes to herdr's log. So it opens a pane, and never prints the token.
pub async fn run_action(context: &CommandContext, action: PluginAction) -> Result<()> {
    // herdr may have no workspace to open a pane in, which matters only for an action that does nothing else.
    match action {
        PluginAction::Setup => {
            refuse_if_agent_outside_plugin(context, "setup").await?;
            if plugin::open_pane(&context.vars, "setup").is_err() {
                setup::run(context, setup::Args::default()).await?;
            }
        }
        PluginAction::Status => {
            status::run(context).await?;
            let _ = plugin::open_pane(&context.vars, "status");
        }
        PluginAction::Open => {
            refuse_if_agent_outside_plugin(context, "open").await?;
            plugin::open_pane(&context.vars, "open")?;
        }
    }
    Ok(())
}
