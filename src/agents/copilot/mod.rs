//! GitHub Copilot CLI.

pub mod acting;
mod bridge;
mod install;
mod launch;
mod reader;

use super::{
    descriptor::{Agent, Approvals, Commands},
    screen::ScreenRules,
};

pub const AGENT: Agent = Agent {
    name: "copilot",
    reader: Some(reader::reader),
    screen: Some(ScreenRules::RULED_BOX),
    commands: Commands {
        names: COMMANDS,
        // After `&` Copilot hands the task to GitHub, as `/delegate` does.
        prefixes: &['/', '!', '&'],
        words: &["exit", "quit", "exit print", "help", "?", "$"],
    },
    approvals: Approvals {
        skipping_arguments: &["--allow-all", "--allow-all-tools", "--yolo"],
        skipping_variable: Some("COPILOT_ALLOW_ALL"),
        ..Approvals::UNKNOWN
    },
    session_variable: Some("COPILOT_AGENT_SESSION_ID"),
    command_variables: &["COPILOT_CLI", "COPILOT_LOADER_PID"],
    herdr_integration_edits: &["settings.json"],
    loading_variables: &["COPILOT_ALLOW_ALL", "COPILOT_HOME"],
    ..Agent::UNKNOWN
};

/// The built-in commands and aliases of Copilot CLI 1.0.102.
const COMMANDS: &str = "\
    add-dir after agent agents allow-all app ask autopilot branch btw bug caffeinate cd changelog chronicle clear \
    collect-debug-logs compact computer config context continue copy cwd delegate diagnose diff downgrade env every \
    exit experimental export extension extensions feedback find fleet footer fork goal help ide init instructions \
    keep-alive limits list-dirs login logout loop lsp mcp memory model move new on-air permissions plan plugin pr \
    quit refine release-notes remote rename research reset reset-allowed-tools restart resume review rewind \
    rubber-duck sandbox search security-review session sessions settings share skill skills statusline streamer-mode \
    subagents tasks terminal-setup theme undo update upgrade usage user version vim voice workflows worktree yolo";
