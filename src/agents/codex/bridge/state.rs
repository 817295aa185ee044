//! The state of one thread and its subagents, built from the daemon's messages. This module does no I/O.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{
    dialog::{Dialog, DialogKind, items, text},
    wire::{DaemonMessage, unsupported},
};
use crate::{
    agents::codex::reader::daemon::request_key,
    model::{Refusal, Request, Status},
    observation::Activity,
    transcript::turn,
};

/// A request that comes later than this after its item began is a repeat, as after a sandboxed run has failed.
const FIRST_REQUEST_WINDOW_MS: i64 = 1000;

/// The root thread, or a subagent's thread.
#[derive(Default)]
pub struct ThreadState {
    pub is_subscribed: bool,
    pub is_active: bool,
    /// Whether the thread has had a turn. Until then it has no rollout file, and cannot be subscribed to.
    pub has_begun: bool,
    pub turn: Option<String>,
    /// The id and status of the newest turn that has ended.
    pub ended_turn: Option<(String, String)>,
    /// The commands and edits of the newest turn.
    pub items: BTreeMap<String, TurnItem>,
    /// The ids that clients gave to the prompts of the newest turn.
    pub prompt_ids: BTreeSet<String>,
    /// The commands that the model is still waiting for. Codex itself runs every command in the background.
    pub foreground_commands: BTreeSet<String>,
}

#[derive(Default)]
pub struct TurnItem {
    pub status: String,
    started_at: Option<i64>,
    changes: Value,
}

pub struct DaemonState {
    pub root: String,
    pub threads: BTreeMap<String, ThreadState>,
    /// Oldest first.
    pub dialogs: Vec<Dialog>,
    /// The daemon subscribes every client to every new subagent. Each of these must be adopted or unsubscribed from.
    pub unknown_threads: BTreeSet<String>,
    /// Whether the root thread has commands that have outlived their turn.
    pub has_terminals: bool,
    pub are_terminals_stale: bool,
    /// The name of each request of the running turns, with the daemon's id for it.
    request_names: BTreeMap<String, Value>,
}

impl ThreadState {
    fn begin_turn(&mut self, turn: &str) {
        if self.turn.as_deref() != Some(turn) {
            self.items.clear();
            self.prompt_ids.clear();
            self.foreground_commands.clear();
        }
        self.turn = Some(turn.to_owned());
        self.has_begun = true;
    }

    /// Applies a turn from a notification or a reply. A reply may be older than a notification that arrived before it.
    pub fn apply_turn(&mut self, turn: &Value) {
        let id = text(&turn["id"]);
        if turn["status"] != "inProgress" {
            self.turn.take_if(|running| running == id);
            self.ended_turn = Some((id.to_owned(), text(&turn["status"]).to_owned()));
        } else if self.ended_turn.as_ref().is_none_or(|(ended, _)| ended != id) {
            self.begin_turn(id);
        }
    }

    fn apply_item(&mut self, item: &Value, is_new: bool) {
        let id = text(&item["id"]);
        self.prompt_ids.extend(item["clientId"].as_str().map(str::to_owned));
        let is_command = item["type"] == "commandExecution";
        if is_command && item["status"] == "inProgress" {
            self.foreground_commands.insert(id.to_owned());
        } else if is_command {
            self.foreground_commands.remove(id);
        } else if is_new && item["type"] != "userMessage" {
            self.foreground_commands.clear();
        }
        if is_command || item["type"] == "fileChange" {
            let status = text(&item["status"]).to_owned();
            let known = TurnItem { status, started_at: item["startedAtMs"].as_i64(), changes: item["changes"].clone() };
            self.items.insert(id.to_owned(), known);
        }
    }
}

impl DaemonState {
    pub fn new(root: &str) -> Self {
        Self {
            root: root.to_owned(),
            threads: [(root.to_owned(), ThreadState::default())].into(),
            dialogs: Vec::new(),
            unknown_threads: BTreeSet::new(),
            has_terminals: false,
            are_terminals_stale: true,
            request_names: BTreeMap::new(),
        }
    }

    pub fn root_thread(&self) -> &ThreadState {
        &self.threads[&self.root]
    }

    pub fn thread_mut(&mut self, id: &str) -> &mut ThreadState {
        self.threads.entry(id.to_owned()).or_default()
    }

    /// Applies the reply to a subscription. The daemon sends the open requests after it.
    pub fn apply_subscription(&mut self, id: &str, reply: &Value) -> Result<(), Refusal> {
        let turns = reply["initialTurnsPage"]["data"].as_array().ok_or_else(|| unsupported("it lists no turns"))?;
        let thread = self.thread_mut(id);
        thread.is_subscribed = true;
        thread.is_active = reply["thread"]["status"]["type"] == "active";
        let Some(turn) = turns.first() else { return Ok(()) };
        // The daemon also reports a turn that has only just begun as interrupted. A real end has `completedAt`.
        let is_falsely_ended = turn["status"] == "interrupted" && turn["completedAt"].is_null();
        let is_known_to_run = thread.turn.as_deref() == Some(text(&turn["id"]));
        // A turn that an earlier daemon left unfinished is not running.
        let is_left_unfinished = !thread.is_active && turn["status"] == "inProgress";
        if is_left_unfinished || (is_falsely_ended && !is_known_to_run) {
            return Ok(());
        }
        if !is_falsely_ended {
            thread.apply_turn(turn);
        }
        for item in items(&turn["items"]) {
            thread.apply_item(item, true);
        }
        Ok(())
    }

    /// Applies a notification or a request. Fails if the root thread can no longer be followed.
    pub fn handle_message(&mut self, message: &DaemonMessage) -> Result<(), Refusal> {
        let method = message.method.as_deref().unwrap_or_default();
        let params = &message.params;
        let id = text(&params["threadId"]);
        let Some(thread) = self.threads.get_mut(id) else {
            if !id.is_empty() && (method == "turn/started" || message.id.is_some()) {
                self.unknown_threads.insert(id.to_owned());
            }
            return Ok(());
        };
        match method {
            "thread/status/changed" if params["status"]["type"] == "notLoaded" => return self.handle_unloaded(id),
            "thread/status/changed" => {
                thread.is_active = params["status"]["type"] == "active";
                thread.has_begun |= thread.is_active;
            }
            "turn/started" | "turn/completed" if !params["turn"]["id"].is_string() => {
                return Err(unsupported("a turn has no id"));
            }
            "turn/started" => thread.apply_turn(&params["turn"]),
            "turn/completed" => {
                thread.apply_turn(&params["turn"]);
                self.end_turn(id, text(&params["turn"]["id"]));
            }
            "item/started" | "item/completed" => {
                thread.apply_item(&params["item"], method == "item/started");
                self.track_background_work(&params["item"]);
            }
            "item/fileChange/patchUpdated" => {
                thread.items.entry(text(&params["itemId"]).to_owned()).or_default().changes = params["changes"].clone();
            }
            "item/commandExecution/terminalInteraction" => {
                thread.foreground_commands.insert(text(&params["itemId"]).to_owned());
            }
            "serverRequest/resolved" => self.dialogs.retain(|dialog| dialog.rpc_id != params["requestId"]),
            _ => self.open_dialog(method, message),
        }
        Ok(())
    }

    pub fn handle_unloaded(&mut self, id: &str) -> Result<(), Refusal> {
        if id == self.root {
            return Err(not_loaded());
        }
        self.threads.remove(id);
        self.dialogs.retain(|dialog| dialog.thread != id);
        Ok(())
    }

    fn end_turn(&mut self, id: &str, turn: &str) {
        self.dialogs.retain(|dialog| dialog.thread != id);
        self.request_names.retain(|name, _| !name.starts_with(turn));
        // Assume that the command still runs until the daemon has been asked, so that the row does not flash idle.
        if id == self.root && self.root_thread().items.values().any(|item| item.status == "inProgress") {
            self.has_terminals = true;
            self.are_terminals_stale = true;
        }
    }

    fn track_background_work(&mut self, item: &Value) {
        self.are_terminals_stale |= self.has_terminals && item["type"] == "commandExecution";
        if item["type"] == "collabAgentToolCall" && item["tool"] == "spawnAgent" {
            for child in items(&item["receiverThreadIds"]) {
                let spawned = ThreadState { is_active: true, has_begun: true, ..ThreadState::default() };
                self.threads.entry(text(child).to_owned()).or_insert(spawned);
            }
        }
    }

    fn open_dialog(&mut self, method: &str, message: &DaemonMessage) {
        let Some(rpc_id) = &message.id else { return };
        let params = &message.params;
        let thread = self.threads.get(text(&params["threadId"]));
        let item = thread.and_then(|thread| thread.items.get(text(&params["itemId"])));
        let changes = item.map_or(&Value::Null, |item| &item.changes);
        let Some(mut dialog) = Dialog::new(rpc_id.clone(), method, params, changes) else { return };

        let mut name = request_key(text(&params["turnId"]), &dialog.call.id);
        let asked_at = params["startedAtMs"].as_i64();
        let delay =
            asked_at.zip(item.and_then(|item| item.started_at)).map_or(0, |(asked, began)| asked.saturating_sub(began));
        let is_taken = self.request_names.get(&name).is_some_and(|other| other != rpc_id);
        if is_taken || delay > FIRST_REQUEST_WINDOW_MS || dialog.call.id.is_empty() || !params["approvalId"].is_null() {
            name = format!("{name}/{rpc_id}");
        }
        self.request_names.insert(name.clone(), rpc_id.clone());
        dialog.call.request_id = Some(name);
        dialog.call.subagent = dialog.thread != self.root;
        tracing::debug!(method, request = dialog.call.request_id, form = ?dialog.kind, "Codex asks");
        // The daemon repeats the open requests after each subscription.
        match self.dialogs.iter_mut().find(|known| known.rpc_id == *rpc_id) {
            Some(known) => *known = dialog,
            None => self.dialogs.push(dialog),
        }
    }

    /// Returns one request for each of `dialogs`, in the same order.
    pub fn requests(&self) -> Vec<Request> {
        let mut requests = turn::requests(&self.root, self.dialogs.iter().map(|dialog| &dialog.call));
        for (request, dialog) in requests.iter_mut().zip(&self.dialogs) {
            request.answerable = dialog.kind != DialogKind::TerminalOnly;
        }
        requests
    }

    pub fn activity(&self) -> Activity {
        let thread = self.root_thread();
        let requests = self.requests();
        let has_subagent = self.threads.iter().any(|(id, thread)| *id != self.root && thread.is_active);
        let background_work = has_subagent || self.has_terminals;
        let status = if !requests.is_empty() {
            Status::Blocked
        } else if thread.turn.is_some() || thread.is_active || background_work {
            Status::Working
        } else if thread.is_subscribed || !thread.has_begun {
            Status::Idle
        } else {
            Status::Unknown
        };
        let waiting_for = requests.first().map(turn::waiting_for);
        Activity { status, waiting_for, background_work, turn: thread.turn.as_deref().map(Into::into), requests }
    }
}

pub fn not_loaded() -> Refusal {
    Refusal::new(
        "no_daemon",
        "Codex's daemon does not run this thread: it has stopped, or Codex was started with --no-daemon or -c",
    )
}
