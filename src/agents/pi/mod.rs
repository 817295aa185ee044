//! Pi, and its fork oh-my-pi.

pub mod acting;
mod bridge;
mod install;
mod launch;
mod reader;

use super::descriptor::{Agent, Approvals, Clearing, Commands};

pub const AGENT: Agent = Agent {
    name: "pi",
    reader: Some(reader::reader),
    commands: Commands { names: COMMANDS, ..Commands::UNKNOWN },
    approvals: Approvals { never_asks: true, ..Approvals::OFF_BY_DEFAULT },
    clearing: Clearing::ByBridge,
    session_variable: Some("PI_SESSION_ID"),
    command_variables: &["PI_CODING_AGENT", "PI_SESSION_FILE"],
    ..Agent::UNKNOWN
};

pub const OMP: Agent =
    Agent { name: "omp", reader: Some(reader::omp_reader), approvals: Approvals::OFF_BY_DEFAULT, ..Agent::UNKNOWN };

/// The built-in commands and aliases of Pi 1.11.0.
const COMMANDS: &str = "\
    bug changelog clone compact copy debug export fork hotkeys import login logout model name new quit reload resume \
    scoped-models session settings share thinking tree trust";
