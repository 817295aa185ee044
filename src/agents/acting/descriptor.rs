//! What it takes to act on one agent.

use std::{path::Path, process::ExitCode};

use super::{install::Installer, launch::LaunchRules};
use crate::bridge::{NewBridge, Response};

pub struct ActingAgent {
    /// The name in the agent's descriptor.
    pub name: &'static str,
    pub bridge: NewBridge,
    /// Checks what must hold whatever lines the bridge sends, and however its requests are answered.
    pub fuzz: fn(&str, &[Response]),
    pub installer: &'static dyn Installer,
    pub launch: &'static dyn LaunchRules,
    pub hook: Option<HookCommand>,
}

/// A hidden subcommand of ours that the agent runs as its hook. Its one argument is the bridge socket.
pub struct HookCommand {
    pub name: &'static str,
    pub run: fn(&Path) -> ExitCode,
}
