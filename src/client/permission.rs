//! Asking the sidecar whether this process may carry out a command that is only for a person.

use super::{
    admin,
    launch::{self, SidecarLauncher},
};
use crate::{
    model::{AdminRequest, AuthorizeParams, BRIEF_START_VARIABLE, Code, ErrorCause, Result},
    platform::instance,
};

impl SidecarLauncher {
    /// Starts the sidecar if need be, since only it knows which processes are agents.
    pub async fn require_person(&self, command: &str) -> Result<()> {
        self.act(AuthorizeParams { command: command.to_owned() }).await.map(drop)
    }

    /// For a command that otherwise needs no sidecar. If none runs, one is started for the check and stopped again,
    /// even with `--no-start`.
    pub async fn require_person_via_temporary_sidecar(&self, command: &str) -> Result<()> {
        if instance::is_locked(&self.dirs) {
            return self.require_person(command).await;
        }
        // Stopping a temporary sidecar would make a crash look like a stop, so the one that has crashed is replaced.
        if instance::has_crashed(&self.dirs) {
            return Self { may_start: true, ..self.clone() }.require_person(command).await;
        }
        let starter =
            Self { may_start: true, vars: self.vars.clone().with(BRIEF_START_VARIABLE, "1"), dirs: self.dirs.clone() };
        let (_, has_started) = starter.sidecar().await?;
        let outcome = starter.require_person(command).await;
        if has_started {
            launch::stop(&self.dirs).await?;
        }
        outcome
    }

    /// Whether the running sidecar allows the command. `None` if none runs, or if it cannot answer.
    pub async fn authorize_if_running(&self, command: &str) -> Option<Result<()>> {
        admin::request(&self.dirs, &AdminRequest::SidecarStatus).await?;
        match self.control_client(None).call(AuthorizeParams { command: command.to_owned() }).await {
            // An older sidecar has no such method, and one that hangs must still be stopped.
            Err(error) if error.code == Code::UnknownMethod || error.cause() == Some(ErrorCause::ConnectionLost) => {
                None
            }
            outcome => Some(outcome.map(drop)),
        }
    }
}
