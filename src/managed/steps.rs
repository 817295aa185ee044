//! Carrying out what the plan says. Each step may be repeated after a crash.

use super::{
    agent::Agent,
    herd::{AT_WORK, PARKED},
    manager::Manager,
    plan::Step,
};
use crate::{
    control::{Actor, Deed, herdr_error},
    herdr::{Hint, act},
    model::{Error, ExitReason, Phase, Result, ScreenFormat, SendParams, Time, When, text::inert},
};

/// How much of the last screen a failure keeps.
const SCREEN_LINES: usize = 20;

impl Manager {
    pub(super) async fn carry_out(&self, agent: &Agent, step: Step) -> Result<()> {
        let number = agent.number;
        let now = Time::now();
        match step {
            Step::Admit { borrows } => self.amend(number, |agent| agent.admit(borrows, now)).await,
            Step::Launch => match self.herd.open_pane(&self.parts.grant, agent).await {
                Ok(()) => Ok(()),
                Err(error) => self.fail(agent, error).await,
            },
            Step::Adopt(terminal) => self.amend(number, |agent| agent.terminal = Some(terminal)).await,
            Step::Ready => self.amend(number, |agent| agent.enter(Phase::Running, now)).await,
            Step::Deliver => self.deliver(agent).await,
            Step::Park => {
                self.parts.controller.check_at_rest(self.conversation_of(agent)).await?;
                self.relocate(agent, Phase::Parked, PARKED).await
            }
            Step::Unpark => self.relocate(agent, Phase::Running, AT_WORK).await,
            Step::Retire(reason) => self.retire(agent, reason).await,
            Step::Close(reason) => self.close(agent, reason).await,
            Step::End(reason) => self.end(agent, reason).await,
        }
    }

    fn conversation_of(&self, agent: &Agent) -> uuid::Uuid {
        self.row_of(agent, &self.parts.index.view().listing).map_or(agent.id, |row| row.id)
    }

    /// The next plan closes its pane, if it has one.
    async fn fail(&self, agent: &Agent, error: Error) -> Result<()> {
        let change = |agent: &mut Agent| {
            agent.exit_reason.get_or_insert(ExitReason::Failed);
            agent.failure = Some(error.message);
        };
        self.amend(agent.number, change).await
    }

    /// The prompt goes under the `command_id` of the `run`, and the controller does that only once.
    async fn deliver(&self, agent: &Agent) -> Result<()> {
        let controller = &self.parts.controller;
        let command_id = agent.order.command_id.clone();
        if controller.receipt(&command_id).is_err() {
            let target = self.conversation_of(agent).to_string();
            let text = agent.prompt.clone().unwrap_or_default();
            let params = SendParams { command_id: command_id.clone(), target, text, when: When::Idle };
            let actor = Actor { who: format!("managed {}", agent.order.path), ..Actor::local(None) };
            let outcome = controller.perform(actor, Deed::Send(params)).await;
            // A refusal that left no record sent nothing, and may pass.
            controller.receipt(&command_id).or(outcome)?;
        }
        let receipt = controller.receipt(&command_id)?;
        if let Err(error) = receipt.check_not_dropped() {
            return self.fail(agent, error).await;
        }
        self.amend(agent.number, |agent| agent.prompted(receipt.at, Time::now())).await
    }

    async fn relocate(&self, agent: &Agent, phase: Phase, workspace: &str) -> Result<()> {
        self.amend(agent.number, |agent| agent.enter(phase, Time::now())).await?;
        self.herd.move_pane(&self.parts.grant, agent, workspace).await.map_err(|failure| herdr_error(&failure))
    }

    /// The reason is on disk first, or a crash would make a closed agent seem lost.
    async fn retire(&self, agent: &Agent, reason: ExitReason) -> Result<()> {
        self.amend(agent.number, |agent| agent.exit_reason = agent.exit_reason.or(Some(reason))).await?;
        if let Err(error) = self.parts.controller.close_at_rest(self.conversation_of(agent)).await {
            // A kill that came meanwhile stands.
            let withdraw = |agent: &mut Agent| agent.exit_reason = agent.exit_reason.filter(|given| *given != reason);
            self.amend(agent.number, withdraw).await?;
            return Err(error);
        }
        self.end(agent, reason).await
    }

    async fn close(&self, agent: &Agent, reason: ExitReason) -> Result<()> {
        let client = &self.herd.client;
        let Some(pane) = self.herd.pane_of(agent).await.map_err(|failure| herdr_error(&failure))? else {
            return self.end(agent, reason).await;
        };
        let mut failure = agent.failure.clone();
        if reason == ExitReason::Failed && failure.is_none() {
            let screen = inert(&client.screen(&pane.pane_id, ScreenFormat::Text).await.unwrap_or_default()).to_string();
            let lines: Vec<&str> = screen.lines().map(str::trim_end).filter(|line| !line.is_empty()).collect();
            let last = lines[lines.len().saturating_sub(SCREEN_LINES)..].join("\n");
            failure = Some(format!("{}. Its last screen:\n{last}", self.cause_of_failure(agent)));
        }
        let change = |agent: &mut Agent| {
            agent.exit_reason = Some(reason);
            agent.failure = failure;
        };
        self.amend(agent.number, change).await?;
        if let Some(row) = self.row_of(agent, &self.parts.index.view().listing) {
            self.parts.controller.end_turn(&row).await;
        }
        act::close(&self.parts.grant, client, &pane.pane_id).await.map_err(|failure| herdr_error(&failure))?;
        self.end(agent, reason).await
    }

    fn cause_of_failure(&self, agent: &Agent) -> String {
        let limit = self.settings.start_timeout.0;
        std::fs::read_to_string(self.journal.exit_file(agent.id))
            .unwrap_or_else(|_| format!("{} was not ready within {limit:?}", agent.order.provider))
    }

    async fn end(&self, agent: &Agent, reason: ExitReason) -> Result<()> {
        let failure = (reason == ExitReason::Failed).then(|| self.cause_of_failure(agent));
        let change = |agent: &mut Agent| {
            agent.end(reason, Time::now());
            agent.failure = agent.failure.take().or(failure);
        };
        self.amend(agent.number, change).await?;
        self.journal.tidy(agent.id);
        self.parts.sessions.hint(Some(self.herd.client.socket()), Hint::Hook(None));
        Ok(())
    }
}
