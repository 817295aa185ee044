//! Finding the agents that are on the `PATH` which an agent started from a device would get.

use std::{
    path::PathBuf,
    sync::{Arc, Mutex},
    time::Duration,
};

use tokio::time::{Instant, timeout};
use uuid::Uuid;

use super::{
    launch_files::LaunchFiles,
    launch_spec::{find_program, search_path},
    login_shell::{self, LoginShell},
};
use crate::{
    agents::{self, acting::launch::Variables},
    platform::{Dirs, Vars, blocking, files, locked},
};

/// A login shell is slow, so its `PATH` is kept for this long.
const PATH_LIFETIME: Duration = Duration::from_mins(5);
/// A slower shell goes on in the background, and its `PATH` serves the next call.
const SHELL_TIMEOUT: Duration = Duration::from_secs(3);

pub struct InstalledAgents {
    initial: Variables,
    home: PathBuf,
    output_file: PathBuf,
    /// The login shell's `PATH`, or the sidecar's until a shell has answered.
    path: Mutex<String>,
    /// When a shell last ran. This is held while one runs.
    read_at: tokio::sync::Mutex<Option<Instant>>,
}

impl InstalledAgents {
    pub fn new(vars: &Vars, dirs: &Dirs) -> Arc<Self> {
        let mut initial = login_shell::basic_variables(vars);
        initial.extend(login_shell::session_variables(vars));
        Arc::new(Self {
            path: search_path(&initial).unwrap_or_default().to_owned().into(),
            initial,
            home: dirs.home.clone(),
            output_file: LaunchFiles::new(&dirs.state).shell_output_file(Uuid::nil()),
            read_at: None.into(),
        })
    }

    pub async fn list(self: &Arc<Self>) -> Vec<String> {
        // Windows has no login shell.
        if cfg!(unix) {
            let _ = timeout(SHELL_TIMEOUT, tokio::spawn(self.clone().refresh_path())).await;
        }
        let path = locked(&self.path).clone();
        let find = move || {
            let names = agents::all().map(|agent| agent.name);
            names.filter(|name| find_program(name, &path).is_some()).map(str::to_owned).collect()
        };
        blocking(find).await.unwrap_or_default()
    }

    async fn refresh_path(self: Arc<Self>) {
        let mut read_at = self.read_at.lock().await;
        if read_at.is_some_and(|at| at.elapsed() < PATH_LIFETIME) {
            return;
        }
        let own = self.clone();
        if let Ok(Some(path)) = blocking(move || own.read_path()).await {
            *locked(&self.path) = path;
        }
        *read_at = Some(Instant::now());
    }

    /// Blocks.
    fn read_path(&self) -> Option<String> {
        files::create_parent(&self.output_file).ok()?;
        let shell =
            LoginShell { initial: self.initial.clone(), cwd: &self.home, output_file: self.output_file.clone() };
        search_path(&shell.environment().variables?).map(str::to_owned)
    }
}
