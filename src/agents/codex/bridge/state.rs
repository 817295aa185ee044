//! The state of one thread and its subagents, built from the daemon's messages. This module does no I/O.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{
    dialog::{Dialog, Form, items, text},
    wire::{Message, unsupported},
};
use crate::{
    agents::codex::reader::daemon::request_name,
    model::{Obstacle, Request, Status},
    observation::Activity,
    transcript::turn,
};

/// A request that comes later than this after its item began is a repeat, as after a sandboxed run has failed.
const FIRST_REQUEST_MS: i64 = 1000;

/// The root thread, or a subagent's thread.
#[derive(Default)]
pub struct Member {
    pub is_subscribed: bool,
    pub is_active: bool,
    /// Whether the thread has had a turn. Until then it has no rollout file, and cannot be subscribed to.
    pub has_begun: bool,
    pub turn: Option<String>,
    /// The id and status of the newest turn that has ended.
    pub ended: Option<(String, String)>,
    /// The commands and edits of the newest turn.
    pub items: BTreeMap<String, Item>,
    /// The ids that clients gave to the prompts of the newest turn.
    pub prompts: BTreeSet<String>,
    /// The commands that the model is still waiting for. Codex itself runs every command in the background.
    pub foreground: BTreeSet<String>,
}

#[derive(Default)]
pub struct Item {
    pub status: String,
    started_at: Option<i64>,
    changes: Value,
}

pub struct State {
    pub root: String,
    pub members: BTreeMap<String, Member>,
    /// Oldest first.
    pub dialogs: Vec<Dialog>,
    /// The daemon subscribes every client to every new subagent. Each of these must be adopted or unsubscribed from.
    pub strangers: BTreeSet<String>,
    /// Whether the root thread has commands that have outlived their turn.
    pub has_terminals: bool,
    pub are_terminals_stale: bool,
    /// The name of each request of the running turns, with the daemon's id for it.
    names: BTreeMap<String, Value>,
}

impl Member {
    fn begin(&mut self, turn: &str) {
        if self.turn.as_deref() != Some(turn) {
            self.items.clear();
            self.prompts.clear();
            self.foreground.clear();
        }
        self.turn = Some(turn.to_owned());
        self.has_begun = true;
    }

    /// Applies a turn from a notification or a reply. A reply may be older than a notification that arrived before it.
    pub fn take_turn(&mut self, turn: &Value) {
        let id = text(&turn["id"]);
        if turn["status"] != "inProgress" {
            self.turn.take_if(|running| running == id);
            self.ended = Some((id.to_owned(), text(&turn["status"]).to_owned()));
        } else if self.ended.as_ref().is_none_or(|(ended, _)| ended != id) {
            self.begin(id);
        }
    }

    fn take_item(&mut self, item: &Value, is_new: bool) {
        let id = text(&item["id"]);
        self.prompts.extend(item["clientId"].as_str().map(str::to_owned));
        let is_command = item["type"] == "commandExecution";
        if is_command && item["status"] == "inProgress" {
            self.foreground.insert(id.to_owned());
        } else if is_command {
            self.foreground.remove(id);
        } else if is_new && item["type"] != "userMessage" {
            self.foreground.clear();
        }
        if is_command || item["type"] == "fileChange" {
            let status = text(&item["status"]).to_owned();
            let known = Item { status, started_at: item["startedAtMs"].as_i64(), changes: item["changes"].clone() };
            self.items.insert(id.to_owned(), known);
        }
    }
}

impl State {
    pub fn new(root: &str) -> Self {
        Self {
            root: root.to_owned(),
            members: [(root.to_owned(), Member::default())].into(),
            dialogs: Vec::new(),
            strangers: BTreeSet::new(),
            has_terminals: false,
            are_terminals_stale: true,
            names: BTreeMap::new(),
        }
    }

    pub fn thread(&self) -> &Member {
        &self.members[&self.root]
    }

    pub fn member(&mut self, id: &str) -> &mut Member {
        self.members.entry(id.to_owned()).or_default()
    }

    /// Applies the reply to a subscription. The daemon sends the open requests after it.
    pub fn subscribed(&mut self, id: &str, reply: &Value) -> Result<(), Obstacle> {
        let turns = reply["initialTurnsPage"]["data"].as_array().ok_or_else(|| unsupported("it lists no turns"))?;
        let thread = self.member(id);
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
            thread.take_turn(turn);
        }
        for item in items(&turn["items"]) {
            thread.take_item(item, true);
        }
        Ok(())
    }

    /// Applies a notification or a request. Fails if the root thread can no longer be followed.
    pub fn hear(&mut self, message: &Message) -> Result<(), Obstacle> {
        let method = message.method.as_deref().unwrap_or_default();
        let params = &message.params;
        let id = text(&params["threadId"]);
        let Some(thread) = self.members.get_mut(id) else {
            if !id.is_empty() && (method == "turn/started" || message.id.is_some()) {
                self.strangers.insert(id.to_owned());
            }
            return Ok(());
        };
        match method {
            "thread/status/changed" if params["status"]["type"] == "notLoaded" => return self.unloaded(id),
            "thread/status/changed" => {
                thread.is_active = params["status"]["type"] == "active";
                thread.has_begun |= thread.is_active;
            }
            "turn/started" | "turn/completed" if !params["turn"]["id"].is_string() => {
                return Err(unsupported("a turn has no id"));
            }
            "turn/started" => thread.take_turn(&params["turn"]),
            "turn/completed" => {
                thread.take_turn(&params["turn"]);
                self.end_turn(id, text(&params["turn"]["id"]));
            }
            "item/started" | "item/completed" => {
                thread.take_item(&params["item"], method == "item/started");
                self.note_item(&params["item"]);
            }
            "item/fileChange/patchUpdated" => {
                thread.items.entry(text(&params["itemId"]).to_owned()).or_default().changes = params["changes"].clone();
            }
            "item/commandExecution/terminalInteraction" => {
                thread.foreground.insert(text(&params["itemId"]).to_owned());
            }
            "serverRequest/resolved" => self.dialogs.retain(|dialog| dialog.rpc_id != params["requestId"]),
            _ => self.open_dialog(method, message),
        }
        Ok(())
    }

    pub fn unloaded(&mut self, id: &str) -> Result<(), Obstacle> {
        if id == self.root {
            return Err(not_loaded());
        }
        self.members.remove(id);
        self.dialogs.retain(|dialog| dialog.thread != id);
        Ok(())
    }

    fn end_turn(&mut self, id: &str, turn: &str) {
        self.dialogs.retain(|dialog| dialog.thread != id);
        self.names.retain(|name, _| !name.starts_with(turn));
        // Assume that the command still runs until the daemon has been asked, so that the row does not flash idle.
        if id == self.root && self.thread().items.values().any(|item| item.status == "inProgress") {
            self.has_terminals = true;
            self.are_terminals_stale = true;
        }
    }

    fn note_item(&mut self, item: &Value) {
        self.are_terminals_stale |= self.has_terminals && item["type"] == "commandExecution";
        if item["type"] == "collabAgentToolCall" && item["tool"] == "spawnAgent" {
            for child in items(&item["receiverThreadIds"]) {
                let spawned = Member { is_active: true, has_begun: true, ..Member::default() };
                self.members.entry(text(child).to_owned()).or_insert(spawned);
            }
        }
    }

    fn open_dialog(&mut self, method: &str, message: &Message) {
        let Some(rpc_id) = &message.id else { return };
        let params = &message.params;
        let thread = self.members.get(text(&params["threadId"]));
        let item = thread.and_then(|thread| thread.items.get(text(&params["itemId"])));
        let changes = item.map_or(&Value::Null, |item| &item.changes);
        let Some(mut dialog) = Dialog::new(rpc_id.clone(), method, params, changes) else { return };

        let mut name = request_name(text(&params["turnId"]), &dialog.call.id);
        let asked_at = params["startedAtMs"].as_i64();
        let delay =
            asked_at.zip(item.and_then(|item| item.started_at)).map_or(0, |(asked, began)| asked.saturating_sub(began));
        let is_taken = self.names.get(&name).is_some_and(|other| other != rpc_id);
        if is_taken || delay > FIRST_REQUEST_MS || dialog.call.id.is_empty() || !params["approvalId"].is_null() {
            name = format!("{name}/{rpc_id}");
        }
        self.names.insert(name.clone(), rpc_id.clone());
        dialog.call.request = Some(name);
        dialog.call.subagent = dialog.thread != self.root;
        tracing::debug!(method, request = dialog.call.request, form = ?dialog.form, "Codex asks");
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
            request.answerable = dialog.form != Form::Other;
        }
        requests
    }

    pub fn activity(&self) -> Activity {
        let thread = self.thread();
        let requests = self.requests();
        let has_subagent = self.members.iter().any(|(id, thread)| *id != self.root && thread.is_active);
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

pub fn not_loaded() -> Obstacle {
    Obstacle::new(
        "no_daemon",
        "Codex's daemon does not run this thread: it has stopped, or Codex was started with --no-daemon or -c",
    )
}
