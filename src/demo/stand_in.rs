//! A stand-in for herdr on a real socket. It keeps herdr's quirks: one request on a connection, old events
//! replayed to each new subscriber, excess events lost, and no event for a change of status.

use std::{
    collections::{BTreeMap, VecDeque},
    io,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard, mpsc},
    time::Duration,
};

use serde_json::{Value, json};
use tokio::{runtime::Handle, task::JoinSet, time::sleep};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::platform::{
    files,
    ipc::{Listener, Stream},
    lines::{LineReader, write_line},
    locked,
};

const EVENT_HISTORY: usize = 512;
/// herdr sends one event of each kind this often.
const EVENT_PACE: Duration = Duration::from_millis(100);

#[derive(Clone, Debug, Default)]
pub struct Pane {
    /// Such as `w1:p1`.
    pub id: String,
    pub terminal: String,
    pub agent: Option<String>,
    pub status: String,
    pub state_change_seq: u64,
    /// The agent, and its session id or transcript path.
    pub session: Option<(String, String)>,
    pub title: Option<String>,
    pub foreground: Vec<u32>,
    pub screen: String,
    pub tokens: BTreeMap<String, String>,
}

impl Pane {
    pub fn agent(id: &str, agent: &str, status: &str, session: Option<&str>) -> Self {
        Self {
            id: id.to_owned(),
            terminal: format!("term_{}", uuid::Uuid::new_v4().simple()),
            agent: Some(agent.to_owned()),
            status: status.to_owned(),
            state_change_seq: 1,
            session: session.map(|id| (agent.to_owned(), id.to_owned())),
            ..Self::default()
        }
    }

    fn workspace(&self) -> &str {
        self.id.split(':').next().unwrap_or_default()
    }

    fn describe(&self) -> Value {
        let kind = |value: &str| if value.ends_with(".jsonl") { "path" } else { "id" };
        let session = self.session.as_ref().map(|(agent, value)| json!({ "source": format!("herdr:{agent}"), "agent": agent, "kind": kind(value), "value": value }));
        json!({
            "pane_id": self.id, "terminal_id": self.terminal, "workspace_id": self.workspace(), "tab_id": format!("{}:t1", self.workspace()),
            "focused": false, "cwd": "/home/user/demo", "agent": self.agent, "agent_status": self.status, "agent_session": session,
            "terminal_title": self.title, "terminal_title_stripped": self.title, "tokens": self.tokens, "revision": 0,
        })
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Fault {
    #[default]
    None,
    /// Accepts, and answers only once the fault is over.
    Frozen,
    /// Answers every request with this line.
    Says(String),
}

#[derive(Default)]
pub struct World {
    pub panes: Vec<Pane>,
    /// Whole replies by method, which take the place of those made from `panes`.
    pub recorded: BTreeMap<String, Value>,
    /// By workspace id.
    pub worktrees: BTreeMap<String, Value>,
    /// Whether our plugin is enabled, if it is registered.
    pub plugin: Option<bool>,
    pub fault: Fault,
    /// Every request, unless `forgets_requests` is set.
    pub requests: Vec<Value>,
    pub forgets_requests: bool,
    events: VecDeque<(u64, Value)>,
    /// Raised to close every subscription.
    pub generation: u64,
}

impl World {
    pub fn pane(&mut self, id: &str) -> Option<&mut Pane> {
        self.panes.iter_mut().find(|pane| pane.id == id)
    }

    pub fn emit(&mut self, kind: &str, data: Value) {
        let number = self.events.back().map_or(1, |(last, _)| last + 1);
        self.events.push_back((number, json!({ "event": kind, "data": data })));
        self.events.drain(..self.events.len().saturating_sub(EVENT_HISTORY));
    }

    pub fn open(&mut self, pane: Pane) {
        self.emit("pane_created", json!({ "pane": pane.describe() }));
        self.panes.push(pane);
    }

    pub fn close(&mut self, id: &str) {
        self.panes.retain(|pane| pane.id != id);
        self.emit("pane_closed", json!({ "pane_id": id }));
    }

    pub fn update(&mut self, id: &str, change: impl FnOnce(&mut Pane)) {
        if let Some(pane) = self.pane(id) {
            change(pane);
            let data = json!({ "pane": pane.describe() });
            self.emit("pane_updated", data);
        }
    }

    /// Emits nothing, as in herdr.
    pub fn set_status(&mut self, id: &str, status: &str) {
        if let Some(pane) = self.pane(id).filter(|pane| pane.status != status) {
            (pane.status, pane.state_change_seq) = (status.to_owned(), pane.state_change_seq + 1);
        }
    }

    fn agents(&self) -> Vec<Value> {
        let describe = |pane: &Pane| {
            let mut agent = pane.describe();
            agent["state_change_seq"] = pane.state_change_seq.into();
            agent
        };
        self.panes.iter().filter(|pane| pane.agent.is_some()).map(describe).collect()
    }

    pub fn snapshot(&self) -> Value {
        let workspace = |id: &str| json!({ "workspace_id": id, "label": "demo", "worktree": self.worktrees.get(id) });
        let workspaces: BTreeMap<_, _> =
            self.panes.iter().map(|pane| (pane.workspace(), workspace(pane.workspace()))).collect();
        let panes: Vec<_> = self.panes.iter().map(Pane::describe).collect();
        json!({ "version": "0.8.2", "protocol": 20, "workspaces": workspaces.into_values().collect::<Vec<_>>(), "panes": panes, "agents": self.agents() })
    }

    fn answer(&mut self, method: &str, params: &Value) -> Result<Value, &'static str> {
        let id = params["pane_id"].as_str().or(params["target"].as_str()).unwrap_or_default();
        let pane = self.pane(id).cloned().ok_or("pane_not_found");
        Ok(match method {
            "events.subscribe" => json!({ "type": "subscription_started" }),
            "session.snapshot" => json!({ "type": "session_snapshot", "snapshot": self.snapshot() }),
            "agent.list" => json!({ "type": "agent_list", "agents": self.agents() }),
            "agent.get" => {
                json!({ "agent": self.agents().into_iter().find(|agent| agent["pane_id"] == id).ok_or("agent_not_found")? })
            }
            "plugin.list" => {
                json!({ "plugins": Vec::from_iter(self.plugin.map(|enabled| json!({ "plugin_id": "spyglass", "enabled": enabled }))) })
            }
            "pane.read" => json!({ "type": "pane_read", "read": { "text": pane?.screen, "revision": 0 } }),
            "pane.process_info" => {
                json!({ "process_info": { "foreground_processes": Vec::from_iter(pane?.foreground.iter().map(|pid| json!({ "pid": pid }))) } })
            }
            "agent.prompt" if pane.as_ref().is_ok_and(|pane| pane.status == "blocked") => return Err("agent_blocked"),
            "agent.prompt" => json!({ "type": "agent_prompted", "agent": pane?.describe() }),
            "pane.close" | "pane.report_metadata" => {
                match (pane?, params["tokens"].as_object()) {
                    (_, Some(tokens)) => self.update(id, |pane| {
                        pane.tokens.retain(|name, _| !tokens.contains_key(name));
                        pane.tokens.extend(
                            tokens.iter().filter_map(|(name, value)| Some((name.clone(), value.as_str()?.to_owned()))),
                        );
                    }),
                    (_, None) => self.close(id),
                }
                json!({ "type": "ok" })
            }
            _ => return Err("invalid_request"),
        })
    }
}

/// Serves from a thread of its own, so that blocking tests can use it too.
pub struct StandIn {
    socket: PathBuf,
    world: Arc<Mutex<World>>,
    /// Outlives a stop: Windows frees a pipe only once a runtime has seen its cancelled reads end.
    runtime: Option<(Handle, DropGuard)>,
    /// Asks for a stop, and closes when that is done.
    serving: Option<(CancellationToken, mpsc::Receiver<()>)>,
}

impl StandIn {
    /// Not listening yet.
    pub fn new(socket: &Path) -> Self {
        Self { socket: socket.to_owned(), world: Arc::default(), runtime: None, serving: None }
    }

    pub fn socket(&self) -> &Path {
        &self.socket
    }

    pub fn world(&self) -> MutexGuard<'_, World> {
        locked(&self.world)
    }

    pub fn start(&mut self) -> io::Result<()> {
        self.stop();
        self.socket.parent().map_or(Ok(()), files::create_private_dir)?;
        let (runtime, _) = match &mut self.runtime {
            Some(runtime) => runtime,
            none => none.insert(runtime_on_a_thread()?),
        };
        let _context = runtime.enter();
        let listener = Listener::bind(&self.socket)?;
        let (stop, world, (done, stopped)) = (CancellationToken::new(), self.world.clone(), mpsc::channel());
        self.serving = Some((stop.clone(), stopped));
        runtime.spawn(async move {
            let mut connections = JoinSet::new();
            while let Some(stream) = stop.run_until_cancelled(listener.accept()).await {
                connections.spawn(converse(stream, world.clone()));
                while connections.try_join_next().is_some() {}
            }
            drop(listener);
            connections.shutdown().await;
            drop(done);
        });
        Ok(())
    }

    pub fn stop(&mut self) {
        if let Some((stop, stopped)) = self.serving.take() {
            stop.cancel();
            let _ = (stopped.recv(), files::remove(&self.socket));
        }
    }
}

/// Runs until the guard is dropped.
fn runtime_on_a_thread() -> io::Result<(Handle, DropGuard)> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let (handle, end) = (runtime.handle().clone(), CancellationToken::new());
    let guard = end.clone().drop_guard();
    std::thread::spawn(move || runtime.block_on(end.cancelled()));
    Ok((handle, guard))
}

impl Drop for StandIn {
    fn drop(&mut self) {
        self.stop();
    }
}

async fn converse(stream: Stream, world: Arc<Mutex<World>>) -> Option<()> {
    let mut connection = LineReader::new(stream, 1 << 20);
    let request: Value = serde_json::from_str(&connection.next().await?.ok()?).ok()?;
    let method = request["method"].as_str()?;
    while locked(&world).fault == Fault::Frozen {
        sleep(EVENT_PACE).await;
    }
    let (reply, generation) = {
        let mut world = locked(&world);
        if !world.forgets_requests {
            world.requests.push(request.clone());
        }
        let reply = match (world.fault.clone(), world.recorded.get(method).cloned()) {
            (Fault::Says(line), _) => line,
            (_, Some(recorded)) => recorded.to_string(),
            _ => match world.answer(method, &request["params"]) {
                Ok(result) => json!({ "id": request["id"], "result": result }).to_string(),
                Err(code) => json!({ "id": request["id"], "error": { "code": code, "message": code } }).to_string(),
            },
        };
        (reply, world.generation)
    };
    write_line(connection.get_mut(), reply).await.ok()?;
    let mut sent: BTreeMap<String, u64> = BTreeMap::new();
    while method == "events.subscribe" && locked(&world).generation == generation {
        let mut due = BTreeMap::new();
        for (number, event) in &locked(&world).events {
            let kind = event["event"].to_string();
            if sent.get(&kind).is_none_or(|last| last < number) {
                due.entry(kind).or_insert_with(|| (*number, event.to_string()));
            }
        }
        for (kind, (number, line)) in due {
            sent.insert(kind, number);
            write_line(connection.get_mut(), line).await.ok()?;
        }
        // Anything that the subscriber writes closes the stream.
        tokio::time::timeout(EVENT_PACE, connection.next()).await.err()?;
    }
    Some(())
}
