//! Claude Code.

pub mod acting;
mod bridge;
mod calls;
mod install;
mod launch;
mod reader;
mod screen;

use super::{
    descriptor::{Agent, Approvals, Clearing, Commands},
    screen::{ScreenRules, Stash},
};
use crate::model::ApprovalMode;

pub const AGENT: Agent = Agent {
    name: "claude",
    reader: Some(reader::reader),
    screen: Some(ScreenRules {
        stash: Some(Stash { key: "ctrl+s", marker: "stashed" }),
        takes_pasted_images: true,
        find_command_note: Some(screen::find_command_note),
        ..ScreenRules::RULED_BOX
    }),
    commands: Commands { names: COMMANDS, ..Commands::UNKNOWN },
    approvals: Approvals {
        // Claude Code starts in auto mode unless its settings name another.
        default_mode: ApprovalMode::ModelApproves,
        skipping_arguments: &["--dangerously-skip-permissions", "bypassPermissions"],
        asking_arguments: Some(["--permission-mode", "manual"]),
        ..Approvals::UNKNOWN
    },
    clearing: Clearing::ByBridge,
    daemon_subcommand: Some("daemon"),
    session_variable: Some("CLAUDE_CODE_SESSION_ID"),
    command_variables: &[
        "CLAUDECODE",
        "CLAUDE_PID",
        "CLAUDE_CODE_ENTRYPOINT",
        "CLAUDE_CODE_SSE_PORT",
        "CLAUDE_CODE_CHILD_SESSION",
        "CLAUDE_CODE_MESSAGING_SOCKET",
    ],
    herdr_integration_edits: &["settings.json"],
    herdr_integration_needs: None,
    loading_variables: &["CLAUDE_CONFIG_DIR"],
    default_limit: Some(10),
};

/// The built-in commands and aliases of Claude Code 2.1.358, with the skills that it ships.
const COMMANDS: &str = "\
    add-dir agents android auto-mode-setup autocompact background bashes batch bg branch btw bug cd changelog \
    checkpoint checkup claude-api clear code-review color compact config context continue copy cost dataviz debug \
    deep-research diff doctor effort exit export fast feedback fewer-permission-prompts focus fork goal heapdump \
    help hooks ide init insights ios keybindings list-agents login logout loop marketplace mcp memory mobile model \
    name new output-style peers permissions plan plugin plugin-authoring plugins powerup proactive quit radio recap \
    release-notes reload-plugins reload-skills rename reset resume review rewind run run-skill-generator sandbox \
    scroll-speed security-review settings share simplify skills stats status statusline stickers subtask tasks \
    team-onboarding terminal-setup theme tui undo update-config usage verify workflow-authoring workflows";
