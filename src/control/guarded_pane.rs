//! A pane in which single keys are pressed, each just after a look at its screen and its foreground.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::{
    agent_process::is_agent_program, attempt::Attempt, confirmed_pane::herdr_error, controller::Controller,
    preconditions::refusal_error,
};
use crate::{
    herdr::{HerdrClient, HerdrError, act, wire::ProcessInfo},
    model::{Error, Location, PaneId, Receipt, Refusal, Result, ScreenFormat},
    platform::process,
    store::ActRecord,
};

const POLL_INTERVAL: Duration = Duration::from_millis(10);

pub struct GuardedPane {
    client: HerdrClient,
    pub pane_id: PaneId,
    /// The agent's first process in the foreground.
    agent_pid: u32,
}

/// What was seen after a key.
#[derive(Clone, Copy, PartialEq)]
pub enum KeyEffect {
    ScreenChanged,
    AgentGone,
    /// The dialog has closed, but its pointer was seen on another row first.
    ClosedAtOtherRow,
    /// The dialog has closed, and the input box holds the character that we pressed.
    ReachedInputBox,
    None,
}

impl KeyEffect {
    /// Why this does not prove that the agent took the key. `may_exit` says that the key could end the agent.
    pub fn doubt(self, may_exit: bool) -> Option<&'static str> {
        match self {
            Self::ScreenChanged => None,
            Self::AgentGone if may_exit => None,
            Self::AgentGone => Some("the agent has exited, perhaps just before the key, which then reached the shell"),
            Self::ClosedAtOtherRow => Some("someone moved the pointer just then, so another row may have been chosen"),
            Self::ReachedInputBox => {
                Some("the dialog had just been answered at the terminal, so the key went to the input box")
            }
            Self::None => Some("the key was pressed, but the screen still shows the same"),
        }
    }
}

fn not_in_foreground() -> Error {
    refusal_error(Refusal::new("not_in_foreground", "the agent no longer has the terminal, so no key was pressed"))
}

/// A pane may run an agent in the place of a shell, and herdr then reports the agent as its shell.
fn agent_pids(processes: &ProcessInfo) -> Vec<u32> {
    let all = processes.foreground_processes.iter();
    all.filter(|it| Some(it.pid) != processes.shell_pid || it.argv.as_deref().is_some_and(is_agent_program))
        .map(|it| it.pid)
        .collect()
}

impl GuardedPane {
    /// The screen with its colours. It is refused if the agent has left, since a key would then reach the shell.
    /// It is also refused if the agent is suspended, since a key would wait for whatever the agent shows next.
    pub async fn require_screen(&self) -> Result<String> {
        let (screen, pids) = self.screen_and_agent_pids().await?.ok_or_else(not_in_foreground)?;
        // The first process may be only a launcher, so each one is checked.
        if pids.into_iter().filter_map(process::find).any(|process| process.is_stopped) {
            return Err(refusal_error(Refusal::new(
                "not_in_foreground",
                "the agent is suspended, so no key was pressed",
            )));
        }
        Ok(screen)
    }

    /// Returns `None` if the agent has left the foreground.
    async fn screen_and_agent_pids(&self) -> Result<Option<(String, Vec<u32>)>> {
        let screen = self.client.screen(&self.pane_id, ScreenFormat::Ansi);
        match tokio::try_join!(self.client.processes(&self.pane_id), screen) {
            Ok((processes, screen)) => {
                let pids = agent_pids(&processes);
                Ok(pids.contains(&self.agent_pid).then_some((screen, pids)))
            }
            Err(HerdrError::Refused(refusal)) if refusal.code == "pane_not_found" => Ok(None),
            Err(failure) => Err(herdr_error(&failure)),
        }
    }

    /// Waits until `has_changed` holds for the screen, or the agent leaves the foreground.
    pub async fn wait_for_change(&self, timeout: Duration, mut has_changed: impl FnMut(&str) -> bool) -> KeyEffect {
        let deadline = Instant::now() + timeout;
        while Instant::now() < deadline {
            sleep(POLL_INTERVAL).await;
            match self.screen_and_agent_pids().await {
                Ok(None) => return KeyEffect::AgentGone,
                Ok(Some((screen, _))) if has_changed(&screen) => return KeyEffect::ScreenChanged,
                _ => {}
            }
        }
        KeyEffect::None
    }
}

impl Controller {
    /// Refuses unless herdr says now that the location's terminal has that kind of agent in its foreground.
    pub(super) async fn guard_pane(&self, location: &Location, provider: &str) -> Result<GuardedPane> {
        let offline = || refusal_error(Refusal::new("offline", "its herdr session is not answering"));
        let client = self.deps.sessions.client(&location.herdr_session).ok_or_else(offline)?;
        let pane_id = location.pane_id.clone();
        let ((pane, _), processes) = match tokio::try_join!(client.agent(&pane_id), client.processes(&pane_id)) {
            Err(HerdrError::Refused(_)) => return Err(not_in_foreground()),
            other => other.map_err(|failure| herdr_error(&failure))?,
        };
        if pane.terminal_id != location.terminal_id || pane.provider().is_none_or(|found| found != provider) {
            return Err(refusal_error(Refusal::pane_changed()));
        }
        let agent_pid = agent_pids(&processes).into_iter().min().ok_or_else(not_in_foreground)?;
        Ok(GuardedPane { client, pane_id, agent_pid })
    }

    /// Presses a key that only moves a pointer, so that no failure leaves the act in doubt.
    pub(super) async fn press_arrow(&self, attempt: &Attempt, pane: &GuardedPane, key: &str) -> Result<()> {
        self.check_still_allowed(attempt)?;
        act::press_key(&self.deps.grant, &pane.client, &pane.pane_id, key)
            .await
            .map_err(|failure| herdr_error(&failure))
    }

    /// Presses the key that carries out a recorded act. On an error, the receipt says whether it may have arrived.
    pub(super) async fn press_deciding_key(&self, attempt: &Attempt, pane: &GuardedPane, key: &str) -> Result<()> {
        let id = attempt.command_id();
        if let Err(error) = self.check_still_allowed(attempt) {
            return Err(self.settle_as_dropped(id, error).await);
        }
        match act::press_key(&self.deps.grant, &pane.client, &pane.pane_id, key).await {
            Ok(()) => Ok(()),
            Err(failure @ (HerdrError::NoAnswer(_) | HerdrError::BadReply(_))) => {
                Err(self.leave_unconfirmed(id, &failure, "the key may have been pressed").await)
            }
            Err(failure) => Err(self.settle_as_dropped(id, herdr_error(&failure)).await),
        }
    }

    /// Records a pressed key as applied, unless there is a doubt.
    pub(super) async fn settle_key(&self, attempt: &Attempt, doubt: Option<&'static str>) -> Result<Receipt> {
        let record_outcome = move |record: &mut ActRecord| match doubt {
            Some(doubt) => record.receipt.note = Some(doubt.to_owned()),
            None => record.mark_applied(None),
        };
        self.settle(attempt.command_id(), record_outcome).await
    }
}
