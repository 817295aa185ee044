//! Two real sidecars against fake herdrs, with made-up agents in a temporary home. Nothing of the user's is touched.

mod agent;
mod cast;
mod play;
pub mod process;
mod scene;
mod screen;
mod script;
mod session;
pub mod stand_in;
mod world;
mod yard;

use std::{fs, path::Path, time::Duration};

use tempfile::TempDir;
use tokio::{sync::mpsc, task::JoinSet};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use self::{
    agent::Stage,
    scene::{STATE, Scene},
    script::ERRANDS,
    world::Pane,
};
use crate::{
    access::Grant,
    config::Resolved,
    model::{Error, Result},
    platform::{Dirs, Vars, instance, ipc::Address},
    sidecar::Sidecar,
};

/// How many of the made-up agents begin by asking for something.
pub const OPENING_REQUESTS: usize = 3;
const REMOVAL_TRIES: usize = 40;
const REMOVAL_PAUSE: Duration = Duration::from_millis(50);

pub struct Demo {
    /// The variables that a command needs in order to reach this demo.
    pub vars: Vars,
    pub http: String,
    sidecars: [Sidecar; 2],
    desk: Stage,
    scene: Scene,
    _root: Root,
}

struct Root(TempDir);

impl Drop for Root {
    fn drop(&mut self) {
        // Windows cannot remove a folder with an open file in it, and a waiting `stop` has the lock file open.
        for _ in 0..REMOVAL_TRIES {
            if fs::remove_dir_all(self.0.path()).is_ok() || !self.0.path().exists() {
                return;
            }
            std::thread::sleep(REMOVAL_PAUSE);
        }
    }
}

async fn start_sidecar(home: &Path, grant: Grant) -> Result<(Vars, Sidecar)> {
    // `HERDR_BIN_PATH` names no program, so that the user's own herdr never starts in place of a fake one.
    let vars = Vars::under(home).with("SPYGLASS_HOME", home.join(STATE)).with("HERDR_BIN_PATH", home.join("no-herdr"));
    let setting = Resolved::load(vars.clone())?;
    let lock = instance::lock(&setting.dirs).await?;
    Ok((vars, Sidecar::start(setting, lock, grant).await?))
}

impl Demo {
    /// `devices_port` is 0 for a free one.
    pub async fn start(grant: Grant, devices_port: u16) -> Result<Self> {
        let cannot = |error| Error::file("set up the demo in", &std::env::temp_dir(), error);
        let root = tempfile::Builder::new()
            .prefix("spyglass-demo-")
            .tempdir_in(crate::platform::short_temp_dir())
            .map_err(cannot)?;
        let own = root.path().join("a");
        let peer = root.path().join("b");
        let mut scene = Scene::set(&own, &peer, devices_port).map_err(cannot)?;
        let (_, far) = start_sidecar(&peer, grant.clone()).await?;
        let (vars, near) = start_sidecar(&own, grant).await?;
        scene.let_time_pass();
        let bridge = Address::bridge(&Dirs::new(&vars)?);
        let desk = Stage { home: own, bridge, world: scene.desk.shared_world(), starts: TaskTracker::new() };
        let http = near.report.http.clone();
        Ok(Self { vars, http, sidecars: [near, far], desk, scene, _root: Root(root) })
    }

    /// Runs until `signal`, or until the demo's sidecar is stopped.
    pub async fn play_until(self, signal: impl Future<Output = ()>) -> Result<()> {
        let [near, far] = self.sidecars;
        let over = CancellationToken::new();
        let lead = async {
            let outcome = near.run_until(signal).await;
            over.cancel();
            outcome
        };
        let play = over.run_until_cancelled(play_all(&self.desk, &self.scene));
        let (near, far, _) = tokio::join!(lead, far.run_until(over.cancelled()), play);
        // On Windows, a process whose parent exits while creating it stays suspended, and holds our stdout open.
        self.desk.starts.close();
        self.desk.starts.wait().await;
        near.and(far)
    }
}

/// Runs an agent for each opening task, and one for each managed pane.
async fn play_all(desk: &Stage, scene: &Scene) {
    let mut agents = JoinSet::new();
    for (number, errand) in (1..).zip(&ERRANDS) {
        let cwd = Some(format!("/home/user/{}", errand.project));
        let pane = Pane { cwd, ..Pane::shell(&format!("w{number}:p1")) };
        scene.desk.world().labels.insert(format!("w{number}"), errand.project.to_owned());
        scene.desk.world().open(pane.clone());
        agents.spawn(play::live(desk.clone(), pane, Some(errand)));
    }
    let yard = Stage { world: scene.yard.shared_world(), ..desk.clone() };
    let (launches, mut launched) = mpsc::unbounded_channel();
    scene.yard.world().interceptor = Some(yard::interceptor(launches));
    while let Some(pane) = launched.recv().await {
        while agents.try_join_next().is_some() {}
        agents.spawn(play::live(yard.clone(), pane, None));
    }
}
