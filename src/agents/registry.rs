//! The registry for reading: every agent's descriptor.

use super::{claude, codex, copilot, descriptor::Agent, opencode, others, pi};
use crate::providers::NewReader;

const SUPPORTED: &[&Agent] =
    &[&copilot::AGENT, &claude::AGENT, &codex::AGENT, &opencode::AGENT, &pi::AGENT, &opencode::KILO, &pi::OMP];

/// The agent that `run` starts unless the caller or the config names another.
pub const DEFAULT_AGENT: &str = copilot::AGENT.name;

/// Every agent that herdr knows.
pub fn all() -> impl Iterator<Item = &'static Agent> {
    SUPPORTED.iter().copied().chain(others::AGENTS)
}

/// Gives [`Agent::UNKNOWN`] for a name that is not listed.
pub fn find(name: &str) -> &'static Agent {
    all().find(|agent| agent.name == name).unwrap_or(&Agent::UNKNOWN)
}

/// The name and the reader of each agent that has one.
pub fn readers() -> Vec<(&'static str, NewReader)> {
    all().filter_map(|agent| Some((agent.name, agent.reader?))).collect()
}

/// The variables in which we, and then the agents, name the conversation that runs a command.
pub fn session_variables() -> impl Iterator<Item = &'static str> {
    std::iter::once("SPYGLASS_ID").chain(all().filter_map(|agent| agent.session_variable))
}
