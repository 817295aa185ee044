//! Parses the agents' own logs for what really happened. None of the product's readers is used.

use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::act::tags_in;
use crate::{real_agents::harness::AgentFixture, support::*};

/// A file in the project, to which each approved command appends its prompt's tag.
pub const RAN_FILE: &str = "ran";

type LineParser = fn(&mut ConversationLog, &Value);

/// Where each agent keeps its logs.
const LOGS: [(&str, LineParser); 3] = [
    (".copilot/session-state", ConversationLog::parse_copilot),
    (".claude/projects", ConversationLog::parse_claude),
    (".codex/sessions", ConversationLog::parse_codex),
];

#[derive(Debug)]
pub struct AgentLogs {
    pub conversations: Vec<ConversationLog>,
    /// A tag for each run of a command.
    pub ran: Vec<String>,
}

#[derive(Debug, Default)]
pub struct ConversationLog {
    pub path: PathBuf,
    /// The tags of the prompts.
    pub prompts: Vec<String>,
    pub calls: Vec<Call>,
    pub turns: Vec<Turn>,
    /// When the agent had an error after which it fails every prompt.
    pub broke_at: Option<Timestamp>,
}

#[derive(Debug)]
pub struct Call {
    id: Value,
    /// The tag of the prompt that caused the call.
    pub tag: String,
    pub result: String,
    pub turn: usize,
}

#[derive(Debug, Default)]
pub struct Turn {
    /// The ids of the log lines by which an interrupt may name this turn.
    pub ids: Vec<Value>,
    pub is_interrupted: bool,
}

impl AgentLogs {
    pub fn read(fixture: &AgentFixture) -> Self {
        let mut conversations = Vec::new();
        for (folder, take) in LOGS {
            let files = files_in(&fixture.home.join(folder));
            for (path, (bytes, _)) in files.into_iter().filter(|(path, _)| is_log(path)) {
                let mut record = ConversationLog { path, ..ConversationLog::default() };
                // An agent that was killed may have left half a line.
                for line in String::from_utf8_lossy(&bytes).lines().filter_map(|line| line.parse().ok()) {
                    take(&mut record, &line);
                }
                conversations.push(record);
            }
        }
        let ran = std::fs::read_to_string(fixture.project().join(RAN_FILE)).unwrap_or_default();
        Self { conversations, ran: tags_in(&ran) }
    }

    pub fn of(&self, session: &str) -> Option<&ConversationLog> {
        self.conversations.iter().find(|record| record.is_of(session))
    }

    /// The conversations that have this prompt, once for each copy of it.
    pub fn with_prompt(&self, tag: &str) -> Vec<&ConversationLog> {
        let mut found = Vec::new();
        for record in &self.conversations {
            found.extend(record.prompts.iter().filter(|prompt| *prompt == tag).map(|_| record));
        }
        found
    }
}

fn is_log(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "jsonl")
}

impl ConversationLog {
    pub fn is_of(&self, session: &str) -> bool {
        self.path.to_string_lossy().contains(session)
    }

    fn parse_copilot(&mut self, line: &Value) {
        let data = &line["data"];
        match line["type"].as_str().unwrap_or_default() {
            "user.message" => {
                self.add_turn_id(&line["id"], data["delivery"] != "steering");
                self.prompt(&data["content"]);
            }
            "assistant.turn_start" => self.add_turn_id(&line["id"], false),
            "tool.execution_start" => self.call(&data["toolCallId"], &data["arguments"]),
            "tool.execution_complete" => self.result(&data["toolCallId"], &json!([data["result"], data["error"]])),
            "abort" => self.interruption(),
            "session.error" if data["message"].as_str().unwrap().starts_with("session event delivery failed") => {
                self.broke_at.get_or_insert(line["timestamp"].as_str().unwrap().parse().unwrap());
            }
            _ => {}
        }
    }

    fn parse_claude(&mut self, line: &Value) {
        let content = &line["message"]["content"];
        let blocks = |kind: &'static str| content.as_array().into_iter().flatten().filter(move |it| it["type"] == kind);
        match line["type"].as_str().unwrap_or_default() {
            "user" if blocks("tool_result").next().is_some() => {
                for block in blocks("tool_result") {
                    self.result(&block["tool_use_id"], &block["content"]);
                }
            }
            "user" if !tags_in(&content.to_string()).is_empty() => {
                self.add_turn_id(&line["uuid"], true);
                self.prompt(content);
            }
            "attachment" if line["attachment"]["type"] == "queued_command" => {
                self.prompt(&line["attachment"]["prompt"])
            }
            "assistant" => {
                for block in blocks("tool_use") {
                    self.call(&block["id"], &block["input"]);
                }
            }
            // Claude Code itself writes nothing when a mod aborts a turn.
            "system" if line["pluginRow"]["name"] == "herdr-spyglass.interrupted" => {
                let named = &line["pluginRow"]["data"]["turn"];
                match self.turns.iter_mut().find(|turn| turn.ids.contains(named)) {
                    Some(turn) => turn.is_interrupted = true,
                    None => self.turns.push(Turn { ids: vec![named.clone()], is_interrupted: true }),
                }
            }
            _ => {}
        }
    }

    fn parse_codex(&mut self, line: &Value) {
        let payload = &line["payload"];
        match payload["type"].as_str().unwrap_or_default() {
            "task_started" => self.add_turn_id(&payload["turn_id"], true),
            "message" if payload["role"] == "user" => self.prompt(&payload["content"]),
            "function_call" => self.call(&payload["call_id"], &payload["arguments"]),
            "function_call_output" => self.result(&payload["call_id"], &payload["output"]),
            "turn_aborted" => self.interruption(),
            _ => {}
        }
    }

    fn add_turn_id(&mut self, id: &Value, is_new: bool) {
        match self.turns.last_mut() {
            Some(turn) if !is_new && !turn.is_interrupted => turn.ids.push(id.clone()),
            _ => self.turns.push(Turn { ids: vec![id.clone()], is_interrupted: false }),
        }
    }

    fn prompt(&mut self, content: &Value) {
        self.prompts.extend(tags_in(&content.to_string()));
    }

    fn call(&mut self, id: &Value, arguments: &Value) {
        if let Some(tag) = tags_in(&arguments.to_string()).pop() {
            let turn = self.turns.len().saturating_sub(1);
            self.calls.push(Call { id: id.clone(), tag, result: String::new(), turn });
        }
    }

    fn result(&mut self, id: &Value, result: &Value) {
        if let Some(call) = self.calls.iter_mut().find(|call| call.id == *id) {
            call.result = result.to_string();
        }
    }

    fn interruption(&mut self) {
        if let Some(turn) = self.turns.last_mut() {
            turn.is_interrupted = true;
        }
    }
}
