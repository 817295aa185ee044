//! Puts real terminals behind the fake herdr's panes. It opens them, types in them and reports on them as herdr does.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, mpsc},
    thread::{self, JoinHandle},
    time::Duration,
};

use herdr_spyglass::internals::FakeHerdrState;

use super::{
    detection,
    reaper::ProcessReaper,
    terminal::{Terminal, key_input},
};
use crate::support::{FakePane, Lab, Value, json};

const PANE_POLL_INTERVAL: Duration = Duration::from_millis(100);

type MethodResult = Result<Value, &'static str>;

/// Keeps the panes up to date until it is dropped.
pub struct PaneHost {
    stop: mpsc::Sender<()>,
    poller: Option<JoinHandle<()>>,
    herdr: Arc<Mutex<FakeHerdrState>>,
}

struct Terminals {
    /// The terminals by pane id. A closed pane's entry stays, so that no id is used twice.
    by_pane: Mutex<BTreeMap<String, Arc<Terminal>>>,
    reaper: Arc<ProcessReaper>,
    home: PathBuf,
    socket: PathBuf,
}

impl PaneHost {
    pub fn attach(lab: &Lab, reaper: Arc<ProcessReaper>) -> Self {
        detection::install_session_hooks(&lab.home);
        let socket = lab.herdr.socket().to_owned();
        let terminals = Arc::new(Terminals { by_pane: Mutex::default(), reaper, home: lab.home.clone(), socket });
        let handler = terminals.clone();
        lab.herdr.state().interceptor =
            Some(Arc::new(move |herdr, method, params| handler.handle_request(herdr, method, params)));

        let (stop, stopped) = mpsc::channel();
        let herdr = lab.herdr.shared_state();
        let poller = thread::spawn(move || {
            while stopped.recv_timeout(PANE_POLL_INTERVAL).is_err() {
                terminals.refresh_panes(&mut herdr.lock().unwrap());
            }
        });
        Self { stop, poller: Some(poller), herdr: lab.herdr.shared_state() }
    }
}

impl Drop for PaneHost {
    /// Releases every reference to the reaper, which ends the processes only when it is dropped.
    fn drop(&mut self) {
        let _ = self.stop.send(());
        let _ = self.poller.take().map(JoinHandle::join);
        self.herdr.clear_poison();
        self.herdr.lock().unwrap().interceptor = None;
    }
}

impl Terminals {
    fn handle_request(&self, herdr: &mut FakeHerdrState, method: &str, params: &Value) -> Option<MethodResult> {
        if method == "workspace.create" {
            return Some(Ok(self.open(herdr, params)));
        }
        let id = params["pane_id"].as_str().or(params["target"].as_str())?;
        let terminal = self.by_pane.lock().unwrap().get(id)?.clone();
        if herdr.pane(id).is_none() {
            return Some(Err(if method.starts_with("agent.") { "agent_not_found" } else { "pane_not_found" }));
        }
        let text = params["text"].as_str().unwrap_or_default();
        Some(match method {
            "pane.read" => {
                let text = if params["format"] == "ansi" { terminal.styled_text() } else { terminal.text() };
                Ok(json!({ "type": "pane_read", "read": { "text": text, "revision": 0 } }))
            }
            "pane.process_info" => Ok(process_info(&terminal)),
            "pane.send_text" => send(&terminal, text.to_owned(), &Value::Null),
            "pane.send_keys" | "pane.send_input" => send(&terminal, terminal.as_paste(text), &params["keys"]),
            "pane.close" => {
                terminal.hang_up();
                herdr.close(id);
                Ok(json!({ "type": "ok" }))
            }
            _ => return None,
        })
    }

    fn open(&self, herdr: &mut FakeHerdrState, params: &Value) -> Value {
        let mut by_pane = self.by_pane.lock().unwrap();
        let id = format!("w{}:p1", by_pane.len() + 1);
        let cwd = params["cwd"].as_str().map_or(self.home.as_path(), Path::new).display();
        let socket = self.socket.display();
        let env_args = format!("-C '{cwd}' HERDR_ENV=1 HERDR_PANE_ID={id} HERDR_SOCKET_PATH='{socket}'");
        by_pane.insert(id.clone(), Arc::new(Terminal::open(self.reaper.clone(), &env_args)));
        let pane = FakePane { agent: None, cwd: Some(cwd.to_string()), ..FakePane::agent(&id, "", "unknown", None) };
        let created = json!({ "type": "workspace_created", "root_pane": pane.to_json() });
        herdr.open(pane);
        created
    }

    fn refresh_panes(&self, herdr: &mut FakeHerdrState) {
        for (id, terminal) in self.by_pane.lock().unwrap().iter() {
            let Some(pane) = herdr.pane(id) else { continue };
            if !terminal.is_open() {
                herdr.close(id);
                continue;
            }
            let before = pane.clone();
            detection::observe(pane, terminal, &self.home);
            let status = detection::status(pane);
            let is_new_agent = pane.agent != before.agent;
            // Like herdr, this sends an event for a new title but none for a new session id.
            if pane.stripped_title() != before.stripped_title() {
                herdr.update(id, |_| ());
            }
            if is_new_agent {
                herdr.emit("pane_agent_detected", json!({ "pane_id": id }));
            }
            herdr.set_status(id, status);
        }
    }
}

fn process_info(terminal: &Terminal) -> Value {
    let describe = |pid: &u32| {
        let name = fs::read_to_string(format!("/proc/{pid}/comm")).unwrap_or_default();
        let argv = detection::argv(*pid);
        let cwd = fs::read_link(format!("/proc/{pid}/cwd")).ok();
        json!({ "pid": pid, "name": name.trim_end(), "cmdline": argv.join(" "), "argv": argv, "cwd": cwd })
    };
    let foreground = terminal.foreground();
    let processes: Vec<_> = foreground.iter().map(describe).collect();
    let info = json!({
        "shell_pid": terminal.shell_pid,
        "foreground_process_group_id": foreground.first(),
        "foreground_processes": processes,
    });
    json!({ "type": "pane_process_info", "process_info": info })
}

fn send(terminal: &Terminal, mut input: String, keys: &Value) -> MethodResult {
    for key in keys.as_array().into_iter().flatten() {
        input += &key.as_str().and_then(key_input).ok_or("invalid_key")?;
    }
    terminal.write(&input);
    Ok(json!({ "type": "ok" }))
}
