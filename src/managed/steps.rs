//! Executing the steps of the plan. Each step is safe to repeat after a crash.

use super::{
    herd::{AT_WORK, PARKED},
    manager::Manager,
    plan::Step,
};
use crate::{
    control::herdr_error,
    herdr::{Hint, act},
    model::{Code, Error, ExitReason, Phase, ReceiptState, Result, ScreenFormat, Time, text::inert},
    platform::blocking,
    store::{Agent, Object},
};

/// How many lines of the agent's last screen go into its failure message.
const SCREEN_LINES: usize = 20;

impl Manager {
    pub(super) async fn carry_out(&self, agent: &Agent, step: Step) -> Result<()> {
        let number = agent.number;
        let now = Time::now();
        match step {
            Step::Admit { .. } | Step::Launch if !self.is_still_authorized(agent) => self.cancel(number).await,
            Step::Admit { borrows } => self.amend(number, |agent| agent.admit(borrows, now)).await,
            Step::Launch => match self.herd.open_pane(&self.parts.grant, agent).await {
                Ok(()) => Ok(()),
                Err(error) => self.fail(agent, error).await,
            },
            Step::Adopt(terminal) => self.amend(number, |agent| agent.terminal = Some(terminal)).await,
            Step::Ready => self.finish_start(agent).await,
            Step::SaveTimeUsed(time_used) => self.amend(number, |agent| agent.time_used = time_used).await,
            Step::Park => {
                self.check_not_in_view(agent).await?;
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

    /// This only records the failure. The next plan closes the agent's pane, if it has one.
    async fn fail(&self, agent: &Agent, error: Error) -> Result<()> {
        let change = |agent: &mut Agent| {
            agent.exit_reason.get_or_insert(ExitReason::Failed);
            agent.failure = Some(error.message);
        };
        self.amend(agent.number, change).await
    }

    /// The first prompt goes through the conversation's queue, which retries if the agent is merely not ready yet.
    async fn finish_start(&self, agent: &Agent) -> Result<()> {
        let id = agent.order.command_id.clone();
        let queued = self.store().summary().queued(&id).cloned();
        if queued.is_some_and(|run| matches!(run.object, Object::NewAgent(None))) {
            return self.amend(agent.number, |agent| agent.enter(Phase::Running, Time::now())).await;
        }
        self.parts.controller.queue_first_prompt(&id, self.conversation_of(agent)).await?;
        let receipt = self.parts.controller.receipt(&id).await?;
        if receipt.state == ReceiptState::Queued {
            return Err(Code::StateConflict.because("not_started", receipt.note.unwrap_or_default()));
        }
        if let Err(error) = receipt.check_not_dropped() {
            return self.fail(agent, error).await;
        }
        self.amend(agent.number, |agent| agent.prompted(receipt.at, Time::now())).await
    }

    async fn check_not_in_view(&self, agent: &Agent) -> Result<()> {
        if self.herd.is_in_view(&self.parts.grant, agent).await.map_err(|failure| herdr_error(&failure))? {
            return Err(Code::StateConflict.because("in_view", "someone is looking at its pane"));
        }
        Ok(())
    }

    async fn relocate(&self, agent: &Agent, phase: Phase, workspace: &str) -> Result<()> {
        self.amend(agent.number, |agent| agent.enter(phase, Time::now())).await?;
        self.herd.move_pane(&self.parts.grant, agent, workspace).await.map_err(|failure| herdr_error(&failure))
    }

    /// The reason is saved before the pane is closed, or a crash would make a closed agent seem lost.
    async fn retire(&self, agent: &Agent, reason: ExitReason) -> Result<()> {
        if reason == ExitReason::Reaped {
            self.check_not_in_view(agent).await?;
        }
        self.amend(agent.number, |agent| agent.exit_reason = agent.exit_reason.or(Some(reason))).await?;
        if let Err(error) = self.parts.controller.close_at_rest(self.conversation_of(agent)).await {
            // Only our own reason is withdrawn, so that a kill which arrived meanwhile still takes effect.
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
            failure = Some(format!("{}. Its last screen:\n{last}", self.cause_of_failure(agent).await));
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

    async fn cause_of_failure(&self, agent: &Agent) -> String {
        let exit_file = self.launch_files.exit_file(agent.id);
        match blocking(|| std::fs::read_to_string(exit_file)).await {
            Ok(Ok(cause)) => cause,
            _ => format!("{} was not ready within {:?}", agent.order.provider, self.settings.start_timeout.0),
        }
    }

    async fn end(&self, agent: &Agent, reason: ExitReason) -> Result<()> {
        let failure = if reason == ExitReason::Failed { Some(self.cause_of_failure(agent).await) } else { None };
        let change = |agent: &mut Agent| {
            agent.end(reason, Time::now());
            agent.failure = agent.failure.take().or(failure);
        };
        self.amend(agent.number, change).await?;
        self.remove_files(agent.id).await;
        self.parts.sessions.hint(Some(self.herd.client.socket()), Hint::Hook(None));
        Ok(())
    }
}
