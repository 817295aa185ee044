//! Starting the sidecar in the background, replacing an older one, and stopping it.

use std::{
    io::{BufRead, BufReader},
    process::{Command, Stdio},
    time::Duration,
};

use serde_json::Value;
use tokio::time::{Instant, sleep, timeout_at};

use super::{admin, connection::SidecarClient, stable_binary};
use crate::{
    agents,
    config::ResolvedConfig,
    model::{AdminRequest, BRIEF_START_VARIABLE, Code, Error, ErrorCause, Result, SidecarStatus, VERSION},
    platform::{
        self, Dirs, Vars,
        instance::{create_state_dir, is_locked, read_runtime_file, unresponsive_error},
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
        // A broken config is the next start's problem, and must not stop us reading from the running sidecar.
        if let Some(socket) = self.vars.path("HERDR_SOCKET_PATH")
            && socket.exists()
            && !report.sockets.values().any(|known| *known == socket)
            && ResolvedConfig::load(self.vars.clone()).is_ok_and(|resolved| resolved.config.herdr.sessions.is_none())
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

/// Stops the sidecar and waits for it to exit. Returns whether one was running.
pub async fn stop(dirs: &Dirs) -> Result<bool> {
    let deadline = Instant::now() + START_TIMEOUT / 2;
    let mut was_running = false;
    let mut was_told = false;
    while is_locked(dirs) {
        was_running = true;
        // A sidecar that is still starting does not listen yet, so the request is repeated.
        was_told = was_told || admin::request(dirs, &AdminRequest::Stop).await.is_some();
        if Instant::now() > deadline {
            return Err(unresponsive_error(dirs));
        }
        sleep(LOCK_POLL_INTERVAL).await;
    }
    Ok(was_running)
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
            has_started = timeout_at(deadline, spawn(vars, dirs)).await.map_err(|_| unresponsive_error(dirs))??
        }
    }
    Err(unresponsive_error(dirs))
}

/// The sidecar outlives the shell that happened to start it. Only a peer's command could need that shell's secrets.
fn withhold_secrets(command: &mut Command, vars: &Vars) {
    let peers = ResolvedConfig::load(vars.clone()).map(|resolved| resolved.config.peers).unwrap_or_default();
    if peers.iter().any(|peer| peer.get_ref().command.is_some()) {
        return;
    }
    for name in vars.secret_names() {
        command.env_remove(name);
    }
}

/// Returns false if another sidecar got there first.
async fn spawn(vars: &Vars, dirs: &Dirs) -> Result<bool> {
    create_state_dir(dirs)?;
    let start_failed = |cause: String| {
        Code::EnvironmentError
            .because("start_failed", format!("cannot start the sidecar: {cause}; see {}", dirs.log_file().display()))
    };
    let program = stable_binary::for_sidecar(dirs, vars.in_plugin())?;
    let mut command = Command::new(program);
    command
        .args(["serve", "--json"])
        .current_dir(&dirs.state)
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::null());
    // `--home` is among these. A relative path would mean something else in the sidecar's directory.
    command.envs(vars.path_variables());
    command.envs(vars.text(BRIEF_START_VARIABLE).map(|value| (BRIEF_START_VARIABLE, value)));
    withhold_secrets(&mut command, vars);
    // An agent's command may be starting the sidecar, whose later children must not be taken for that agent's.
    for name in agents::session_variables() {
        command.env_remove(name);
    }
    let mut child = platform::spawn_detached(&mut command).map_err(|error| start_failed(error.to_string()))?;
    // The sidecar prints one line when ready. A plain thread reads it, as the runtime would wait for a pool thread.
    let (sender, first_line) = tokio::sync::oneshot::channel();
    std::thread::spawn(move || {
        let _ = sender.send(child.stdout.take().and_then(|output| BufReader::new(output).lines().next()?.ok()));
        let _ = child.wait();
    });
    let line = first_line.await.ok().flatten().unwrap_or_default();
    let mut envelope: Value = serde_json::from_str(&line).map_err(|_| start_failed("it ended at once".to_owned()))?;
    match envelope.get_mut("error").map(|error| serde_json::from_value::<Error>(error.take())) {
        None => Ok(true),
        Some(Ok(error)) if error.cause() == Some(ErrorCause::AlreadyRunning) => Ok(false),
        Some(error) => Err(error.unwrap_or_else(|error| start_failed(error.to_string()))),
    }
}
