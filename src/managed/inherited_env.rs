//! What an agent passes on to an agent that it starts.
//!
//! No list could name every variable that makes some program run other code. So a child gets the variables of its
//! parent's own process, which the parent's commands cannot change, and not those of the command that asks for it.

use super::launch_spec::{find_program, search_path};
use crate::{
    agents::{self, acting::launch::Variables},
    control::is_known_agent,
    platform::process,
};

/// A caller that sets one of these clearly wants other code or settings, so it is refused and not silently overruled.
const LOADING_VARIABLES: &str =
    "BASH_ENV BUN_OPTIONS DYLD_INSERT_LIBRARIES HOME LD_AUDIT LD_PRELOAD NODE_OPTIONS NODE_PATH XDG_CONFIG_HOME";

pub fn asks_for_approval(provider: &str) -> bool {
    is_known_agent(provider) && agents::find(provider).asks_by_default()
}

/// `None` if the variables cannot be read, and the child then gets the login shell's. This blocks.
pub fn environment_of(parent_pid: u32) -> Option<Variables> {
    let variables = Variables::from_iter(process::environment(parent_pid));
    (!variables.is_empty()).then_some(variables)
}

/// A variable by which the wanted environment would load another program, other code or other settings. This blocks.
pub fn changed_variable(provider: &str, parents: &Variables, wanted: &Variables) -> Option<String> {
    let is_changed = |name: &&str| wanted.get(*name).is_some_and(|value| parents.get(*name) != Some(value));
    let of_agents = agents::all().flat_map(|agent| agent.loading_variables).copied();
    if let Some(name) = LOADING_VARIABLES.split_whitespace().chain(of_agents).find(is_changed) {
        return Some(name.to_owned());
    }
    // Agents add folders to the PATH of their commands, so only the program that it leads to counts.
    let program = |env| find_program(provider, search_path(env)?);
    (program(wanted).is_some() && program(wanted) != program(parents)).then(|| "PATH".to_owned())
}
