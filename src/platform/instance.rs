//! Keeps to one sidecar for each state directory, with a lock and a file that names the lock's holder.

use std::{
    fs::{File, TryLockError},
    path::PathBuf,
    time::Duration,
};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::time::{Instant, sleep};

use super::{
    Dirs, blocking,
    files::{self, FileStamp},
    next_tick,
    restart_record::RestartRecord,
    state_file::{self, StateFile},
};
use crate::model::{Code, Error, ErrorCause, Result};

/// Locking is retried for this long, because a command that checks for a sidecar holds the lock for an instant.
const LOCK_TIMEOUT: Duration = Duration::from_millis(200);
const LOCK_POLL_INTERVAL: Duration = Duration::from_millis(10);
pub const RESTART_LOCK_FILE: &str = "restart.lock";
/// The watchdog that has started a sidecar holds its lock a moment longer, and that sidecar may crash meanwhile.
const RESTART_LOCK_TIMEOUT: Duration = Duration::from_secs(2);
pub const LOCK_FILE: &str = "sidecar.lock";
pub const CREATED_FILE: &str = "created.json";
pub const RUNTIME_FILE: &str = "runtime.json";

/// Returns `None` if the lock is held. The system frees it when its holder dies, so a crash leaves no stale lock.
fn try_lock(dirs: &Dirs, name: &str) -> Result<Option<File>> {
    let path = dirs.state.join(name);
    let file = files::append_private(&path).map_err(|error| Error::file("open", &path, error))?;
    match file.try_lock() {
        Ok(()) => Ok(Some(file)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(Error::file("lock", &path, error)),
    }
}

async fn lock_within(dirs: &Dirs, name: &str, timeout: Duration) -> Result<Option<File>> {
    let deadline = Instant::now() + timeout;
    loop {
        match try_lock(dirs, name)? {
            None if Instant::now() < deadline => sleep(LOCK_POLL_INTERVAL).await,
            outcome => return Ok(outcome),
        }
    }
}

/// The folders that did not exist before the state directory was created, which `uninstall --purge` removes again.
#[derive(Serialize, Deserialize)]
struct Created {
    folders: Vec<PathBuf>,
}

pub fn create_state_dir(dirs: &Dirs) -> Result<()> {
    let folders = files::missing_folders(&dirs.state);
    // herdr creates the directory with the usual, open permissions.
    files::create_private_dir(&dirs.state)
        .and_then(|()| files::make_private(&dirs.state))
        .map_err(|error| Error::file("create", &dirs.state, error))?;
    if folders.is_empty() { Ok(()) } else { state_file::save(&dirs.state.join(CREATED_FILE), &Created { folders }) }
}

pub fn created_folders(dirs: &Dirs) -> Vec<PathBuf> {
    match state_file::load(&dirs.state.join(CREATED_FILE)) {
        Ok(StateFile::Found(Created { folders })) => folders,
        _ => Vec::new(),
    }
}

/// Takes the lock that makes this process the state directory's only sidecar.
pub async fn lock(dirs: &Dirs) -> Result<File> {
    create_state_dir(dirs)?;
    lock_within(dirs, LOCK_FILE, LOCK_TIMEOUT).await?.ok_or_else(|| {
        let message = format!("a sidecar is already running{}; `herdr-spyglass stop` ends it", pid_suffix(dirs));
        Code::StateConflict.because(ErrorCause::AlreadyRunning, message)
    })
}

/// Takes the lock that makes this process the only one that restarts a crashed sidecar. `None` if another has it.
pub async fn lock_restart(dirs: &Dirs) -> Result<Option<File>> {
    lock_within(dirs, RESTART_LOCK_FILE, RESTART_LOCK_TIMEOUT).await
}

/// Resolves once the lock file has been deleted or replaced, after which no command could find or stop its holder.
pub async fn wait_until_lock_lost(dirs: &Dirs, lock: &File) {
    let Ok(ours) = FileStamp::of(lock) else { return std::future::pending().await };
    loop {
        next_tick().await;
        let path = dirs.state.join(LOCK_FILE);
        match blocking(move || FileStamp::of(&files::open_regular(&path)?)).await {
            Ok(Ok(found)) if found.identity != ours.identity => return,
            Ok(Err(error)) if error.kind() == std::io::ErrorKind::NotFound => return,
            _ => {}
        }
    }
}

pub fn read_runtime_file(dirs: &Dirs) -> Value {
    let text = files::read_text(&dirs.state.join(RUNTIME_FILE), 4096).unwrap_or_default();
    serde_json::from_str(&text).unwrap_or_default()
}

fn pid_suffix(dirs: &Dirs) -> String {
    read_runtime_file(dirs)["pid"].as_u64().map(|pid| format!(" (pid {pid})")).unwrap_or_default()
}

pub fn unresponsive_error(dirs: &Dirs) -> Error {
    let message = format!("the sidecar{} is not answering; end that process and try again", pid_suffix(dirs));
    Code::EnvironmentError.because("not_answering", message)
}

/// Whether a sidecar holds the lock, answering or not.
pub fn is_locked(dirs: &Dirs) -> bool {
    is_held(dirs, LOCK_FILE)
}

/// Whether a watchdog is restarting the sidecar, or waits to do so.
pub fn is_restarting(dirs: &Dirs) -> bool {
    is_held(dirs, RESTART_LOCK_FILE)
}

fn is_held(dirs: &Dirs, name: &str) -> bool {
    // This creates no file, and the lock is shared so that two checks do not mistake each other for a sidecar.
    files::open_regular(&dirs.state.join(name))
        .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

/// Whether the last sidecar ended without being asked to.
pub fn has_crashed(dirs: &Dirs) -> bool {
    RestartRecord::exists(dirs) && !is_locked(dirs)
}

/// Writes `runtime.json`, by which other programs find us. `devices` is that listener's address, if it is open.
pub fn write_runtime_file(dirs: &Dirs, report: &crate::model::SidecarStatus, devices: Option<&str>) -> Result<()> {
    let path = dirs.state.join(RUNTIME_FILE);
    let mut runtime = serde_json::json!({ "pid": report.pid, "version": report.version, "http": report.http });
    if let Some(devices) = devices {
        runtime["devices"] = devices.into();
    }
    files::replace(&path, format!("{runtime}\n").as_bytes(), files::Survive::Crash)
        .map_err(|error| Error::file("write", &path, error))
}
