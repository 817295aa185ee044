//! Codex's entry in the registry for acting.

use super::{bridge, install::CodexInstaller, launch::CodexLaunch};
use crate::agents::acting::ActingAgent;

pub const AGENT: ActingAgent = ActingAgent {
    name: super::AGENT.name,
    bridge: bridge::new,
    fuzz: bridge::fuzz::wire,
    installer: &CodexInstaller,
    launch: &CodexLaunch,
    hook: None,
};
