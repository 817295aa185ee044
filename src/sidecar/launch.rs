//! One sidecar at a time: starting it in the background, replacing an older one, and stopping it.

use std::{
    fs::{File, TryLockError},
    io::{BufRead, BufReader},
    process::{Command, Stdio},
    time::Duration,
};

use serde_json::Value;
use tokio::time::{Instant, sleep, timeout_at};

use super::{RUNTIME_FILE, binary};
use crate::{
    channel::admin::{self, Order, Report},
    model::{Code, Error, Result, VERSION},
    platform::{
        self, Dirs, Vars,
        files::{self, Stamp},
    },
};

const PATIENCE: Duration = Duration::from_secs(20);
/// A command that is only checking holds the lock for an instant.
const LOCK_PATIENCE: Duration = Duration::from_millis(200);
const POLL: Duration = Duration::from_millis(10);
const LOCK_FILE: &str = "sidecar.lock";
const ALREADY_RUNNING: &str = "already_running";

/// `None` if a sidecar has it. The system frees the lock when its holder dies, so a crash leaves nothing in the way.
fn try_lock(dirs: &Dirs) -> Result<Option<File>> {
    let path = dirs.state.join(LOCK_FILE);
    let file = files::append_private(&path).map_err(|error| Error::file("open", &path, error))?;
    match file.try_lock() {
        Ok(()) => Ok(Some(file)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(Error::file("lock", &path, error)),
    }
}

async fn lock_within(dirs: &Dirs, patience: Duration) -> Result<Option<File>> {
    let deadline = Instant::now() + patience;
    loop {
        match try_lock(dirs)? {
            None if Instant::now() < deadline => sleep(POLL).await,
            outcome => return Ok(outcome),
        }
    }
}

fn prepare_state(dirs: &Dirs) -> Result<()> {
    // herdr creates the directory with the usual, open permissions.
    files::create_private_dir(&dirs.state)
        .and_then(|()| files::make_private(&dirs.state))
        .map_err(|error| Error::file("create", &dirs.state, error))
}

/// The right to be this state directory's sidecar.
pub async fn lock(dirs: &Dirs) -> Result<File> {
    prepare_state(dirs)?;
    let taken = || {
        Code::StateConflict.because(
            ALREADY_RUNNING,
            format!("a sidecar is already running{}; `herdr-spyglass stop` ends it", pid_note(dirs)),
        )
    };
    lock_within(dirs, LOCK_PATIENCE).await?.ok_or_else(taken)
}

/// Resolves once the lock file has been deleted or replaced, after which no command could find or stop its holder.
pub async fn lock_lost(dirs: &Dirs, lock: &File) {
    let identity = |file: &File| Stamp::of(file).map(|stamp| stamp.identity);
    loop {
        sleep(Duration::from_secs(1)).await;
        match files::open_regular(&dirs.state.join(LOCK_FILE))
            .and_then(|found| Ok(identity(&found)? == identity(lock)?))
        {
            Ok(false) => return,
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => return,
            _ => {}
        }
    }
}

fn runtime(dirs: &Dirs) -> Value {
    files::read_text(&dirs.state.join(RUNTIME_FILE), 4096)
        .ok()
        .and_then(|text| serde_json::from_str(&text).ok())
        .unwrap_or_default()
}

fn pid_note(dirs: &Dirs) -> String {
    runtime(dirs)["pid"].as_u64().map(|pid| format!(" (pid {pid})")).unwrap_or_default()
}

pub fn unresponsive(dirs: &Dirs) -> Error {
    Code::EnvironmentError.because(
        "not_answering",
        format!("the sidecar{} is not answering; end that process and try again", pid_note(dirs)),
    )
}

/// Whether a sidecar holds the lock, answering or not.
pub fn is_locked(dirs: &Dirs) -> bool {
    // Looking creates nothing, and a shared lock keeps two who look from taking each other for a sidecar.
    files::open_regular(&dirs.state.join(LOCK_FILE))
        .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

/// Whether the last sidecar ended without being asked to.
pub fn has_crashed(dirs: &Dirs) -> bool {
    dirs.state.join(RUNTIME_FILE).exists() && !is_locked(dirs)
}

/// Returns whether one was running, once it has gone.
pub async fn stop(dirs: &Dirs) -> Result<bool> {
    let deadline = Instant::now() + PATIENCE / 2;
    let (mut was_running, mut was_told) = (false, false);
    while is_locked(dirs) {
        was_running = true;
        // One that is still starting cannot be told yet.
        was_told = was_told || admin::ask(dirs, &Order::Stop).await.is_some();
        if Instant::now() > deadline {
            return Err(unresponsive(dirs));
        }
        sleep(POLL).await;
    }
    Ok(was_running)
}

/// The running sidecar, and whether this call started it.
pub async fn ensure_running(vars: &Vars, dirs: &Dirs) -> Result<(Report, bool)> {
    let deadline = Instant::now() + PATIENCE;
    if runtime(dirs)["version"].as_str().is_some_and(|running| binary::is_newer(VERSION, running)) {
        stop(dirs).await?;
    }
    let mut has_started = false;
    while Instant::now() < deadline {
        if let Some(report) = admin::ask(dirs, &Order::Report).await {
            return Ok((report, has_started));
        }
        match is_locked(dirs) {
            true => sleep(POLL).await,
            false => has_started = timeout_at(deadline, spawn(vars, dirs)).await.map_err(|_| unresponsive(dirs))??,
        }
    }
    Err(unresponsive(dirs))
}

/// Returns false if another sidecar got there first.
async fn spawn(vars: &Vars, dirs: &Dirs) -> Result<bool> {
    prepare_state(dirs)?;
    let cannot = |cause: String| {
        Code::EnvironmentError
            .because("start_failed", format!("cannot start the sidecar: {cause}; see {}", dirs.log_file().display()))
    };
    let program = match vars.in_plugin() || dirs.stable_binary().exists() {
        true => binary::install(dirs)?,
        false => std::env::current_exe().map_err(|error| cannot(error.to_string()))?,
    };
    let mut command = Command::new(program);
    command
        .args(["serve", "--json"])
        .current_dir(&dirs.state)
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::null());
    // `--home` is among these. A relative path would mean something else in the sidecar's directory.
    command.envs(vars.with_absolute_paths());
    let mut child = platform::detach(&mut command).map_err(|error| cannot(error.to_string()))?;
    // Its one line of output says whether it is ready. A thread of our own, since the runtime would wait for one of its pool.
    let (sender, first_line) = tokio::sync::oneshot::channel();
    std::thread::spawn(move || {
        let _ = sender.send(child.stdout.take().and_then(|output| BufReader::new(output).lines().next()?.ok()));
        let _ = child.wait();
    });
    let mut envelope: Value = first_line
        .await
        .ok()
        .flatten()
        .and_then(|line| serde_json::from_str(&line).ok())
        .ok_or_else(|| cannot("it ended at once".to_owned()))?;
    match envelope.get_mut("error").map(|error| serde_json::from_value::<Error>(error.take())) {
        None => Ok(true),
        Some(Ok(error)) if error.reason() == Some(ALREADY_RUNNING) => Ok(false),
        Some(error) => Err(error.unwrap_or_else(|error| cannot(error.to_string()))),
    }
}
