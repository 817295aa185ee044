//! The fixture for real agents: a scratch home, a scripted model, and a herdr in whose panes the agents run.

mod agent;
mod agent_config;
mod comparison;
mod detection;
mod emulator;
mod keyboard;
mod managed_fixture;
mod model_formats;
mod model_script;
mod model_server;
mod model_settings;
mod pane_host;
mod reaper;
mod terminal;

use std::{
    fs,
    ops::Deref,
    os::unix::net::UnixStream,
    path::PathBuf,
    sync::{Arc, Condvar, Mutex, atomic::Ordering},
};

pub use self::{
    agent::{Agent, AgentKind},
    managed_fixture::ManagedFixture,
};
use self::{model_server::ModelServer, pane_host::PaneHost, reaper::ProcessReaper};
pub use crate::support::*;

/// The script that `node` runs as the MCP server `notes`. Its head lists the tools.
pub const MCP_SERVER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/.ci/agents/mcp-server.mjs");

/// Has all of a [`Lab`]'s methods, which run the product. The fields are dropped in this order.
pub struct AgentFixture {
    /// This is `None` when herdr is real.
    pane_host: Option<PaneHost>,
    reaper: Arc<ProcessReaper>,
    lab: Lab,
    model: ModelServer,
    _permit: CorePermit,
}

impl AgentFixture {
    /// Uses real herdr if `HERDR_BIN` is set, and otherwise the fake herdr. No sidecar runs yet.
    pub fn new() -> Self {
        let permit = CorePermit::acquire();
        if std::env::var_os("HERDR_BIN").is_none() {
            let mut fixture = Self::in_lab(Lab::new([]), permit);
            fixture.pane_host = Some(PaneHost::attach(&fixture.lab, fixture.reaper.clone()));
            return fixture;
        }
        let fixture = Self::in_lab(real::RealHerdr::lab(), permit);
        for kind in AgentKind::ALL {
            fixture.herdr_command(&["integration", "install", kind.name()]);
        }
        fixture.start_herdr();
        fixture
    }

    /// Real herdr and the agents as a new user has them: with no integration, and no config or variable of ours.
    pub fn for_new_user() -> Self {
        let permit = CorePermit::acquire();
        let mut lab = real::RealHerdr::lab();
        fs::remove_dir_all(&lab.state).unwrap();
        lab.vars.retain(|(name, _)| *name != "SPYGLASS_HOME");
        lab.state = lab.home.join(".local/state/herdr/plugins/spyglass");
        let fixture = Self::in_lab(lab, permit);
        fixture.start_herdr();
        fixture
    }

    fn in_lab(mut lab: Lab, permit: CorePermit) -> Self {
        let model = ModelServer::start();
        agent_config::configure_agents(&mut lab, &model.url);
        let reaper = Arc::new(ProcessReaper::start(&lab));
        Self { pane_host: None, reaper, lab, model, _permit: permit }
    }

    /// The folder in which panes open. Every agent trusts it.
    pub fn project(&self) -> PathBuf {
        agent_config::project(&self.home)
    }

    /// Starts an agent in a new pane, and waits until it takes a prompt.
    #[track_caller]
    pub fn start(&self, kind: AgentKind) -> Agent<'_> {
        self.start_with(kind, kind.name())
    }

    /// Like `start`, with a shell's command line such as `NAME=value codex --no-daemon`.
    #[track_caller]
    pub fn start_with(&self, kind: AgentKind, command: &str) -> Agent<'_> {
        let agent = self.open(kind, command);
        agent.wait_until_ready();
        agent
    }

    /// Types a command line in a new pane, and waits for nothing.
    pub fn open(&self, kind: AgentKind, command: &str) -> Agent<'_> {
        let created = self.call("workspace.create", json!({ "cwd": self.project() }));
        let pane = created["root_pane"]["pane_id"].as_str().unwrap().to_owned();
        self.call("pane.send_text", json!({ "pane_id": pane, "text": format!("{command}\n") }));
        Agent { fixture: self, kind, pane }
    }

    /// The model answers nothing until the result is dropped.
    pub fn pause_model(&self) -> impl Drop {
        self.model.pause.blocking_write()
    }

    /// How many `slow:` prompts the model has begun to answer.
    pub fn slow_replies(&self) -> usize {
        self.model.slow_replies.load(Ordering::Relaxed)
    }

    /// The body of the newest request of a turn that the model has received.
    pub fn last_model_request(&self) -> Value {
        self.model.last_request.lock().unwrap().clone()
    }

    /// A request to herdr that must succeed.
    #[track_caller]
    pub fn call(&self, method: &str, params: Value) -> Value {
        real::call(self.herdr.socket(), method, params)
    }

    /// Stops real herdr and starts it again. A test that does so has `real_herdr` in its name.
    pub fn restart_herdr(&self) {
        assert!(self.pane_host.is_none(), "this test needs a real herdr in HERDR_BIN");
        self.herdr_command(&["server", "stop"]);
        eventually(|| !self.herdr.socket().exists());
        self.start_herdr();
    }

    /// Runs real herdr's own command line.
    #[track_caller]
    pub fn herdr_command(&self, args: &[&str]) {
        real::run(&self.lab, args);
    }

    /// Every process that this fixture's herdr and panes have started, and that still runs.
    pub fn processes(&self) -> Vec<u32> {
        self.reaper.descendants().iter().map(|process| process.pid).collect()
    }

    pub fn start_herdr(&self) {
        self.reaper.run(r#"setsid -f "$HERDR_BIN_PATH" server </dev/null &>>herdr.log"#);
        eventually(|| UnixStream::connect(self.herdr.socket()).is_ok());
    }
}

impl Drop for AgentFixture {
    /// Codex's daemon keeps its sockets outside the home, and links to them.
    fn drop(&mut self) {
        for link in ["app-server-control/app-server-control.sock", "app-server-daemon/daemon-updater.sock"] {
            if let Ok(socket) = fs::read_link(self.home.join(".codex").join(link)) {
                let _ = fs::remove_file(socket.with_extension("lock"));
                let _ = fs::remove_file(socket);
            }
        }
    }
}

impl Deref for AgentFixture {
    type Target = Lab;

    fn deref(&self) -> &Lab {
        &self.lab
    }
}

/// A permit to run one fixture. Agents are heavy, so there is one for each core, however many threads the tests have.
struct CorePermit;

static PERMITS_TAKEN: Mutex<usize> = Mutex::new(0);
static PERMIT_FREED: Condvar = Condvar::new();

impl CorePermit {
    fn acquire() -> Self {
        let permits = std::thread::available_parallelism().unwrap().get();
        *PERMIT_FREED.wait_while(PERMITS_TAKEN.lock().unwrap(), |taken| *taken >= permits).unwrap() += 1;
        Self
    }
}

impl Drop for CorePermit {
    fn drop(&mut self) {
        *PERMITS_TAKEN.lock().unwrap() -= 1;
        PERMIT_FREED.notify_one();
    }
}
