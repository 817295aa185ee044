//! Starting, wiring and stopping the tasks that make up the sidecar.

mod admin_handler;
mod config_watcher;
pub mod from_config;
mod joining;
mod listen;
pub mod log;
mod reload;
mod restore;
mod spawn;
mod tagging;
mod tasks;

use std::fs::File;

use self::tasks::{StopCause, Tasks};
use crate::{
    access::Grant,
    config::ResolvedConfig,
    model::{Code, Result, SidecarStatus, VERSION},
    platform::{
        Dirs, HealthRegistry, files,
        instance::{self, RUNTIME_FILE},
        restart_record::RestartRecord,
    },
};

/// A sidecar that is ready.
pub struct Sidecar {
    pub report: SidecarStatus,
    dirs: Dirs,
    tasks: Tasks,
    lock: File,
}

impl Sidecar {
    /// `lock` is from [`instance::lock`].
    pub async fn start(resolved: ResolvedConfig, lock: File, grant: Grant) -> Result<Self> {
        let dirs = resolved.dirs.clone();
        let health = HealthRegistry::default();
        let mut tasks = Tasks::default();

        let restored = restore::restore(&resolved, &health)?;
        let listeners = listen::listen(&resolved, &restored.pin).await?;
        let control_sockets = listen::bind_control_sockets(&dirs)?;
        let report = initial_status(&resolved, &listeners.url);
        let core = spawn::start_core(&mut tasks, &resolved, restored, health);
        let devices = spawn::start_control(&mut tasks, &resolved, &core, control_sockets, &report, grant).await?;
        core.wait_for_first_reads().await;
        spawn::start_servers(&mut tasks, resolved, core, listeners, &report);
        instance::write_runtime_file(&dirs, &report, devices.address().as_deref())?;
        tracing::info!(version = VERSION, http = report.http, "ready");
        Ok(Self { report, dirs, tasks, lock })
    }

    /// Serves until `signal`, a `stop` command, or the plugin's removal.
    pub async fn run_until(mut self, signal: impl Future<Output = ()>) -> Result<()> {
        let ending = tokio::select! {
            biased;
            () = signal => StopCause::Requested,
            // Saving now could overwrite the state of a sidecar that has taken our place.
            () = instance::wait_until_lock_lost(&self.dirs, &self.lock) => {
                let message = format!("{} was deleted", self.dirs.state.display());
                return Err(Code::EnvironmentError.because("state_deleted", message));
            }
            ending = self.tasks.wait_for_stop() => ending,
        };
        let outcome = match ending {
            StopCause::Requested => {
                let _ = files::remove(&self.dirs.state.join(RUNTIME_FILE));
                let _ = RestartRecord::remove(&self.dirs);
                Ok(())
            }
            // Going on would show old rows as current. The restart record stays, so this counts as a crash.
            StopCause::TaskFailed => {
                let message = format!("a task of the sidecar failed; see {}", self.dirs.log_file().display());
                Err(Code::ServerError.because("internal", message))
            }
        };
        self.tasks.shut_down().await;
        tracing::info!("stopped");
        outcome
    }
}

fn initial_status(resolved: &ResolvedConfig, url: &str) -> SidecarStatus {
    SidecarStatus {
        pid: std::process::id(),
        version: VERSION.to_owned(),
        http: url.to_owned(),
        started_by_herdr: resolved.vars.in_plugin(),
        ..SidecarStatus::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::platform::Vars;

    #[tokio::test]
    async fn a_failed_task_counts_as_a_crash_and_a_stop_does_not() {
        for has_failed in [true, false] {
            let home = tempfile::tempdir().unwrap();
            let dirs = Dirs::new(&Vars::for_home(home.path())).unwrap();
            let lock = instance::lock(&dirs).await.unwrap();
            RestartRecord::default().save(&dirs).unwrap();
            let mut tasks = Tasks::default();
            tasks.graceful.spawn(tasks.stop.clone().cancelled_owned());
            tasks.background.spawn(async {});
            if !has_failed {
                tasks.stop.cancel();
            }
            let sidecar = Sidecar { report: SidecarStatus::default(), dirs: dirs.clone(), tasks, lock };
            assert_eq!(sidecar.run_until(std::future::pending()).await.is_err(), has_failed);
            assert_eq!(instance::has_crashed(&dirs), has_failed);
        }
    }
}
