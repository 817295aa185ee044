//! Raising a request through a bridge, answering it, and reading what the agent made of the answer.

use super::{
    control::{apply, start_bridged},
    harness::*,
};

pub struct Asker<'fixture> {
    fixture: &'fixture AgentFixture,
    pub agent: Agent<'fixture>,
    pub id: String,
}

impl<'fixture> Asker<'fixture> {
    pub fn start(fixture: &'fixture AgentFixture, kind: AgentKind) -> Self {
        let (agent, id) = start_bridged(fixture, kind);
        Self { fixture, agent, id }
    }

    /// Has the model call a tool, once the last turn has ended.
    #[track_caller]
    pub fn call(&self, tool: &str, arguments: impl std::fmt::Display) {
        self.fixture.row(&self.id, json!({ "status": "idle", "requests": [] }));
        apply(self.fixture, &["send", &self.id, &format!("tool: {tool} {arguments}")]);
    }

    /// Waits for an answerable request that includes `expected`, and returns its id.
    #[track_caller]
    pub fn request(&self, mut expected: Value) -> String {
        expected["answerable"] = true.into();
        self.agent.request(expected)["id"].as_str().unwrap().to_owned()
    }

    /// `words` is `approve`, `deny` or `answer`, with its arguments.
    #[track_caller]
    pub fn respond(&self, request: &str, words: &[&str]) {
        apply(self.fixture, &self.command(request, words));
    }

    #[track_caller]
    pub fn assert_wrong_answers(&self, request: &str, words: &[&str]) {
        self.fixture.fails(&self.command(request, words), 1, "invalid_request", "wrong_answers");
    }

    fn command<'a>(&'a self, request: &'a str, words: &[&'a str]) -> Vec<&'a str> {
        [&[words[0], &self.id, "--request", request], &words[1..]].concat()
    }

    /// Waits for the turn's end, and returns the text of its last tool result.
    #[track_caller]
    pub fn result(&self) -> String {
        self.fixture.row(&self.id, json!({ "status": "idle", "requests": [] }));
        let newest_result = |logs: &Value| {
            let entries = logs["entries"].as_array().unwrap().iter().rev();
            let mut of_this_turn = entries.take_while(|entry| entry["role"] != "user");
            Some(of_this_turn.find(|entry| entry["kind"] == "tool_result")?["text"].as_str()?.to_owned())
        };
        newest_result(&until(|| self.fixture.ok(&["logs", &self.id]), |logs| newest_result(logs).is_some())).unwrap()
    }

    /// What the MCP server says that it was given.
    #[track_caller]
    pub fn received(&self) -> Value {
        let result = self.result();
        serde_json::from_str(result.strip_prefix("received ").expect(&result)).expect(&result)
    }
}

/// An MCP server's form with a field of each type. It is text, so that its fields keep their order.
pub const FORM: &str = concat!(
    r#"{"message":"Before I deploy","requestedSchema":{"type":"object","required":["port"],"properties":{"#,
    r#""target":{"type":"string","title":"Target","description":"Where it goes","#,
    r#""oneOf":[{"const":"p","title":"Live"},{"const":"s","title":"Staging"}]},"#,
    r#""wipe":{"type":"boolean","title":"Wipe","description":"Cannot be undone"},"#,
    r#""port":{"type":"integer","title":"Port","minimum":1024,"maximum":2000,"default":1080},"#,
    r#""steps":{"type":"array","title":"Steps","items":{"type":"string","enum":["Lint, format","Test","Docs"]}},"#,
    r#""note":{"type":"string","title":"Note"}}}}"#,
);

/// The questions that [`FORM`] becomes.
pub fn form_questions() -> Value {
    json!([
        { "text": "Target", "description": "Where it goes", "options": ["Live", "Staging"], "required": false },
        { "text": "Wipe", "description": "Cannot be undone", "options": ["Yes", "No"] },
        { "text": "Port", "required": true, "default": "1080", "limits": { "minimum": 1024.0, "maximum": 2000.0 } },
        { "text": "Steps", "multiple": true },
        { "text": "Note", "required": false },
    ])
}

impl Asker<'_> {
    /// Answers the open [`FORM`], wrongly and then rightly, and checks what the server gets.
    #[track_caller]
    pub fn fill_in_form(&self, request: &str) {
        self.assert_wrong_answers(request, &["answer", "Live", "No", "99"]);
        self.assert_wrong_answers(request, &["answer", "Elsewhere", "No", "1100"]);
        self.respond(request, &["answer", "2", "No", "1100", "Lint, format,Docs", ""]);
        let content = json!({ "target": "s", "wipe": false, "port": 1100, "steps": ["Lint, format", "Docs"] });
        assert_eq!(self.received(), json!({ "action": "accept", "content": content }));
    }
}
