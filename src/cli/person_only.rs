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
    let verdict = context.authorize_if_running(command).await;
    verdict.unwrap_or_else(|| refuse_on_evidence(&context.vars, command))
}

/// This is for a command that may run with the plugin's variables. Those include the variables of whichever shell
/// started herdr, so without a sidecar they are no evidence of an agent.
pub async fn refuse_if_agent_outside_plugin(context: &CommandContext, command: &str) -> Result<()> {
    match context.authorize_if_running(command).await {
        Some(verdict) => verdict,
        None if context.vars.in_plugin() => Ok(()),
        None => refuse_on_evidence(&context.vars, command),
    }
}

fn refuse_on_evidence(vars: &Vars, command: &str) -> Result<()> {
    let Some(evidence) = agent_evidence(vars) else { return Ok(()) };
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
