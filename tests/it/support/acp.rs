//! A client of `acp` that records every message that it receives.

use super::{Process, Value, json};

pub struct AcpClient {
    pub process: Process,
    pub session: String,
    /// Every notification and request so far.
    pub received: Vec<Value>,
    replies: Vec<Value>,
    last_id: u64,
}

impl AcpClient {
    pub fn new(process: Process, initialize: Value) -> Self {
        let mut client =
            Self { process, session: String::new(), received: Vec::new(), replies: Vec::new(), last_id: 0 };
        assert_eq!(client.call("initialize", initialize)["result"]["protocolVersion"], 1);
        client
    }

    pub fn plain(process: Process) -> Self {
        Self::new(process, json!({ "protocolVersion": 1, "clientInfo": { "name": "editor", "version": "1" } }))
    }

    /// A client that introduces itself as t3code 0.0.33's Cursor driver does.
    pub fn old_t3code(process: Process) -> Self {
        let initialize = json!({ "protocolVersion": 1, "clientInfo": { "name": "t3-code", "version": "0.0.0" } });
        let mut client = Self::new(process, initialize);
        client.call("authenticate", json!({ "methodId": "cursor_login" }));
        client
    }

    pub fn send_request(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        self.process.write_line(json!({ "jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params }));
        self.last_id
    }

    #[track_caller]
    fn read_message(&mut self) {
        let message = self.process.json();
        if message["method"].is_null() { self.replies.push(message) } else { self.received.push(message) }
    }

    #[track_caller]
    pub fn reply(&mut self, id: u64) -> Value {
        loop {
            if let Some(reply) = self.replies.iter().find(|reply| reply["id"] == id) {
                return reply.clone();
            }
            self.read_message();
        }
    }

    #[track_caller]
    pub fn call(&mut self, method: &str, params: Value) -> Value {
        let id = self.send_request(method, params);
        self.reply(id)
    }

    pub fn create(&mut self, cwd: &std::path::Path) {
        let reply = self.call("session/new", json!({ "cwd": cwd, "mcpServers": [] }));
        self.session = reply["result"]["sessionId"].as_str().unwrap().to_owned();
    }

    pub fn load(&mut self, session: &str) -> Value {
        self.session = session.to_owned();
        self.call("session/load", json!({ "sessionId": session, "cwd": "/", "mcpServers": [] }))
    }

    pub fn start_prompt(&mut self, text: &str) -> u64 {
        self.send_request(
            "session/prompt",
            json!({ "sessionId": self.session, "prompt": [{ "type": "text", "text": text }] }),
        )
    }

    /// Runs a whole turn, and returns the agent's text in it.
    #[track_caller]
    pub fn prompt(&mut self, text: &str) -> String {
        let before = self.agent_text().len();
        let id = self.start_prompt(text);
        assert_eq!(self.reply(id)["result"]["stopReason"], "end_turn");
        self.agent_text().split_off(before)
    }

    pub fn updates(&self, kind: &str) -> Vec<&Value> {
        let updates = self.received.iter().map(|message| &message["params"]["update"]);
        updates.filter(|update| update["sessionUpdate"] == kind).collect()
    }

    pub fn agent_text(&self) -> String {
        self.updates("agent_message_chunk").iter().filter_map(|chunk| chunk["content"]["text"].as_str()).collect()
    }

    #[track_caller]
    pub fn wait_for_text(&mut self, text: &str) {
        while !self.agent_text().contains(text) {
            self.read_message();
        }
    }

    /// The newest finished message, which is all that t3code 0.0.33 shows of a turn that is over. There a tool
    /// call's update ends a message.
    pub fn last_message(&self) -> String {
        let mut finished = String::new();
        let mut open = String::new();
        for update in self.received.iter().map(|message| &message["params"]["update"]) {
            match update["sessionUpdate"].as_str() {
                Some("agent_message_chunk") => open += update["content"]["text"].as_str().unwrap(),
                Some("tool_call" | "tool_call_update") if !open.is_empty() => finished = std::mem::take(&mut open),
                _ => {}
            }
        }
        finished
    }

    #[track_caller]
    pub fn wait_for_last_message(&mut self, part: &str) -> String {
        while !self.last_message().contains(part) {
            self.read_message();
        }
        self.last_message()
    }

    #[track_caller]
    pub fn wait_for_updates(&mut self, kind: &str, count: usize) {
        while self.updates(kind).len() < count {
            self.read_message();
        }
    }

    pub fn cancel(&mut self) {
        let params = json!({ "sessionId": self.session });
        self.process.write_line(json!({ "jsonrpc": "2.0", "method": "session/cancel", "params": params }));
    }

    pub fn permission_requests(&self) -> Vec<Value> {
        self.received.iter().filter(|message| message["method"] == "session/request_permission").cloned().collect()
    }

    /// Waits for the permission request with this index.
    #[track_caller]
    pub fn permission_request(&mut self, index: usize) -> Value {
        while self.permission_requests().len() <= index {
            self.read_message();
        }
        self.permission_requests().remove(index)
    }

    pub fn choose_option(&mut self, card: &Value, option: &str) {
        let result = json!({ "outcome": { "outcome": "selected", "optionId": option } });
        self.process.write_line(json!({ "jsonrpc": "2.0", "id": card["id"], "result": result }));
    }
}
