//! Converts the daemon's dialogs to requests, and responses to the results that the daemon expects.

use serde_json::{Map, Value, json};

use crate::{
    bridge::registry::Response,
    model::{Question, RequestKind, Time},
    transcript::{call_details::CallDetails, turn::OpenCall},
};

/// A command is shown without its shell only if the shell is in one of these, as the model may name any program.
const SHELL_FOLDERS: &[&str] = &["/bin", "/usr/bin", "/usr/local/bin", "/opt/homebrew/bin"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DialogKind {
    Command,
    Edit,
    Questions,
    /// Only the terminal can answer, because we could not show the whole request or could not learn who answered.
    TerminalOnly,
}

#[derive(Clone)]
pub struct Dialog {
    /// The daemon's id for the request. A restarted daemon counts from 0 again.
    pub rpc_id: Value,
    pub thread: String,
    pub kind: DialogKind,
    pub call: OpenCall,
    question_ids: Vec<String>,
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

impl Dialog {
    /// Returns `None` for a request that is not meant for the user. `changes` come from the item that it is about.
    pub fn new(rpc_id: Value, method: &str, params: &Value, changes: &Value) -> Option<Self> {
        let (kind, ask) = match method {
            "item/commandExecution/requestApproval" => command_approval(params),
            "item/fileChange/requestApproval" => edit_approval(items(changes)),
            "item/tool/requestUserInput" => (DialogKind::Questions, questions(items(&params["questions"]))),
            "item/permissions/requestApproval" => (
                DialogKind::TerminalOnly,
                CallDetails::approval("request_permissions", &params["permissions"].to_string()),
            ),
            "mcpServer/elicitation/request" => {
                (DialogKind::TerminalOnly, CallDetails::approval(text(&params["serverName"]), text(&params["message"])))
            }
            _ => return None,
        };
        let call = OpenCall {
            id: text(&params["itemId"]).to_owned(),
            details: ask,
            at: params["startedAtMs"].as_i64().and_then(Time::from_millis),
            ..OpenCall::default()
        };
        let question_ids = items(&params["questions"]).iter().map(|asked| text(&asked["id"]).to_owned()).collect();
        Some(Self { rpc_id, thread: text(&params["threadId"]).to_owned(), kind, call, question_ids })
    }

    /// A denial lets the turn continue. Denying a question leaves it unanswered.
    pub fn result_for(&self, response: &Response) -> Value {
        match (response, self.kind) {
            (Response::Answer(answers), _) => {
                let pairs = self.question_ids.iter().zip(answers);
                let answers: Map<_, _> = pairs.map(|(id, answer)| (id.clone(), json!({ "answers": answer }))).collect();
                json!({ "answers": answers })
            }
            (_, DialogKind::Questions) => json!({ "answers": {} }),
            (Response::Approve, _) => json!({ "decision": "accept" }),
            (Response::Deny { .. }, _) => json!({ "decision": "decline" }),
        }
    }
}

fn command_approval(params: &Value) -> (DialogKind, CallDetails) {
    let line = text(&params["command"]);
    let script = unwrap_shell_script(line).unwrap_or_else(|| line.to_owned());
    let extras = ["networkApprovalContext", "additionalPermissions"].iter().filter(|key| !params[**key].is_null());
    let mut lines = vec![script];
    lines.extend(extras.map(|key| format!("{key}: {}", params[*key])));
    // A request with an `approvalId` is about one part of a command that is already running.
    let is_plain =
        lines.len() == 1 && !line.is_empty() && params["kind"] == "command" && params["approvalId"].is_null();
    let kind = if is_plain { DialogKind::Command } else { DialogKind::TerminalOnly };
    (kind, CallDetails::approval("exec_command", lines.join("\n").trim_start_matches('\n')))
}

/// Extracts the script that the model wrote from `/bin/bash -lc '…'`.
fn unwrap_shell_script(line: &str) -> Option<String> {
    let [shell, flag, script] = <[String; 3]>::try_from(shlex::split(line)?).ok()?;
    let (folder, name) = shell.rsplit_once('/')?;
    let is_shell = SHELL_FOLDERS.contains(&folder) && matches!(name, "sh" | "bash" | "zsh");
    (is_shell && matches!(flag.as_str(), "-c" | "-lc")).then_some(script)
}

fn edit_approval(changes: &[Value]) -> (DialogKind, CallDetails) {
    let mut paths = Vec::new();
    let mut diff = String::new();
    for change in changes {
        let path = text(&change["path"]);
        let body = text(&change["diff"]);
        // For an added or deleted file, the daemon gives the content instead of a diff.
        let marked = |mark: char| body.split_inclusive('\n').map(|line| format!("{mark}{line}")).collect::<String>();
        diff += &match text(&change["kind"]["type"]) {
            "add" => format!("--- /dev/null\n+++ {path}\n{}", marked('+')),
            "delete" => format!("--- {path}\n+++ /dev/null\n{}", marked('-')),
            _ => format!("--- {path}\n+++ {}\n{body}", change["kind"]["move_path"].as_str().unwrap_or(path)),
        };
        if !diff.ends_with('\n') {
            diff.push('\n');
        }
        paths.push(path);
    }
    let kind = if changes.is_empty() { DialogKind::TerminalOnly } else { DialogKind::Edit };
    (
        kind,
        CallDetails {
            diff: (!diff.is_empty()).then_some(diff),
            ..CallDetails::approval("apply_patch", &paths.join("\n"))
        },
    )
}

fn questions(asked: &[Value]) -> CallDetails {
    let question = |asked: &Value| {
        let options: Vec<String> =
            items(&asked["options"]).iter().map(|option| text(&option["label"]).into()).collect();
        let free_text = options.is_empty() || asked["isOther"] == true;
        Question { text: text(&asked["question"]).to_owned(), options, free_text, ..Question::default() }
    };
    let questions: Vec<Question> = asked.iter().map(question).collect();
    let all = questions.iter().map(|question| question.text.as_str()).collect::<Vec<_>>().join("\n");
    CallDetails { kind: RequestKind::Question, questions, ..CallDetails::approval("request_user_input", &all) }
}
