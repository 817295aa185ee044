//! OpenCode, and its fork Kilo.

pub mod acting;
mod bridge;
mod install;
mod reader;
mod screen;
mod screen_dialog;

use super::descriptor::{Agent, Approvals, Commands};

pub const AGENT: Agent = Agent {
    name: "opencode",
    reader: Some(reader::reader),
    screen: Some(screen::RULES),
    commands: Commands { names: COMMANDS, ..Commands::UNKNOWN },
    session_variable: Some("OPENCODE_SESSION_ID"),
    herdr_integration_edits: &["tui.jsonc"],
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
