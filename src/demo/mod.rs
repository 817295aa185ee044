//! Two real sidecars against fake herdrs, with made-up agents in a temporary home. Nothing of the user's is touched.

mod agent;
mod agent_loop;
mod answer;
pub mod fake_herdr;
mod herdr_state;
mod managed_session;
mod opening_tasks;
pub mod process;
mod projects;
mod recordings;
mod review_script;
mod screen;
mod script;
mod session_files;
mod settings;
mod setup;
mod usage;

use std::{fs, path::Path, time::Duration};

use tempfile::TempDir;
use tokio::{sync::mpsc, task::JoinSet};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use self::{
    agent::AgentHost,
    herdr_state::FakePane,
    opening_tasks::OPENING_TASKS,
    setup::{DemoSessions, STATE_DIR},
};
use crate::{
    access::Grant,
    config::ResolvedConfig,
    model::{Error, Result},
    platform::{Dirs, Vars, instance, ipc::Address},
    sidecar::Sidecar,
};

/// How many of the made-up agents begin by asking for something.
pub const OPENING_REQUESTS: usize = 3;
const REMOVAL_TRIES: usize = 40;
const REMOVAL_RETRY_DELAY: Duration = Duration::from_millis(50);

pub struct Demo {
    /// The variables that a command needs in order to reach this demo.
    pub vars: Vars,
    pub http: String,
    sidecars: [Sidecar; 2],
    host: AgentHost,
    sessions: DemoSessions,
    _root: TempHome,
}

struct TempHome(TempDir);

impl Drop for TempHome {
    fn drop(&mut self) {
        // Windows cannot remove a folder with an open file in it, and a waiting `stop` has the lock file open.
        for _ in 0..REMOVAL_TRIES {
            if fs::remove_dir_all(self.0.path()).is_ok() || !self.0.path().exists() {
                return;
            }
            std::thread::sleep(REMOVAL_RETRY_DELAY);
        }
    }
}

async fn start_sidecar(home: &Path, grant: Grant) -> Result<(Vars, Sidecar)> {
    // `HERDR_BIN_PATH` names no program, so that the user's own herdr never starts in place of a fake one.
    let vars =
        Vars::for_home(home).with("SPYGLASS_HOME", home.join(STATE_DIR)).with("HERDR_BIN_PATH", home.join("no-herdr"));
    let resolved = ResolvedConfig::load(vars.clone())?;
    let lock = instance::lock(&resolved.dirs).await?;
    Ok((vars, Sidecar::start(resolved, lock, grant).await?))
}

impl Demo {
    /// `devices_port` is 0 for a free one.
    pub async fn start(grant: Grant, devices_port: u16) -> Result<Self> {
        let setup_error = |error| Error::file("set up the demo in", &std::env::temp_dir(), error);
        let root = TempDir::with_prefix_in("spyglass-demo-", crate::platform::short_temp_dir()).map_err(setup_error)?;
        let own = root.path().join("a");
        let peer = root.path().join("b");
        let mut sessions = DemoSessions::create(&own, &peer, devices_port).map_err(setup_error)?;
        let (_, peer_sidecar) = start_sidecar(&peer, grant.clone()).await?;
        let (vars, own_sidecar) = start_sidecar(&own, grant).await?;
        sessions.inject_faults();
        let bridge = Address::bridge(&Dirs::new(&vars)?);
        let host = AgentHost { home: own, bridge, herdr: sessions.main.shared_state(), spawning: TaskTracker::new() };
        let http = own_sidecar.report.http.clone();
        Ok(Self { vars, http, sidecars: [own_sidecar, peer_sidecar], host, sessions, _root: TempHome(root) })
    }

    /// Runs until `signal`, or until the demo's sidecar is stopped.
    pub async fn run_until(self, signal: impl Future<Output = ()>) -> Result<()> {
        let [own_sidecar, peer_sidecar] = self.sidecars;
        let stopped = CancellationToken::new();
        let run_own = async {
            let outcome = own_sidecar.run_until(signal).await;
            stopped.cancel();
            outcome
        };
        let agents = stopped.run_until_cancelled(run_agents(&self.host, &self.sessions));
        let (own_outcome, peer_outcome, _) = tokio::join!(run_own, peer_sidecar.run_until(stopped.cancelled()), agents);
        // On Windows, a process whose parent exits while creating it stays suspended, and holds our stdout open.
        self.host.spawning.close();
        self.host.spawning.wait().await;
        own_outcome.and(peer_outcome)
    }
}

/// Runs an agent for each opening task, and one for each managed pane.
async fn run_agents(host: &AgentHost, sessions: &DemoSessions) {
    let mut agents = JoinSet::new();
    for (number, task) in (1..).zip(&OPENING_TASKS) {
        let cwd = Some(host.home.join(task.project).to_string_lossy().into_owned());
        let pane = FakePane { cwd, ..FakePane::shell(&format!("w{number}:p1")) };
        sessions.main.state().labels.insert(format!("w{number}"), task.project.to_owned());
        sessions.main.state().open(pane.clone());
        agents.spawn(agent_loop::run(host.clone(), pane, Some(task)));
    }
    let managed_host = AgentHost { herdr: sessions.managed.shared_state(), ..host.clone() };
    let (launches, mut launched) = mpsc::unbounded_channel();
    sessions.managed.state().interceptor = Some(managed_session::interceptor(launches));
    while let Some(pane) = launched.recv().await {
        while agents.try_join_next().is_some() {}
        agents.spawn(agent_loop::run(managed_host.clone(), pane, None));
    }
}
