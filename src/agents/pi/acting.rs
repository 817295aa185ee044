//! The entries of Pi and oh-my-pi in the registry for acting.

use super::{bridge::Dialog, install::PiInstaller, launch::PiLaunch};
use crate::{agents::acting::ActingAgent, bridge::script};

pub const AGENT: ActingAgent = ActingAgent {
    name: super::AGENT.name,
    bridge: script::bridge::<Dialog>,
    fuzz: script::fuzz::<Dialog>,
    installer: &PiInstaller { how_to_load: "type /reload in Pi" },
    launch: &PiLaunch { has_approvals: false },
    hook: None,
};

pub const OMP: ActingAgent = ActingAgent {
    name: super::OMP.name,
    installer: &PiInstaller { how_to_load: "restart oh-my-pi (`omp --continue` keeps the session)" },
    launch: &PiLaunch { has_approvals: true },
    ..AGENT
};
