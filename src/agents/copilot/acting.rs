//! Copilot CLI's entry in the registry for acting.

use super::{bridge::Dialog, install::CopilotInstaller, launch::CopilotLaunch};
use crate::{agents::acting::ActingAgent, bridge::script};

pub const AGENT: ActingAgent = ActingAgent {
    name: super::AGENT.name,
    bridge: script::bridge::<Dialog>,
    fuzz: script::fuzz::<Dialog>,
    installer: &CopilotInstaller,
    launch: &CopilotLaunch,
    hook: None,
};
