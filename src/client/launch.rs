//! Starting the sidecar in the background, replacing an older one, and stopping it.

use std::{
    io::{BufRead, BufReader},
    path::Path,
    process::{Command, Stdio},
    time::Duration,
};

use serde_json::Value;
use tokio::time::{Instant, sleep, timeout};

use super::{admin, connection::SidecarClient, stable_binary};
use crate::{
    agents,
    config::ResolvedConfig,
    model::{
        AdminRequest, BRIEF_START_VARIABLE, Code, Error, ErrorCause, Result, SECRETS_WITHHELD_VARIABLE, SidecarStatus,
        VERSION,
    },
    platform::{
        self, Dirs, Vars,
        instance::{create_state_dir, is_locked, is_restarting, read_runtime_file, unresponsive_error},
        restart_record::RestartRecord,
    },
};

const START_TIMEOUT: Duration = Duration::from_secs(20);
const LOCK_POLL_INTERVAL: Duration = Duration::from_millis(10);

/// How a command reaches its sidecar.
#[derive(Clone)]
pub struct SidecarLauncher {
    pub vars: Vars,
    pub dirs: Dirs,
    pub may_start: bool,
}

impl SidecarLauncher {
    /// Starts the sidecar if that is needed and allowed. Returns its status, and whether this call started it.
    pub async fn sidecar(&self) -> Result<(SidecarStatus, bool)> {
        let (report, has_started) = if self.may_start {
            ensure_running(&self.vars, &self.dirs).await?
        } else {
            (admin::request(&self.dirs, &AdminRequest::SidecarStatus).await.ok_or_else(|| self.not_running())?, false)
        };
        // A wrong config must not stop us reading from the running sidecar.
        if let Some(socket) = self.vars.path("HERDR_SOCKET_PATH")
            && socket.exists()
            && !report.sockets.values().any(|known| *known == socket)
            && ResolvedConfig::load_or_last_valid(self.vars.clone())
                .is_ok_and(|resolved| resolved.config.herdr.sessions.is_none())
        {
            admin::request(&self.dirs, &AdminRequest::Watch { socket }).await;
        }
        Ok((report, has_started))
    }

    pub fn not_running(&self) -> Error {
        if is_locked(&self.dirs) {
            unresponsive_error(&self.dirs)
        } else {
            Code::EnvironmentError
                .because("not_running", "the sidecar is not running; `herdr-spyglass start` starts it")
        }
    }

    pub async fn client(&self) -> Result<SidecarClient> {
        self.sidecar().await?;
        Ok(SidecarClient::for_read_socket(&self.dirs))
    }
}

/// Stops the sidecar and waits for it to exit. One that has crashed stays stopped too. Returns whether one was running.
pub async fn stop(dirs: &Dirs) -> Result<bool> {
    let deadline = Instant::now() + START_TIMEOUT / 2;
    let mut was_running = false;
    let mut was_told = false;
    loop {
        // A watchdog is asked about first, because it may start a sidecar just before it exits.
        let has_watchdog = is_restarting(dirs);
        let is_running = is_locked(dirs);
        // This is repeated, because a watchdog or a sidecar that is starting may write the record again.
        let removal = RestartRecord::remove(dirs);
        if !has_watchdog && !is_running {
            return removal.map(|()| was_running);
        }
        was_running |= is_running;
        // A sidecar that is still starting does not listen yet, so the request is repeated.
        was_told = is_running && (was_told || admin::request(dirs, &AdminRequest::Stop).await.is_some());
        if Instant::now() > deadline {
            return Err(unresponsive_error(dirs));
        }
        sleep(LOCK_POLL_INTERVAL).await;
    }
}

/// The running sidecar, and whether this call started it.
pub async fn ensure_running(vars: &Vars, dirs: &Dirs) -> Result<(SidecarStatus, bool)> {
    let deadline = Instant::now() + START_TIMEOUT;
    if read_runtime_file(dirs)["version"].as_str().is_some_and(|running| stable_binary::is_newer(VERSION, running)) {
        stop(dirs).await?;
    }
    let mut has_started = false;
    while Instant::now() < deadline {
        if let Some(report) = admin::request(dirs, &AdminRequest::SidecarStatus).await {
            return Ok((report, has_started));
        }
        if is_locked(dirs) {
            sleep(LOCK_POLL_INTERVAL).await
        } else {
            create_state_dir(dirs)?;
            let program = stable_binary::for_sidecar(dirs, vars.in_plugin())?;
            has_started = run_sidecar(&mut background_command(&program, vars, dirs), dirs).await?;
        }
    }
    Err(unresponsive_error(dirs))
}

/// The sidecar outlives the shell that happened to start it. Only a peer's command could need that shell's secrets.
fn withhold_secrets(command: &mut Command, vars: &Vars) {
    command.env_remove(SECRETS_WITHHELD_VARIABLE);
    let resolved = ResolvedConfig::load_or_last_valid(vars.clone());
    let peers = resolved.map(|resolved| resolved.config.peers).unwrap_or_default();
    if peers.iter().any(|peer| peer.get_ref().command.is_some()) {
        return;
    }
    for name in vars.secret_names() {
        command.env_remove(name).env(SECRETS_WITHHELD_VARIABLE, "1");
    }
}

/// A command with the directory and the variables for a process of ours that outlives this one.
pub(super) fn background_command(program: &Path, vars: &Vars, dirs: &Dirs) -> Command {
    let mut command = Command::new(program);
    command.current_dir(&dirs.state);
    // `--home` is among these. A relative path would mean something else in the sidecar's directory.
    command.envs(vars.path_variables());
    command.envs(vars.text(BRIEF_START_VARIABLE).map(|value| (BRIEF_START_VARIABLE, value)));
    withhold_secrets(&mut command, vars);
    // An agent's command may be starting the sidecar, whose later children must not be taken for that agent's.
    for name in agents::session_variables() {
        command.env_remove(name);
    }
    command
}

/// Runs `command` as a background sidecar, and waits until it is ready. Returns false if another got there first.
pub(super) async fn run_sidecar(command: &mut Command, dirs: &Dirs) -> Result<bool> {
    let start_failed = |cause: String| {
        Code::EnvironmentError
            .because("start_failed", format!("cannot start the sidecar: {cause}; see {}", dirs.log_file().display()))
    };
    command.args(["serve", "--json", "--watchdog"]).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child = platform::spawn_detached(command).map_err(|error| start_failed(error.to_string()))?;
    // The sidecar prints one line when ready. A plain thread reads it, as the runtime would wait for a pool thread.
    let (sender, first_line) = tokio::sync::oneshot::channel();
    std::thread::spawn(move || {
        let _ = sender.send(child.stdout.take().and_then(|output| BufReader::new(output).lines().next()?.ok()));
        let _ = child.wait();
    });
    let received = timeout(START_TIMEOUT, first_line).await.map_err(|_| unresponsive_error(dirs))?;
    let line = received.ok().flatten().unwrap_or_default();
    let mut envelope: Value = serde_json::from_str(&line).map_err(|_| start_failed("it ended at once".to_owned()))?;
    match envelope.get_mut("error").map(|error| serde_json::from_value::<Error>(error.take())) {
        None => Ok(true),
        Some(Ok(error)) if error.cause() == Some(ErrorCause::AlreadyRunning) => Ok(false),
        Some(error) => Err(error.unwrap_or_else(|error| start_failed(error.to_string()))),
    }
}
