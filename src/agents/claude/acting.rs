//! Claude Code's entry in the registry for acting.

use super::{bridge, install::ClaudeInstaller, launch::ClaudeLaunch};
use crate::agents::acting::{ActingAgent, HookCommand};

pub const AGENT: ActingAgent = ActingAgent {
    name: super::AGENT.name,
    bridge: bridge::new,
    fuzz: bridge::fuzz::wire,
    installer: &ClaudeInstaller,
    launch: &ClaudeLaunch,
    hook: Some(HookCommand { name: bridge::plugin::HOOK_SUBCOMMAND, run: bridge::hook::run }),
};
