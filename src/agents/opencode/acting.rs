//! OpenCode's entry in the registry for acting.

use super::{bridge::Dialog, install::OpenCodeInstaller};
use crate::{
    agents::acting::{ActingAgent, launch::PlainLaunch},
    bridge::script,
};

pub const AGENT: ActingAgent = ActingAgent {
    name: super::AGENT.name,
    bridge: script::bridge::<Dialog>,
    fuzz: script::fuzz::<Dialog>,
    installer: &OpenCodeInstaller,
    launch: &PlainLaunch,
    hook: None,
};
