//! The registry for acting: every agent that has a bridge.

use super::{
    descriptor::ActingAgent,
    launch::{LaunchRules, PlainLaunch},
};
use crate::{
    agents::{claude, codex, copilot, opencode, pi},
    bridge::NewBridge,
};

pub const ALL: &[ActingAgent] = &[
    copilot::acting::AGENT,
    claude::acting::AGENT,
    codex::acting::AGENT,
    opencode::acting::AGENT,
    pi::acting::AGENT,
    pi::acting::OMP,
];

pub fn find(name: &str) -> Option<&'static ActingAgent> {
    ALL.iter().find(|agent| agent.name == name)
}

pub fn bridges() -> Vec<(&'static str, NewBridge)> {
    ALL.iter().map(|agent| (agent.name, agent.bridge)).collect()
}

pub fn launch_rules(name: &str) -> &'static dyn LaunchRules {
    find(name).map_or(&PlainLaunch, |agent| agent.launch)
}
