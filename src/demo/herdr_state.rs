//! The fake herdr's state, and its replies to requests.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    sync::Arc,
};

use serde_json::{Value, json};

const EVENT_HISTORY: usize = 512;

#[derive(Clone, Debug, Default)]
pub struct FakePane {
    /// Such as `w1:p1`.
    pub id: String,
    pub terminal: String,
    pub label: Option<String>,
    pub agent: Option<String>,
    pub status: String,
    pub state_change_seq: u64,
    /// The agent, and its session id or transcript path.
    pub session: Option<(String, String)>,
    pub title: Option<String>,
    pub cwd: Option<String>,
    pub foreground: Vec<u32>,
    /// The command line of each foreground process.
    pub argv: Vec<String>,
    pub screen: String,
    /// What has been pasted since the last Enter. It is shown below `screen`, after a prompt mark.
    pub input: String,
    pub tokens: BTreeMap<String, String>,
}

impl FakePane {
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

    /// A pane in which no agent has started yet.
    pub fn shell(id: &str) -> Self {
        Self { agent: None, ..Self::agent(id, "", "unknown", None) }
    }

    fn workspace(&self) -> &str {
        self.id.split(':').next().unwrap_or_default()
    }

    /// The title without the spinner that an agent puts before it.
    pub fn stripped_title(&self) -> Option<&str> {
        let title = self.title.as_deref()?;
        let is_spinner = |glyph| matches!(glyph, '⠀'..='⣿' | '◐'..='◓' | '✳');
        Some(title.strip_prefix(is_spinner).and_then(|rest| rest.strip_prefix(' ')).unwrap_or(title))
    }

    pub fn to_json(&self) -> Value {
        let session = self.session.as_ref().map(|(agent, value)| {
            let kind = if value.ends_with(".jsonl") { "path" } else { "id" };
            json!({ "source": format!("herdr:{agent}"), "agent": agent, "kind": kind, "value": value })
        });
        json!({
            "pane_id": self.id,
            "terminal_id": self.terminal,
            "workspace_id": self.workspace(),
            "tab_id": format!("{}:t1", self.workspace()),
            "label": self.label,
            "focused": false,
            "cwd": self.cwd.as_deref().unwrap_or("/home/user/demo"),
            "agent": self.agent,
            "agent_status": self.status,
            "agent_session": session,
            "terminal_title": self.title,
            "terminal_title_stripped": self.stripped_title(),
            "tokens": self.tokens,
            "revision": 0,
        })
    }

    fn visible_text(&self) -> String {
        if self.input.is_empty() { self.screen.clone() } else { format!("{}\n> {}\n", self.screen, self.input) }
    }

    /// A null value clears its token.
    fn set_tokens(&mut self, tokens: &Value) {
        for (name, value) in tokens.as_object().into_iter().flatten() {
            match value.as_str() {
                Some(value) => self.tokens.insert(name.clone(), value.to_owned()),
                None => self.tokens.remove(name),
            };
        }
    }
}

/// A result, or an error as `code` or `code: message`.
pub type FakeResult = Result<Value, &'static str>;

/// A function that sees each request first, and may answer it in place of the default reply.
pub type Interceptor = Arc<dyn Fn(&mut FakeHerdrState, &str, &Value) -> Option<FakeResult> + Send + Sync>;

#[derive(Clone, Debug, Default, PartialEq)]
pub enum InjectedFault {
    #[default]
    None,
    /// Accepts connections, but answers only once the fault is cleared.
    Frozen,
    /// Answers every request with this line.
    RepliesWith(String),
}

struct EmittedEvent {
    number: u64,
    /// Such as `pane_created`.
    kind: String,
    data: Value,
}

#[derive(Default)]
pub struct FakeHerdrState {
    pub panes: Vec<FakePane>,
    /// Whole replies by method, which take the place of those made from `panes`.
    pub recorded_replies: BTreeMap<String, Value>,
    /// Overrides for the next snapshots, in order. `None` lets the true snapshot through.
    pub next_snapshots: VecDeque<Option<Value>>,
    /// By workspace id.
    pub worktrees: BTreeMap<String, Value>,
    /// The labels by workspace id. A workspace without one is labelled `demo`.
    pub labels: BTreeMap<String, String>,
    /// Whether our plugin is enabled, if it is registered.
    pub plugin: Option<bool>,
    pub fault: InjectedFault,
    /// Every request, unless `forgets_requests` is set.
    pub requests: Vec<Value>,
    pub forgets_requests: bool,
    /// Tests use this to put real terminals behind the panes.
    pub interceptor: Option<Interceptor>,
    events: VecDeque<EmittedEvent>,
    /// The kinds of event that have gone out to a subscriber.
    pub delivered: BTreeSet<String>,
    /// Incrementing this closes every subscription.
    pub generation: u64,
}

impl FakeHerdrState {
    pub fn pane(&mut self, id: &str) -> Option<&mut FakePane> {
        self.panes.iter_mut().find(|pane| pane.id == id)
    }

    pub fn emit(&mut self, kind: &str, data: Value) {
        let number = self.events.back().map_or(1, |last| last.number + 1);
        self.events.push_back(EmittedEvent { number, kind: kind.to_owned(), data });
        self.events.drain(..self.events.len().saturating_sub(EVENT_HISTORY));
    }

    pub fn open(&mut self, pane: FakePane) {
        self.emit("pane_created", json!({ "pane": pane.to_json() }));
        self.panes.push(pane);
    }

    pub fn close(&mut self, id: &str) {
        self.panes.retain(|pane| pane.id != id);
        self.emit("pane_closed", json!({ "pane_id": id }));
    }

    pub fn update(&mut self, id: &str, change: impl FnOnce(&mut FakePane)) {
        if let Some(pane) = self.pane(id) {
            change(pane);
            let data = json!({ "pane": pane.to_json() });
            self.emit("pane_updated", data);
        }
    }

    /// Emits no event, because herdr emits none either.
    pub fn set_status(&mut self, id: &str, status: &str) {
        if let Some(pane) = self.pane(id).filter(|pane| pane.status != status) {
            status.clone_into(&mut pane.status);
            pane.state_change_seq += 1;
        }
    }

    fn agents(&self) -> Vec<Value> {
        let describe = |pane: &FakePane| {
            let mut agent = pane.to_json();
            agent["state_change_seq"] = pane.state_change_seq.into();
            agent
        };
        self.panes.iter().filter(|pane| pane.agent.is_some()).map(describe).collect()
    }

    pub fn snapshot(&self) -> Value {
        let workspace = |id: &str| {
            let label = self.labels.get(id).map_or("demo", String::as_str);
            json!({ "workspace_id": id, "label": label, "worktree": self.worktrees.get(id) })
        };
        let workspaces: BTreeMap<_, _> =
            self.panes.iter().map(|pane| (pane.workspace(), workspace(pane.workspace()))).collect();
        let panes: Vec<_> = self.panes.iter().map(FakePane::to_json).collect();
        let workspaces: Vec<_> = workspaces.into_values().collect();
        json!({ "version": "0.8.2", "protocol": 20, "workspaces": workspaces, "panes": panes, "agents": self.agents() })
    }

    /// The line that answers a request.
    pub(super) fn reply(&mut self, request: &Value) -> String {
        if !self.forgets_requests {
            self.requests.push(request.clone());
        }
        if let InjectedFault::RepliesWith(line) = &self.fault {
            return line.clone();
        }
        let method = request["method"].as_str().unwrap_or_default();
        if let Some(recorded) = self.recorded_replies.get(method) {
            return recorded.to_string();
        }
        match self.dispatch(method, &request["params"]) {
            Ok(result) => json!({ "id": request["id"], "result": result }).to_string(),
            Err(error) => {
                let (code, message) = error.split_once(": ").unwrap_or((error, error));
                json!({ "id": request["id"], "error": { "code": code, "message": message } }).to_string()
            }
        }
    }

    /// Returns the oldest unsent event of each kind. `sent` maps each subscribed kind to the last event number sent.
    pub(super) fn next_events(&mut self, sent: &mut BTreeMap<String, u64>) -> Vec<String> {
        let mut lines = Vec::new();
        for (kind, last) in sent {
            if let Some(event) = self.events.iter().find(|event| event.kind == *kind && event.number > *last) {
                *last = event.number;
                self.delivered.insert(kind.clone());
                lines.push(json!({ "event": kind, "data": event.data }).to_string());
            }
        }
        lines
    }

    fn dispatch(&mut self, method: &str, params: &Value) -> FakeResult {
        if let Some(intercept) = self.interceptor.clone()
            && let Some(answer) = intercept(self, method, params)
        {
            return answer;
        }
        let id = params["pane_id"].as_str().or(params["target"].as_str()).unwrap_or_default();
        let pane = self.pane(id).cloned().ok_or("pane_not_found");
        Ok(match method {
            "events.subscribe" => json!({ "type": "subscription_started" }),
            "session.snapshot" => {
                let snapshot = self.next_snapshots.pop_front().flatten().unwrap_or_else(|| self.snapshot());
                json!({ "type": "session_snapshot", "snapshot": snapshot })
            }
            "pane.get" | "pane.focus" => json!({ "type": "pane_info", "pane": pane?.to_json() }),
            "agent.list" => json!({ "type": "agent_list", "agents": self.agents() }),
            "agent.get" => {
                let agent = self.agents().into_iter().find(|agent| agent["pane_id"] == id);
                json!({ "agent": agent.ok_or("agent_not_found")? })
            }
            "plugin.list" => {
                let plugin = self.plugin.map(|enabled| json!({ "plugin_id": "spyglass", "enabled": enabled }));
                json!({ "plugins": plugin.as_slice() })
            }
            "pane.read" => json!({ "type": "pane_read", "read": { "text": pane?.visible_text(), "revision": 0 } }),
            "pane.process_info" => {
                let pane = pane?;
                let processes: Vec<_> =
                    pane.foreground.iter().map(|pid| json!({ "pid": pid, "argv": pane.argv })).collect();
                json!({ "process_info": { "foreground_processes": processes } })
            }
            "pane.send_input" => {
                let pane = self.pane(id).ok_or("pane_not_found")?;
                pane.input.push_str(params["text"].as_str().unwrap_or_default());
                json!({ "type": "ok" })
            }
            // The product presses only Enter, or the keys that erase a line.
            "pane.send_keys" => {
                self.pane(id).ok_or("pane_not_found")?.input.clear();
                json!({ "type": "ok" })
            }
            "pane.close" => {
                self.close(&pane?.id);
                json!({ "type": "ok" })
            }
            "pane.report_metadata" => {
                self.update(&pane?.id, |pane| pane.set_tokens(&params["tokens"]));
                json!({ "type": "ok" })
            }
            _ => return Err("invalid_request"),
        })
    }
}
