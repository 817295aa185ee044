//! Codex.

pub mod acting;
mod bridge;
mod install;
mod launch;
mod reader;
mod saved_permissions;
mod worktree_trust;

use super::{
    descriptor::{Agent, Approvals, Clearing, Commands},
    screen::ScreenRules,
};

pub const AGENT: Agent = Agent {
    name: "codex",
    reader: Some(reader::reader),
    screen: Some(ScreenRules { has_unreported_dialogs: true, ..ScreenRules::RULED_BOX }),
    commands: Commands { names: COMMANDS, words: &[], ..Commands::UNKNOWN },
    approvals: Approvals {
        skipping_arguments: &["--dangerously-bypass-approvals-and-sandbox", "--yolo", "danger-full-access"],
        model_arguments: &["--approve-for-me", "auto_review"],
        ..Approvals::UNKNOWN
    },
    clearing: Clearing::Typed("/clear"),
    daemon_subcommand: Some("app-server"),
    session_variable: Some("CODEX_THREAD_ID"),
    command_variables: &["CODEX_SESSION_ID"],
    herdr_integration_edits: &["hooks.json", "config.toml"],
    loading_variables: &["CODEX_HOME"],
    ..Agent::UNKNOWN
};

/// The built-in commands and aliases of Codex 0.177.3.
const COMMANDS: &str = "\
    agents approve archive btw cd clear compact config copy daemon debug-config delete diff exit experimental export \
    feedback fork goal hooks ide import init keymap logout mcp memories mention model new permissions pets plan \
    plugins presets ps pwd quit raw rc recap rename resume review rollout setup-default-sandbox side skills status \
    statusline stop subagents theme title tui vim voice warnings worktree";
