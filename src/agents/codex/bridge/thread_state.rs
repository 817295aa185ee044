//! The turn and the items of one thread, built from the daemon's messages.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{
    elicitation,
    fields::{items, text},
};
use crate::{
    agents::codex::reader::async_questions,
    model::{Time, WorkKind},
    transcript::{record::JsonRecord, turn::OpenCall},
};

/// An item's other fields, such as its output, may be large.
const ITEM_FIELDS: &[&str] =
    &["id", "type", "status", "startedAtMs", "changes", "server", "tool", "arguments", "error"];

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
    /// The commands, edits and calls of MCP tools of the newest turn, each with only [`ITEM_FIELDS`].
    pub items: BTreeMap<String, Value>,
    /// The questions of the running turn that do not block it, oldest first.
    pub async_questions: Vec<AsyncQuestion>,
    /// The ids that clients gave to the prompts of the newest turn.
    pub prompt_ids: BTreeSet<String>,
    /// The commands that the model is still waiting for. Codex itself runs every command in the background.
    pub foreground_commands: BTreeSet<String>,
    pub work_kind: Option<WorkKind>,
    /// How many compactions have been seen to begin.
    pub compactions: usize,
}

pub struct AsyncQuestion {
    pub call: OpenCall,
    /// It was answered or skipped. The terminal may show it until the turn has read the answer, or has ended.
    pub is_hidden: bool,
}

impl ThreadState {
    fn begin_turn(&mut self, turn: &str) {
        if self.turn.as_deref() != Some(turn) {
            self.items.clear();
            self.async_questions.clear();
            self.prompt_ids.clear();
            self.foreground_commands.clear();
            self.work_kind = None;
        }
        self.turn = Some(turn.to_owned());
        self.has_begun = true;
    }

    /// Applies a turn from a notification or a reply. A reply may be older than a notification that arrived before it.
    pub fn apply_turn(&mut self, turn: &Value) {
        let id = text(&turn["id"]);
        if turn["status"] != "inProgress" {
            if self.turn.take_if(|running| running == id).is_some() {
                self.async_questions.clear();
            }
            self.ended_turn = Some((id.to_owned(), text(&turn["status"]).to_owned()));
        } else if self.ended_turn.as_ref().is_none_or(|(ended, _)| ended != id) {
            self.begin_turn(id);
        }
    }

    pub fn apply_item(&mut self, item: &Value, is_new: bool) {
        let id = text(&item["id"]);
        self.prompt_ids.extend(item["clientId"].as_str().map(str::to_owned));
        self.work_kind = (is_new && item["type"] == "contextCompaction").then_some(WorkKind::Compacting);
        self.compactions += usize::from(self.work_kind == Some(WorkKind::Compacting));
        let is_command = item["type"] == "commandExecution";
        if is_command && item["status"] == "inProgress" {
            self.foreground_commands.insert(id.to_owned());
        } else if is_command {
            self.foreground_commands.remove(id);
        } else if is_new && item["type"] != "userMessage" {
            self.foreground_commands.clear();
        }
        match text(&item["type"]) {
            "commandExecution" | "fileChange" | "mcpToolCall" => {
                let kept = ITEM_FIELDS.iter().map(|field| (*field, item[*field].clone()));
                self.items.insert(id.to_owned(), kept.collect());
            }
            "agentMessage" if item["questions"].is_array() => self.open_async_questions(item),
            "userMessage" => {
                let texts = items(&item["content"]).iter().map(|part| text(&part["text"]));
                for reply in texts.flat_map(async_questions::replies_in) {
                    self.async_questions.retain(|open| open.call.id != reply.question_item_id);
                }
            }
            _ => {}
        }
    }

    fn open_async_questions(&mut self, message: &Value) {
        let Some(turn) = &self.turn else { return };
        let at = message["startedAtMs"].as_i64().and_then(Time::from_millis);
        let json = message.to_string();
        for call in async_questions::open_calls(turn, &JsonRecord::parse(&json).unwrap_or_default(), at) {
            if self.async_questions.iter().all(|known| known.call.id != call.id) {
                self.async_questions.push(AsyncQuestion { call, is_hidden: false });
            }
        }
    }

    /// The item that a request is about. Of two equal calls of an MCP tool, we cannot tell which is meant.
    pub fn item_of(&self, method: &str, params: &Value) -> Option<&Value> {
        if method != elicitation::METHOD {
            return self.items.get(text(&params["itemId"]));
        }
        let mut calls = self.items.values().filter(|item| elicitation::asks_to_approve(params, item));
        calls.next().filter(|_| calls.next().is_none())
    }
}
