//! What the scripted model answers. The newest prompt picks the reply, as `docs/testing.md` lists.

use std::{
    sync::{
        LazyLock,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use regex::Regex;
use serde_json::{Value, json};

static VERB: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?-u:\b)(run|explain|ask|tool|slow|fail|say|stream|recall): *(.*)").unwrap());
/// What agents add to a prompt by themselves.
static INJECTED: LazyLock<Regex> = LazyLock::new(|| {
    let tags = ["system[-_]reminder", "current_datetime", "reminder", "environment_context"];
    Regex::new(&tags.map(|tag| format!("(?s:<{tag}>.*?</{tag}>)")).join("|")).unwrap()
});

pub enum ModelReply {
    Text(String),
    /// An answer that is sent word by word.
    Words(Vec<String>),
    Call {
        tool: String,
        arguments: Value,
        /// Text before the call, which only Claude Code is sent.
        explanation: Option<String>,
    },
    Failure(u16),
}

impl ModelReply {
    /// The text, in the pieces in which it is sent.
    pub fn pieces(&self) -> &[String] {
        match self {
            Self::Text(text) => std::slice::from_ref(text),
            Self::Words(words) => words,
            Self::Call { .. } | Self::Failure(_) => &[],
        }
    }

    fn call(tool: &str, arguments: Value) -> Self {
        Self::Call { tool: tool.to_owned(), arguments, explanation: None }
    }

    fn explained(mut self, text: String) -> Self {
        if let Self::Call { explanation, .. } = &mut self {
            *explanation = Some(text);
        }
        self
    }
}

pub async fn reply_to(request: &Value, slow_replies: &AtomicUsize) -> ModelReply {
    let history = request.get("messages").unwrap_or(&request["input"]);
    let Some(prompt) = newest_prompt(items(history)) else {
        // Codex's question that does not block lasts only as long as its turn. A prompt ends this sleep.
        if items(history).last().is_some_and(|item| item["output"] == r#"{"accepted":true}"#) {
            return ModelReply::call("clock.sleep", json!({ "duration_ms": 600_000 }));
        }
        return ModelReply::Text("Done.".to_owned());
    };
    let tools = items(&request["tools"]);
    // An agent asks for a title without offering tools. Codex offers them in the history to its catalogue's models.
    if tools.is_empty() && items(history).iter().all(|item| items(&item["tools"]).is_empty()) {
        return ModelReply::Text("A scripted chat".to_owned());
    }
    let Some(found) = VERB.captures(&prompt) else {
        return ModelReply::Text(format!("You said: {prompt}"));
    };
    let rest = &found[2];
    let (first_word, others) = rest.split_once(' ').unwrap_or((rest, "{}"));
    match &found[1] {
        "run" => shell_call(tools, rest),
        "explain" => shell_call(tools, rest).explained(format!("I will run {first_word}.")),
        "ask" => question_call(tools, rest),
        "tool" => ModelReply::call(first_word, serde_json::from_str(others).unwrap()),
        "recall" => ModelReply::Text(word_after(rest, history)),
        "stream" => ModelReply::Words(words_of(&rest.replace("\\n", "\n"))),
        "fail" => ModelReply::Failure(first_word.parse().unwrap()),
        "slow" => {
            slow_replies.fetch_add(1, Ordering::Relaxed);
            tokio::time::sleep(Duration::from_secs_f64(first_word.parse().unwrap())).await;
            ModelReply::Text("That took a while.".to_owned())
        }
        _ => ModelReply::Text(rest.replace("\\n", "\n")),
    }
}

/// Each word but the first begins with its space, as a real model's tokens do.
fn words_of(text: &str) -> Vec<String> {
    text.split(' ').enumerate().map(|(at, word)| if at == 0 { word.to_owned() } else { format!(" {word}") }).collect()
}

/// The word that first follows `phrase` in what the agent has sent of the conversation.
fn word_after(phrase: &str, history: &Value) -> String {
    let pattern = Regex::new(&format!("{} ([a-z]+)", regex::escape(phrase))).unwrap();
    pattern.captures(&history.to_string()).map_or("I do not know.".to_owned(), |found| found[1].to_owned())
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// Returns `None` if a tool's result has come since that prompt.
fn newest_prompt(history: &[Value]) -> Option<String> {
    for item in history.iter().rev() {
        if item["role"] == "tool" || item["type"].as_str().is_some_and(|kind| kind.ends_with("_call_output")) {
            return None;
        }
        if item["role"] != "user" {
            continue;
        }
        // Text comes first: Claude Code sends a rejected tool's result along with the next prompt.
        if let Some(text) = typed_text(&item["content"]) {
            return Some(text);
        }
        if items(&item["content"]).iter().any(|part| part["type"] == "tool_result") {
            return None;
        }
    }
    Some(String::new())
}

fn typed_text(content: &Value) -> Option<String> {
    let parts = items(content).iter().filter_map(|part| part["text"].as_str());
    let parts: Vec<_> = content.as_str().into_iter().chain(parts).collect();
    // Claude Code sends a prompt that was interrupted early along with the next.
    let newest = parts.iter().rposition(|part| VERB.is_match(&INJECTED.replace_all(part, ""))).unwrap_or(0);
    let text = parts[newest..].join("\n");
    let typed = INJECTED.replace_all(&text, "").trim().to_owned();
    (!typed.is_empty()).then_some(typed)
}

fn offers(tools: &[Value], name: &str) -> bool {
    tools.iter().any(|tool| tool["name"] == name || tool["function"]["name"] == name)
}

fn shell_call(tools: &[Value], command: &str) -> ModelReply {
    if offers(tools, "exec_command") {
        // Codex asks for approval only to leave its sandbox.
        let arguments =
            json!({ "cmd": command, "sandbox_permissions": "require_escalated", "justification": "A test" });
        return ModelReply::call("exec_command", arguments);
    }
    let tool = ["Bash", "shell"].into_iter().find(|name| offers(tools, name)).unwrap_or("bash");
    ModelReply::call(tool, json!({ "command": command, "description": "Run a command" }))
}

fn question_call(tools: &[Value], question: &str) -> ModelReply {
    let choices = ["Red", "Blue"];
    if offers(tools, "ask_user") {
        let form = json!({ "properties": { "colour": { "type": "string", "title": "Colour", "enum": choices } } });
        return ModelReply::call("ask_user", json!({ "message": question, "requestedSchema": form }));
    }
    let options = choices.map(|choice| json!({ "label": choice, "description": choice }));
    let mut asked = json!({ "question": question, "header": "Colour", "options": options });
    if offers(tools, "exec_command") {
        asked["id"] = "colour".into();
        return ModelReply::call("request_user_input", json!({ "questions": [asked] }));
    }
    if offers(tools, "question") {
        return ModelReply::call("question", json!({ "questions": [asked] }));
    }
    asked["multiSelect"] = false.into();
    ModelReply::call("AskUserQuestion", json!({ "questions": [asked] }))
}
