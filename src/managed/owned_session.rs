//! The herdr session that we own: starting it, and placing panes in it.

use std::{
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use tokio::{
    sync::{Mutex, mpsc, oneshot},
    time::{Instant, sleep},
};

use super::{launch_spec::find_program, login_shell};
use crate::{
    access::Grant,
    client::stable_binary,
    control::{LAUNCH, herdr_error},
    herdr::{
        HerdrClient, HerdrError, SocketHint, act,
        program::herdr_command,
        wire::{HerdrPane, HerdrSnapshot},
    },
    model::{Code, Error, Result},
    platform::{
        self, Dirs, Vars, blocking,
        files::{self, Survive},
    },
    store::AgentRecord,
};

/// The labels of the session's two workspaces.
pub const RUNNING_WORKSPACE: &str = "agents";
pub const PARKED_WORKSPACE: &str = "idle";
/// A file in the session's folder that holds the state directory of the sidecar which created the session.
pub const OWNER_MARK: &str = "spyglass-owner";
const START_TIMEOUT: Duration = Duration::from_secs(20);
/// A script that adds the folders in its first argument to the end of `PATH`, and then runs its other arguments.
const RUN_WITH_FOLDERS: &str = r#"PATH="$PATH${1:+:$1}"; shift; exec "$@""#;
const START_POLL_INTERVAL: Duration = Duration::from_millis(10);

pub struct OwnedSession {
    pub name: String,
    pub client: HerdrClient,
    folder: PathBuf,
    /// Whether the folder had our owner mark at the last check.
    is_ours: AtomicBool,
    vars: Vars,
    dirs: Dirs,
    socket_hints: mpsc::Sender<SocketHint>,
    /// This is held while the session is started or a workspace is chosen, so that neither is created twice.
    change_lock: Mutex<()>,
}

impl OwnedSession {
    /// Blocks.
    pub fn new(name: &str, vars: Vars, dirs: Dirs, socket_hints: mpsc::Sender<SocketHint>) -> Self {
        let folder = dirs.herdr_config.join("sessions").join(name);
        let client = HerdrClient::new(folder.join("herdr.sock"));
        let is_ours = has_owner_mark(&folder, &dirs.state).into();
        let name = name.to_owned();
        Self { name, client, folder, is_ours, vars, dirs, socket_hints, change_lock: Mutex::default() }
    }

    pub fn is_ours(&self) -> bool {
        self.is_ours.load(Ordering::Relaxed)
    }

    /// Marks the session as ours, unless it is someone else's.
    pub async fn claim(&self) -> Result<()> {
        let (name, folder, state) = (self.name.clone(), self.folder.clone(), self.dirs.state.clone());
        let outcome = blocking(move || claim(&name, &folder, &state)).await?;
        self.is_ours.store(outcome.is_ok(), Ordering::Relaxed);
        outcome
    }

    pub async fn ensure_running(&self) -> Result<()> {
        let _guard = self.change_lock.lock().await;
        self.snapshot_or_start().await.map(drop)
    }

    async fn snapshot_or_start(&self) -> Result<HerdrSnapshot> {
        let snapshot = match self.client.snapshot().await {
            Ok(snapshot) => snapshot,
            Err(failure @ (HerdrError::NoAnswer(_) | HerdrError::BadReply(_))) => return Err(herdr_error(&failure)),
            Err(_) => self.start().await?,
        };
        let (done, _) = oneshot::channel();
        let _ = self
            .socket_hints
            .send(SocketHint { socket: self.client.socket().to_owned(), is_explicit: true, done })
            .await;
        Ok(snapshot)
    }

    async fn start(&self) -> Result<HerdrSnapshot> {
        self.claim().await?;
        tracing::debug!(session = self.name, "starting our herdr session");
        let start_error = |cause: String| {
            let message = format!("cannot start herdr's session `{}`: {cause}", self.name);
            Code::EnvironmentError.because("herdr_failed", message)
        };
        let (name, vars, home) = (self.name.clone(), self.vars.clone(), self.dirs.home.clone());
        let spawn = move || {
            let mut command = server_command(&name, &vars);
            command.current_dir(home).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
            platform::spawn_detached(&mut command)
        };
        let mut server = blocking(spawn).await?.map_err(|error| start_error(error.to_string()))?;
        let reaper = std::thread::spawn(move || server.wait());
        let deadline = Instant::now() + START_TIMEOUT;
        loop {
            match self.client.snapshot().await {
                Ok(snapshot) => return Ok(snapshot),
                Err(_) if reaper.is_finished() => {
                    return Err(start_error("herdr exited; put it on PATH, or set HERDR_BIN_PATH".to_owned()));
                }
                Err(failure) if Instant::now() > deadline => return Err(start_error(failure.to_string())),
                Err(_) => sleep(START_POLL_INTERVAL).await,
            }
        }
    }

    /// Opens a tab that runs our launcher, with no shell. herdr saves the command line, so it holds no secrets.
    pub async fn open_pane(&self, grant: &Grant, agent: &AgentRecord) -> Result<()> {
        let _guard = self.change_lock.lock().await;
        let dirs = self.dirs.clone();
        let program = blocking(move || stable_binary::install(&dirs)).await??;
        let snapshot = self.snapshot_or_start().await?;
        // A session that has just been started may have restored the agent's pane.
        if snapshot.panes.iter().any(|pane| pane.label == Some(agent.pane_label())) {
            return Ok(());
        }
        let state = self.dirs.state.display().to_string();
        let command = [program.display().to_string(), LAUNCH.to_owned(), state, agent.id.to_string()];
        let tab = act::NewTab {
            label: &agent.request.path,
            pane_label: &agent.pane_label(),
            cwd: &agent.request.cwd,
            command: &command,
        };
        let opened = match workspace_id(&snapshot, RUNNING_WORKSPACE) {
            Some(id) => act::open_tab(grant, &self.client, id, tab).await,
            None => act::open_workspace(grant, &self.client, RUNNING_WORKSPACE, tab).await,
        };
        match opened {
            // The workspace closed with its last pane just now. The next plan launches the agent again.
            Err(HerdrError::Refused(refusal)) if refusal.code == "workspace_not_found" => Ok(()),
            other => other.map_err(|failure| herdr_error(&failure)),
        }
    }

    pub async fn pane_of(&self, agent: &AgentRecord) -> Result<Option<HerdrPane>, HerdrError> {
        Ok(agent_pane(&self.client.snapshot().await?, agent).cloned())
    }

    /// Whether a client of herdr shows the agent's pane now.
    pub async fn is_in_view(&self, grant: &Grant, agent: &AgentRecord) -> Result<bool, HerdrError> {
        let snapshot = self.client.snapshot().await?;
        if agent_pane(&snapshot, agent).is_none_or(|pane| snapshot.focused_tab_id.as_ref() != Some(&pane.tab_id)) {
            return Ok(false);
        }
        act::has_client(grant, &self.client).await
    }

    pub async fn move_pane(&self, grant: &Grant, agent: &AgentRecord, label: &str) -> Result<(), HerdrError> {
        let _guard = self.change_lock.lock().await;
        let Some(pane) = self.pane_of(agent).await? else { return Ok(()) };
        let snapshot = self.client.snapshot().await?;
        let to = act::PaneDestination {
            workspace_id: workspace_id(&snapshot, label),
            label,
            tab_label: &agent.request.path,
        };
        act::move_pane(grant, &self.client, &pane.pane_id, to).await
    }
}

pub fn agent_pane<'a>(snapshot: &'a HerdrSnapshot, agent: &AgentRecord) -> Option<&'a HerdrPane> {
    snapshot.panes.iter().find(|pane| Some(&pane.terminal_id) == agent.terminal.as_ref())
}

fn workspace_id<'a>(snapshot: &'a HerdrSnapshot, label: &str) -> Option<&'a str> {
    let found = snapshot.workspaces.iter().find(|workspace| workspace.label.as_deref() == Some(label))?;
    Some(&found.workspace_id)
}

/// Fails unless `state_dir` is this process's own, or owns the herdr session in which this process runs.
pub fn check_launch_folder(vars: &Vars, state_dir: &Path) -> Result<()> {
    let socket = vars.path("HERDR_SOCKET_PATH");
    let owns_session = socket.as_deref().and_then(Path::parent).is_some_and(|folder| has_owner_mark(folder, state_dir));
    if owns_session || Dirs::new(vars)?.state == state_dir {
        return Ok(());
    }
    Err(Code::Forbidden.because("not_our_launch", "only the sidecar starts this command; use `run`"))
}

pub fn has_owner_mark(folder: &Path, state_dir: &Path) -> bool {
    std::fs::read(folder.join(OWNER_MARK)).is_ok_and(|mark| mark == state_dir.as_os_str().as_encoded_bytes())
}

fn claim(name: &str, folder: &Path, state_dir: &Path) -> Result<()> {
    if has_owner_mark(folder, state_dir) {
        return Ok(());
    }
    if name == "default" || folder.read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
        let message =
            format!("herdr's session `{name}` is not ours; set another `session` under [managed] in config.toml");
        return Err(Code::StateConflict.because("session_not_ours", message));
    }
    let path = folder.join(OWNER_MARK);
    files::create_parent(&path)
        .and_then(|()| files::replace(&path, state_dir.as_os_str().as_encoded_bytes(), Survive::PowerLoss))
        .map_err(|error| Error::file("write", &path, error))
}

fn server_command(name: &str, vars: &Vars) -> Command {
    let mut herdr = herdr_command(vars);
    if cfg!(windows) {
        herdr.args(["--session", name, "server"]).env_remove("HERDR_SOCKET_PATH");
        return herdr;
    }
    // The login shell may set another PATH.
    let herdr_name = herdr.get_program().to_string_lossy();
    let path = vars.text("PATH").unwrap_or_default();
    let program = find_program(&herdr_name, &path).map_or(herdr_name.to_string(), |path| path.display().to_string());
    // After a restart herdr resumes an agent by its name, so it needs the folders that the login shell has dropped.
    let folders = path.split(':').filter(|folder| folder.starts_with('/')).collect::<Vec<_>>().join(":");
    let words = ["exec", "/bin/sh", "-c", RUN_WITH_FOLDERS, "sh", &folders, &program, "--session", name, "server"];
    let line = words.map(platform::shell_quote).join(" ");
    let inherited = login_shell::basic_variables(vars);
    let mut shell = Command::new(login_shell::program(&inherited));
    shell.args(["-l", "-c", &line]).env_clear().envs(inherited);
    shell
}
