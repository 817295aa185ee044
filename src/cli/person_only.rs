//! Refusing agents the commands that are only for a person and must also work without a sidecar.

use super::context::CommandContext;
use crate::{
    access::{AgentRights, Operation, Principal, authorize},
    agents,
    control::LocalCaller,
    model::Result,
    platform::Vars,
};

/// The sidecar decides if it answers, since it knows best which processes are agents, and it logs a refusal.
pub async fn refuse_if_agent(context: &CommandContext, command: &str) -> Result<()> {
    if let Some(outcome) = context.authorize_if_running(command).await {
        return outcome;
    }
    // herdr runs the plugin's commands with the variables of whichever shell started it. It never runs `uninstall`.
    if context.vars.in_plugin() && command != "uninstall" {
        return Ok(());
    }
    let Some(evidence) = agent_evidence(&context.vars) else { return Ok(()) };
    let agent = Principal::Agent(AgentRights::default());
    authorize(&agent, &Operation::Administer(command.to_owned())).map_err(|mut error| {
        error.message += &format!(" ({evidence})");
        error
    })
}

/// Describes the evidence, found without a sidecar, that an agent has started this process.
fn agent_evidence(vars: &Vars) -> Option<String> {
    if let Some(name) = agents::session_variables().find(|name| vars.text(name).is_some()) {
        return Some(format!("{name} is set"));
    }
    let is_in_pane = vars.text("HERDR_PANE_ID").is_some();
    let pid = LocalCaller::find_ancestor_agent(is_in_pane)?;
    Some(format!("it descends from the agent with pid {pid}"))
}
