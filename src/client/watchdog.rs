//! Restarting a sidecar that has crashed.
//!
//! A watchdog is a process that sleeps until its input closes, restarts the sidecar if that has crashed, and exits.
//! A background sidecar starts one and holds its input open. If none is left, herdr's event hook starts one with no
//! input. Only the watchdog waits between attempts, so a hook returns at once, and no later event is needed.

use std::{
    io,
    path::{Path, PathBuf},
    process::{Child, Command, ExitCode, Stdio},
    time::Duration,
};

use tokio::time::{Instant, sleep};

use super::{admin, launch, stable_binary};
use crate::{
    model::{AdminRequest, BRIEF_START_VARIABLE, Error, Result, Time},
    platform::{
        self, Dirs, Vars, instance,
        restart_record::{RestartRecord, saved_variables},
    },
};

pub const SUBCOMMAND: &str = "watchdog";
/// This is how soon a waiting watchdog notices a `stop`, or a sidecar that another command has started.
const POLL_INTERVAL: Duration = Duration::from_millis(200);

/// Starts a watchdog for the sidecar in this process. It wakes when the returned child is dropped, or this process ends.
pub fn start_for_this_process() -> io::Result<Child> {
    spawn(&mut Command::new(std::env::current_exe()?), Stdio::piped())
}

/// Has a crashed sidecar restarted, unless a watchdog is doing that already. This does not wait for the restart.
pub fn restart_if_crashed(vars: &Vars, dirs: &Dirs) -> Result<()> {
    if !instance::has_crashed(dirs) || instance::is_restarting(dirs) {
        return Ok(());
    }
    let Some(record) = RestartRecord::load(dirs) else { return Ok(()) };
    let program = stable_binary::for_sidecar(dirs, vars.in_plugin())?;
    let mut command = launch::background_command(&program, vars, dirs);
    command.env_remove(BRIEF_START_VARIABLE);
    // The new sidecar must read the same homes and sessions as the one that has crashed. A damaged record names none.
    if !record.variables.is_empty() {
        for name in saved_variables(vars).keys() {
            command.env_remove(name);
        }
        command.envs(&record.variables);
    }
    let mut child = spawn(&mut command, Stdio::null()).map_err(|error| Error::file("run", &program, error))?;
    std::thread::spawn(move || child.wait());
    Ok(())
}

fn spawn(command: &mut Command, input: Stdio) -> io::Result<Child> {
    platform::spawn_detached(command.arg(SUBCOMMAND).stdin(input).stdout(Stdio::null()).stderr(Stdio::null()))
}

/// The whole life of a watchdog process.
pub fn run() -> ExitCode {
    // An upgrade may replace the program, after which the system no longer gives its path.
    let program = std::env::current_exe().unwrap_or_default();
    let _ = io::copy(&mut io::stdin(), &mut io::sink());
    let Ok(dirs) = Dirs::new(&Vars::from_process()) else { return ExitCode::FAILURE };
    // After a stop, no lock file may be created, because the state directory may be about to be deleted.
    if RestartRecord::exists(&dirs) {
        let Ok(runtime) = tokio::runtime::Builder::new_current_thread().enable_all().build() else {
            return ExitCode::FAILURE;
        };
        runtime.block_on(restart(&program, &dirs));
    }
    ExitCode::SUCCESS
}

/// Tries until a sidecar runs, or the user has asked for a stop.
async fn restart(program: &Path, dirs: &Dirs) {
    let Ok(Some(_lock)) = instance::lock_restart(dirs).await else { return };
    let Some(mut record) = RestartRecord::load(dirs) else { return };
    record.note_crash(Time::now());
    while stays_down_for(dirs, record.delay()).await {
        record.attempts = record.attempts.saturating_add(1);
        // A full disk must not end the attempts.
        let _ = record.save(dirs);
        let mut command = Command::new(existing_program(program, dirs));
        match launch::run_sidecar(&mut command, dirs).await {
            Ok(true) => return,
            Err(error) if instance::has_crashed(dirs) => {
                record.error = Some(error.message);
                let _ = record.save(dirs);
            }
            _ => {}
        }
    }
}

/// Waits for `delay`, and for any sidecar that is starting or exiting. Returns whether a restart is still needed.
async fn stays_down_for(dirs: &Dirs, delay: Duration) -> bool {
    let due = Instant::now() + delay;
    while RestartRecord::exists(dirs) && admin::request(dirs, &AdminRequest::SidecarStatus).await.is_none() {
        if Instant::now() >= due && instance::has_crashed(dirs) {
            return true;
        }
        sleep(POLL_INTERVAL).await;
    }
    false
}

fn existing_program(program: &Path, dirs: &Dirs) -> PathBuf {
    if program.exists() { program.to_owned() } else { dirs.stable_binary() }
}
