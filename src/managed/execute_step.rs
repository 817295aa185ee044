//! Executing the steps of the plan. Each step is safe to repeat after a crash.

use std::time::Duration;

use super::{
    manager::Manager,
    owned_session::{PARKED_WORKSPACE, RUNNING_WORKSPACE},
    plan::LifecycleStep,
    resume_check,
};
use crate::{
    control::{herdr_error, refusal_error},
    herdr::{ReadHint, act},
    model::{Code, Error, ExitReason, NOTHING_WAS_DONE, Phase, ReceiptState, Result, ScreenFormat, Time, text::inert},
    platform::blocking,
    store::{ActDetails, AgentRecord},
};

/// How many lines of the agent's last screen go into its failure message.
const FAILURE_SCREEN_LINES: usize = 20;
/// This is longer than the time between two tries of a step.
const LAST_TRY_MARGIN: Duration = Duration::from_secs(3);

impl Manager {
    pub(super) async fn execute_step(&self, agent: &AgentRecord, step: LifecycleStep) -> Result<()> {
        let number = agent.number;
        let now = Time::now();
        match step {
            LifecycleStep::Admit { .. } | LifecycleStep::Launch if !self.is_still_authorized(agent) => {
                self.cancel(number).await
            }
            LifecycleStep::Admit { uses_parent_slot } => {
                self.update(number, |agent| agent.mark_starting(uses_parent_slot, now)).await
            }
            LifecycleStep::Launch => self.launch(agent).await,
            LifecycleStep::AdoptTerminal(terminal) => {
                self.update(number, |agent| agent.is_restored = agent.terminal.replace(terminal).is_some()).await
            }
            LifecycleStep::FinishStart => self.finish_start(agent).await,
            LifecycleStep::SaveTimeUsed(time_used) => self.update(number, |agent| agent.time_used = time_used).await,
            LifecycleStep::Park => {
                self.check_not_in_view(agent).await?;
                self.deps.controller.check_idle(self.conversation_of(agent)).await?;
                self.move_to_workspace(agent, Phase::Parked, PARKED_WORKSPACE).await
            }
            LifecycleStep::Unpark => self.move_to_workspace(agent, Phase::Running, RUNNING_WORKSPACE).await,
            LifecycleStep::CloseIfIdle(reason) => self.close_if_idle(agent, reason).await,
            LifecycleStep::Close(reason) => self.close(agent, reason).await,
            LifecycleStep::MarkEnded(reason) => self.mark_ended(agent, reason).await,
        }
    }

    async fn launch(&self, agent: &AgentRecord) -> Result<()> {
        if let Some(worktree) = agent.request.worktree {
            match self.prepare_worktree(agent, worktree).await {
                Ok(true) => {}
                Ok(false) => return Ok(()),
                Err(error) => {
                    let message = format!("its worktree could not be made: {}", error.message);
                    return self.mark_failed(agent, Error { message, ..error }).await;
                }
            }
        }
        if let Some(key) = agent.resumed_key()
            && let Err(refusal) = self.check_free(&key).await
        {
            // The step is tried again, until the start's own timeout is about to end it with no reason given.
            let time_left = self.settings().start_timeout.0.saturating_sub(Time::now().since(agent.since));
            if resume_check::may_pass_soon(&refusal) && time_left > LAST_TRY_MARGIN {
                return Err(refusal_error(refusal));
            }
            let message = format!("it was not resumed: {}", refusal.explanation);
            return self.mark_failed(agent, Code::StateConflict.because(refusal.reason, message)).await;
        }
        match self.session.open_pane(&self.deps.grant, agent).await {
            Ok(()) => Ok(()),
            Err(error) => self.mark_failed(agent, error).await,
        }
    }

    fn conversation_of(&self, agent: &AgentRecord) -> uuid::Uuid {
        self.row_of(agent, &self.deps.index.view().listing).map_or(agent.id, |row| row.id)
    }

    /// This only records the failure. The next plan closes the agent's pane, if it has one.
    async fn mark_failed(&self, agent: &AgentRecord, error: Error) -> Result<()> {
        let change = |agent: &mut AgentRecord| {
            agent.exit_reason.get_or_insert(ExitReason::Failed);
            agent.failure = Some(error.message);
        };
        self.update(agent.number, change).await
    }

    /// The first prompt goes through the conversation's queue, which retries if the agent is merely not ready yet.
    async fn finish_start(&self, agent: &AgentRecord) -> Result<()> {
        let id = agent.request.command_id.clone();
        let queued = self.store().cache().queued(&id).cloned();
        if queued.is_some_and(|run| matches!(run.details, ActDetails::NewAgent(None))) {
            return self.update(agent.number, |agent| agent.set_phase(Phase::Running, Time::now())).await;
        }
        self.deps.controller.queue_first_prompt(&id, self.conversation_of(agent)).await?;
        let receipt = self.deps.controller.receipt(&id).await?;
        if receipt.state == ReceiptState::Queued {
            return Err(Code::StateConflict.because("not_started", receipt.note.unwrap_or_default()));
        }
        if let Err(error) = receipt.check_not_dropped() {
            let message = format!("it got no prompt: {}", error.message.trim_end_matches(NOTHING_WAS_DONE));
            return self.mark_failed(agent, Error { message, ..error }).await;
        }
        self.update(agent.number, |agent| agent.mark_prompted(receipt.at, Time::now())).await
    }

    async fn check_not_in_view(&self, agent: &AgentRecord) -> Result<()> {
        if self.session.is_in_view(&self.deps.grant, agent).await.map_err(|failure| herdr_error(&failure))? {
            return Err(Code::StateConflict.because("in_view", "someone is looking at its pane"));
        }
        Ok(())
    }

    async fn move_to_workspace(&self, agent: &AgentRecord, phase: Phase, workspace: &str) -> Result<()> {
        self.update(agent.number, |agent| agent.set_phase(phase, Time::now())).await?;
        self.session.move_pane(&self.deps.grant, agent, workspace).await.map_err(|failure| herdr_error(&failure))
    }

    /// The reason is saved before the pane is closed, or a crash would make a closed agent seem lost.
    async fn close_if_idle(&self, agent: &AgentRecord, reason: ExitReason) -> Result<()> {
        if reason == ExitReason::Reaped {
            self.check_not_in_view(agent).await?;
        }
        self.update(agent.number, |agent| agent.exit_reason = agent.exit_reason.or(Some(reason))).await?;
        if let Err(error) = self.deps.controller.close_if_idle(self.conversation_of(agent)).await {
            // Only our own reason is withdrawn, so that a kill which arrived meanwhile still takes effect.
            let withdraw =
                |agent: &mut AgentRecord| agent.exit_reason = agent.exit_reason.filter(|given| *given != reason);
            self.update(agent.number, withdraw).await?;
            return Err(error);
        }
        self.mark_ended(agent, reason).await
    }

    async fn close(&self, agent: &AgentRecord, reason: ExitReason) -> Result<()> {
        let client = &self.session.client;
        let Some(pane) = self.session.pane_of(agent).await.map_err(|failure| herdr_error(&failure))? else {
            return self.mark_ended(agent, reason).await;
        };
        let mut failure = agent.failure.clone();
        if reason == ExitReason::Failed && failure.is_none() {
            let screen = inert(&client.screen(&pane.pane_id, ScreenFormat::Text).await.unwrap_or_default()).to_string();
            let lines: Vec<&str> = screen.lines().map(str::trim_end).filter(|line| !line.is_empty()).collect();
            let last = lines[lines.len().saturating_sub(FAILURE_SCREEN_LINES)..].join("\n");
            let cause = self.cause_of_failure(agent).await;
            failure = Some(if last.is_empty() { cause } else { format!("{cause}. Its last screen:\n{last}") });
        }
        let change = |agent: &mut AgentRecord| {
            agent.exit_reason = Some(reason);
            agent.failure = failure;
        };
        self.update(agent.number, change).await?;
        if let Some(row) = self.row_of(agent, &self.deps.index.view().listing) {
            self.deps.controller.try_interrupt_turn(&row).await;
        }
        act::close_pane(&self.deps.grant, client, &pane.pane_id).await.map_err(|failure| herdr_error(&failure))?;
        self.mark_ended(agent, reason).await
    }

    async fn cause_of_failure(&self, agent: &AgentRecord) -> String {
        let exit_file = self.launch_files.exit_file(agent.id);
        match blocking(|| std::fs::read_to_string(exit_file)).await {
            Ok(Ok(cause)) => cause,
            _ => format!("{} was not ready within {:?}", agent.request.provider, self.settings().start_timeout.0),
        }
    }

    async fn mark_ended(&self, agent: &AgentRecord, reason: ExitReason) -> Result<()> {
        let failure = if reason == ExitReason::Failed { Some(self.cause_of_failure(agent).await) } else { None };
        let change = |agent: &mut AgentRecord| {
            agent.mark_ended(reason, Time::now());
            agent.failure = agent.failure.take().or(failure);
        };
        self.update(agent.number, change).await?;
        self.remove_files(agent.id).await;
        self.deps.sessions.hint(Some(self.session.client.socket()), ReadHint::Hook(None));
        Ok(())
    }
}
