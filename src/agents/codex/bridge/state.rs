//! The state of one thread and its subagents, built from the daemon's messages. This module does no I/O.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{
    approvals,
    dialog::Dialog,
    dialog_kind::DialogKind,
    fields::{items, text},
    settings::ThreadSettings,
    thread_state::ThreadState,
    usage::ThreadUsage,
    wire::{DaemonMessage, unsupported},
};
use crate::{
    agents::codex::reader::daemon::request_key,
    model::{Refusal, Request, RequestId, Status, WorkKind, text::digest},
    observation::Activity,
    transcript::turn::{self, OpenCall},
};

/// A request that comes later than this after its item began is a repeat, as after a sandboxed run has failed.
const FIRST_REQUEST_WINDOW_MS: i64 = 1000;
/// The id of our call for the list of models. Nothing waits for its reply, since the daemon may fetch the list first.
pub const MODEL_LIST_ID: &str = "models";

pub struct DaemonState {
    pub root: String,
    pub threads: BTreeMap<String, ThreadState>,
    /// Only the root thread's settings are kept, because the row shows no subagent's.
    pub settings: ThreadSettings,
    /// A subagent has a context of its own, which the row does not show.
    pub usage: ThreadUsage,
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

impl DaemonState {
    pub fn new(root: &str) -> Self {
        Self {
            root: root.to_owned(),
            threads: [(root.to_owned(), ThreadState::default())].into(),
            settings: ThreadSettings::default(),
            usage: ThreadUsage::default(),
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
        if id == self.root {
            self.settings.apply_subscription(reply);
        }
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
        if id == self.root && turn["status"] == "inProgress" {
            self.usage.apply_item(items(&turn["items"]).last().unwrap_or(&Value::Null), true);
        }
        Ok(())
    }

    /// Applies a notification or a request. Fails if the root thread can no longer be followed.
    pub fn handle_message(&mut self, message: &DaemonMessage) -> Result<(), Refusal> {
        let method = message.method.as_deref().unwrap_or_default();
        let params = &message.params;
        let id = text(&params["threadId"]);
        if method.is_empty() && message.id.as_ref().is_some_and(|id| id == MODEL_LIST_ID) {
            self.settings.apply_catalogue(&message.result);
        }
        self.track_usage(method, params);
        if method == "serverRequest/resolved" {
            self.dialogs.retain(|dialog| dialog.rpc_id != params["requestId"]);
        }
        let Some(thread) = self.threads.get_mut(id) else {
            if id.is_empty() {
                self.open_threadless_dialog(method, message);
            } else if method == "turn/started" || message.id.is_some() {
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
            "thread/settings/updated" if id == self.root => self.settings.apply_update(&params["threadSettings"]),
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
            "error" => thread.work_kind = (params["willRetry"] == true).then(|| retry_kind(&params["error"])),
            "item/fileChange/patchUpdated" => {
                thread.items.entry(text(&params["itemId"]).to_owned()).or_default()["changes"] =
                    params["changes"].clone();
            }
            "item/commandExecution/terminalInteraction" => {
                thread.foreground_commands.insert(text(&params["itemId"]).to_owned());
            }
            _ => self.open_dialog(id, method, message),
        }
        Ok(())
    }

    fn track_usage(&mut self, method: &str, params: &Value) {
        match method {
            "account/rateLimits/updated" => self.usage.apply_limits(&params["rateLimits"]),
            _ if params["threadId"] != *self.root => {}
            "thread/tokenUsage/updated" => self.usage.apply_tokens(&params["tokenUsage"]),
            "item/started" | "item/completed" => self.usage.apply_item(&params["item"], method == "item/started"),
            _ => {}
        }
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
        let is_running = |item: &Value| item["type"] == "commandExecution" && item["status"] == "inProgress";
        if id == self.root && self.root_thread().items.values().any(is_running) {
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

    /// A request that names no thread may be another conversation's, so it is shown but blocks nothing.
    fn open_threadless_dialog(&mut self, method: &str, message: &DaemonMessage) {
        if method.is_empty() || message.id.is_none() {
            return;
        }
        self.open_dialog(&self.root.clone(), method, message);
        if let Some(dialog) = self.dialogs.iter_mut().find(|dialog| Some(&dialog.rpc_id) == message.id.as_ref()) {
            dialog.kind = DialogKind::TerminalOnly;
            dialog.call.details.lets_agent_work_on = true;
        }
    }

    fn open_dialog(&mut self, thread: &str, method: &str, message: &DaemonMessage) {
        // A message without a method is a late reply to a call of ours.
        let Some(rpc_id) = message.id.as_ref().filter(|_| !method.is_empty()) else { return };
        let params = &message.params;
        let item = self.threads.get(thread).and_then(|thread| thread.item_of(method, params)).unwrap_or(&Value::Null);
        let Some(mut dialog) = Dialog::new(rpc_id.clone(), thread, method, params, item) else { return };

        let mut name = request_key(text(&params["turnId"]), &dialog.call.id);
        // The name follows the lines that would be lost, so that an approval of other lines is refused.
        if approvals::may_replace_file(items(&item["changes"])) {
            name = format!("{name}/{}", digest(dialog.call.details.diff.as_deref().unwrap_or_default().as_bytes()));
        }
        let asked_at = params["startedAtMs"].as_i64();
        let delay = asked_at.zip(item["startedAtMs"].as_i64()).map_or(0, |(asked, began)| asked.saturating_sub(began));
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

    /// Whether the terminal may show a question that does not block the turn.
    pub fn has_async_question(&self) -> bool {
        !self.root_thread().async_questions.is_empty()
    }

    fn open_async_questions(&self) -> impl Iterator<Item = &OpenCall> {
        self.root_thread().async_questions.iter().filter(|question| !question.is_hidden).map(|question| &question.call)
    }

    pub fn async_question(&self, id: &RequestId) -> Option<&OpenCall> {
        self.open_async_questions().find(|call| is_request(&self.root, call, id))
    }

    pub fn hide_async_question(&mut self, id: &RequestId) {
        let root = self.root.clone();
        for question in &mut self.thread_mut(&root).async_questions {
            question.is_hidden |= is_request(&root, &question.call, id);
        }
    }

    pub fn is_blocked(&self) -> bool {
        self.dialogs.iter().any(|dialog| !dialog.call.details.lets_agent_work_on)
    }

    /// Returns one request for each of `dialogs`, in the same order, and then the questions that do not block.
    pub fn requests(&self) -> Vec<Request> {
        let calls = self.dialogs.iter().map(|dialog| &dialog.call).chain(self.open_async_questions());
        let mut requests = turn::requests(&self.root, calls);
        for request in requests.iter_mut().skip(self.dialogs.len()) {
            request.answerable = true;
            // The id names a question, and no call in the transcript.
            request.tool_call_id = None;
        }
        for (request, dialog) in requests.iter_mut().zip(&self.dialogs) {
            request.answerable = dialog.kind != DialogKind::TerminalOnly;
            request.can_remember = request.can_be_accepted() && dialog.can_remember();
        }
        requests
    }

    pub fn activity(&self) -> Activity {
        let thread = self.root_thread();
        let requests = self.requests();
        let has_subagent = self.threads.iter().any(|(id, thread)| *id != self.root && thread.is_active);
        let background_work = has_subagent || self.has_terminals;
        let status = if self.is_blocked() {
            Status::Blocked
        } else if thread.turn.is_some() || thread.is_active {
            Status::Working
        } else if thread.is_subscribed || !thread.has_begun {
            Status::Idle
        } else {
            Status::Unknown
        };
        let waiting_for = requests.iter().find(|request| request.blocking).map(turn::waiting_for);
        let turn = thread.turn.as_deref().map(Into::into);
        Activity { status, waiting_for, work_kind: thread.work_kind, background_work, turn, requests }
    }
}

fn is_request(root: &str, call: &OpenCall, id: &RequestId) -> bool {
    call.request_id.as_ref().is_some_and(|name| RequestId::of(root, name) == *id)
}

/// The cause of an error is a word, or an object whose one member has the HTTP status.
fn retry_kind(error: &Value) -> WorkKind {
    let cause = &error["codexErrorInfo"];
    let has_status = cause.as_object().is_some_and(|cause| cause.values().any(|it| it["httpStatusCode"] == 429));
    if has_status || cause == "rateLimitExceeded" { WorkKind::RateLimited } else { WorkKind::Retrying }
}

pub fn is_loaded(thread: &Value) -> bool {
    matches!(text(&thread["status"]["type"]), "idle" | "active" | "systemError")
}

pub fn not_loaded() -> Refusal {
    Refusal::new("no_daemon", "Codex's daemon does not run this thread: it has stopped, or this Codex runs without it")
}
