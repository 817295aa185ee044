//! The steps of `setup` that change the agents: herdr's integrations, and our bridges.

use super::{
    additions::{Addition, Additions},
    bridges::{self, Bridge, BridgeLedger},
    herdr_integration::{self, HerdrIntegration, Incompatibility},
    setup::{SetupRunner, SetupStep, StepOutcome, failed, skipped},
};
use crate::{
    client::admin,
    model::{AdminRequest, Error, Integration, Result},
    platform::files,
};

const INTEGRATION: &str = "integration";
const BRIDGE: &str = "bridge";
const NO_AGENT: &str = "no agent was found; run setup again once one is installed";

fn names<'a>(agents: impl IntoIterator<Item = &'a String>) -> String {
    let mut names: Vec<_> = agents.into_iter().map(String::as_str).collect();
    names.dedup();
    names.join(", ")
}

fn with_context(error: Error, agent: &str, retry: &str) -> Error {
    Error { message: format!("{agent}: {}. Fix that, and run `{retry}`", error.message), ..error }
}

fn describe(integration: &HerdrIntegration) -> String {
    let edited: Vec<_> = integration.edited_files().iter().map(|path| path.display().to_string()).collect();
    let edits = if edited.is_empty() { String::new() } else { format!(", and edits {}", edited.join(" and ")) };
    format!("{}: adds {}{edits}.", integration.agent, integration.script.display())
}

impl SetupRunner<'_> {
    /// Gives one step for each agent, so that one which fails does not stop the others.
    pub(super) async fn install_integrations(&self, known: &[Integration]) -> Vec<SetupStep> {
        let mut found = match HerdrIntegration::list(&self.launcher.vars) {
            Ok(all) => all,
            Err(error) if self.agreed.integrations => return vec![failed(INTEGRATION, error)],
            Err(error) => return vec![skipped(INTEGRATION, error.message)],
        };
        let is_here =
            |agent: &Integration| agent.home_exists || bridges::is_on_path(&self.launcher.vars, &agent.provider);
        found.retain(|integration| known.iter().any(|agent| agent.provider == integration.agent && is_here(agent)));
        if found.is_empty() {
            return vec![skipped(INTEGRATION, NO_AGENT)];
        }
        let mut usable = Vec::new();
        let mut left_out = Vec::new();
        for integration in found {
            match Incompatibility::find(&self.launcher.vars, &integration.agent, integration.is_installed).await {
                Some(Incompatibility { cause, fix }) => left_out.push(skipped(INTEGRATION, format!("{cause}. {fix}"))),
                None => usable.push(integration),
            }
        }
        self.offer_integrations(&usable).into_iter().chain(left_out).collect()
    }

    fn offer_integrations(&self, found: &[HerdrIntegration]) -> Vec<SetupStep> {
        let missing: Vec<_> = found.iter().filter(|integration| !integration.is_installed).collect();
        let changes: Vec<_> = missing.iter().map(|integration| describe(integration)).collect();
        let agents = names(missing.iter().map(|integration| &integration.agent));
        let question = format!("Install herdr's integration for {agents}, so that they come back after a restart?");
        if !missing.is_empty() && !self.may_change(self.agreed.integrations, &changes, &question) {
            return vec![skipped(
                INTEGRATION,
                format!("herdr cannot restore {agents}; `setup --integrations` fixes that"),
            )];
        }
        let install = |integration: &HerdrIntegration| {
            let agent = &integration.agent;
            let detail = format!("herdr's integration for {agent}");
            self.run_step(INTEGRATION, integration.is_installed, detail, || self.install_integration(integration))
                .unwrap_or_else(|error| {
                    failed(INTEGRATION, with_context(error, agent, "herdr-spyglass setup --integrations"))
                })
        };
        found.iter().map(install).collect()
    }

    fn install_integration(&self, integration: &HerdrIntegration) -> Result<()> {
        let HerdrIntegration { agent, script, .. } = integration;
        let additions = Additions::open(&self.launcher.dirs)?;
        let addition = Addition::HerdrIntegration { agent: agent.clone() };
        let had_script = script.symlink_metadata().is_ok();
        additions.record_folders(script.parent().unwrap_or(script))?;
        additions.record(addition.clone())?;
        let outcome = additions.track(&integration.edited_files(), || {
            // An agent that has never run has no folder yet.
            let folder = integration.folder();
            std::fs::create_dir_all(folder).map_err(|error| Error::file("create", folder, error))?;
            herdr_integration::install(&self.launcher.vars, agent)
        });
        // herdr writes its script before it reads the settings, and then takes the script alone for an installation.
        if outcome.is_err() && !had_script && files::remove(script).is_ok() {
            additions.forget(&addition)?;
        }
        outcome
    }

    pub(super) async fn install_bridges(&self, known: &[Integration]) -> Vec<SetupStep> {
        let steps = self.enable_bridges(known).unwrap_or_else(|error| vec![failed(BRIDGE, error)]);
        if steps.iter().any(|step| step.outcome == StepOutcome::Done) {
            admin::request(&self.launcher.dirs, &AdminRequest::Relink).await;
        }
        steps
    }

    fn enable_bridges(&self, known: &[Integration]) -> Result<Vec<SetupStep>> {
        let dirs = &self.launcher.dirs;
        let wanted = Bridge::wanted(&[], known, dirs, &self.launcher.vars)?;
        if wanted.is_empty() {
            return Ok(vec![skipped(BRIDGE, NO_AGENT)]);
        }
        let mut ledger = BridgeLedger::open(dirs)?;
        let missing: Vec<_> = wanted.iter().filter(|bridge| !ledger.is_enabled(bridge)).collect();
        let mut changes = Vec::new();
        for bridge in &missing {
            // A bridge whose changes cannot be listed fails below, with the same error.
            let sentences = bridge.changes(dirs).unwrap_or_else(|error| vec![error.message]);
            changes.push(format!("{}: {}", bridge.provider, sentences.join(" ")));
        }
        let agents = names(missing.iter().map(|bridge| &bridge.provider));
        let question = format!("Install the bridges for {agents}, so that you can answer them from elsewhere?");
        if !missing.is_empty() && !self.may_change(self.agreed.bridges, &changes, &question) {
            return Ok(vec![skipped(BRIDGE, format!("{agents} cannot be answered; `setup --bridges` fixes that"))]);
        }
        let enable = |bridge: &Bridge| {
            let agent = &bridge.provider;
            let is_done = !missing.contains(&bridge);
            let mut detail = agent.clone();
            if !is_done {
                detail += &format!(". If it is already running: {}", bridges::how_to_load(agent).unwrap_or_default());
            }
            let apply = || bridge.changes(dirs).and_then(|_| ledger.enable_one(bridge));
            self.run_step(BRIDGE, is_done, detail, apply)
                .unwrap_or_else(|error| failed(BRIDGE, with_context(error, agent, "herdr-spyglass setup --bridges")))
        };
        Ok(wanted.iter().map(enable).collect())
    }
}
