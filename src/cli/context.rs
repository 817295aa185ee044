use std::path::PathBuf;

use super::{client::Client, output::Output};
use crate::{
    channel::admin::{self, Order, Report},
    control::{self, ConfirmedPane},
    model::{Code, Conversation, EnvironmentInfo, Error, Method, NoParams, Result, Time},
    platform::{Dirs, Vars},
    sidecar::{Setting, launch},
};

/// How long the sidecar may take to read herdr again.
const CONFIRM_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(8);

/// What every command needs.
#[derive(Clone)]
pub struct Context {
    pub vars: Vars,
    pub dirs: Dirs,
    pub output: Output,
    pub may_start: bool,
}

impl Context {
    pub fn new(vars: Vars, output: Output, may_start: bool) -> Result<Self> {
        Ok(Self { dirs: Dirs::new(&vars)?, vars, output, may_start })
    }

    pub fn setting(&self) -> Result<Setting> {
        Setting::load(self.vars.clone())
    }

    /// The running sidecar, started if need be and allowed, and whether it was.
    pub async fn sidecar(&self) -> Result<(Report, bool)> {
        let (report, has_started) = match self.may_start {
            true => launch::ensure_running(&self.vars, &self.dirs).await?,
            false => (admin::ask(&self.dirs, &Order::Report).await.ok_or_else(|| self.not_running())?, false),
        };
        // A broken config is the next start's problem, and must not stop us reading from this one.
        let socket = self
            .vars
            .path("HERDR_SOCKET_PATH")
            .filter(|socket| socket.exists() && !report.sockets.values().any(|known| known == socket));
        if let Some(socket) =
            socket.filter(|_| self.setting().is_ok_and(|setting| setting.config.herdr.sessions.is_none()))
        {
            admin::ask(&self.dirs, &Order::Watch { socket }).await;
        }
        Ok((report, has_started))
    }

    pub fn not_running(&self) -> Error {
        match launch::is_locked(&self.dirs) {
            true => launch::unresponsive(&self.dirs),
            false => Code::EnvironmentError
                .because("not_running", "the sidecar is not running; `herdr-spyglass start` starts it"),
        }
    }

    pub async fn client(&self) -> Result<Client> {
        self.sidecar().await?;
        Client::connect(&self.dirs).await
    }

    /// The conversation as it is now, and its one pane, for a command that is about to act.
    pub async fn confirm(&self, client: &mut Client, row: &Conversation) -> Result<(Conversation, ConfirmedPane)> {
        let own: EnvironmentInfo = client.call(Method::Environment, NoParams {}).await?;
        if row.environment_id != own.environment.id {
            let message = "that conversation is in another environment, and peers only read; run this command there";
            return Err(Code::StateConflict.because("other_environment", message));
        }
        let (asked_at, session) = (Time::now(), row.herdr_session().to_owned());
        let report = admin::ask(&self.dirs, &Order::Confirm { session }).await.ok_or_else(|| self.not_running())?;
        let read_again = async {
            loop {
                let fresh = client.conversation(&row.id.to_string()).await?;
                if fresh.observed_at >= asked_at
                    || fresh.is_ended()
                    || fresh.availability != crate::model::Availability::Live
                {
                    return Ok::<_, Error>(fresh);
                }
                tokio::time::sleep(std::time::Duration::from_millis(10)).await;
            }
        };
        let late = |_| Code::StateConflict.because("stale", "herdr did not confirm the pane in time; nothing was done");
        let fresh = tokio::time::timeout(CONFIRM_TIMEOUT, read_again).await.map_err(late)??;
        let location = control::sole_pane(&fresh)?;
        let socket: PathBuf = report.sockets.get(&location.herdr_session).cloned().unwrap_or_default();
        let pane = ConfirmedPane::read(socket, &fresh, location).await?;
        Ok((fresh, pane))
    }
}
