//! OpenCode, and its fork Kilo.

pub mod acting;
mod bridge;
mod install;
mod reader;
mod screen;
mod screen_dialog;

use super::descriptor::{Agent, Approvals, Commands, IntegrationNeeds};

pub const AGENT: Agent = Agent {
    name: "opencode",
    reader: Some(reader::reader),
    screen: Some(screen::RULES),
    commands: Commands { names: COMMANDS, ..Commands::UNKNOWN },
    session_variable: Some("OPENCODE_SESSION_ID"),
    herdr_integration_edits: &["tui.jsonc"],
    // OpenCode 2 refuses a plugin that was written for version 1, and then shows "1 plugin failed" at every start.
    herdr_integration_needs: Some(IntegrationNeeds {
        from_agent_major: 2,
        herdr_version: "0.9.1",
        alternative: "Until then, OpenCode 2 has a transcript only if its bridge is installed",
    }),
    ..KILO
};

pub const KILO: Agent = Agent {
    name: "kilo",
    reader: Some(reader::kilo_reader),
    approvals: Approvals::OFF_BY_DEFAULT,
    daemon_subcommand: Some("serve"),
    ..Agent::UNKNOWN
};

/// The built-in commands and aliases of OpenCode 2.2.5.
const COMMANDS: &str = "\
    agents btw cd clear compact connect continue copy debug diff editor effort exit export fork goal help highlights \
    init mcps models new open pair plugins project projects q quit redo reload rename restart resume review sessions \
    settings skills stats status terminal themes thinking timeline undo update usage variants web worktrees";
