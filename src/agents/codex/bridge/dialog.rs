//! Converts the daemon's dialogs to requests, and responses to the results that the daemon expects.

use serde_json::{Map, Value, json};

use super::{
    approvals,
    dialog_kind::DialogKind,
    elicitation,
    fields::{items, stated_text, text},
    wire::DaemonMessage,
};
use crate::{
    bridge::registry::Response,
    model::{Question, RequestKind, Time},
    transcript::{call_details::CallDetails, form, record::JsonRecord, turn::OpenCall},
};

/// The daemon's requests that a client answers without asking a person.
const UNATTENDED_METHODS: &[&str] = &["item/tool/call", "account/chatgptAuthTokens/refresh", "attestation/generate"];
/// Codex's terminal gives a person's own words as a note, on this option if the question has options.
const OTHER_OPTION: &str = "None of the above";
const NOTE_PREFIX: &str = "user_note: ";

#[derive(Clone)]
pub struct Dialog {
    /// The daemon's id for the request. A restarted daemon counts from 0 again.
    pub rpc_id: Value,
    pub thread: String,
    pub kind: DialogKind,
    pub call: OpenCall,
    params: Value,
}

impl Dialog {
    /// Returns `None` for a request that is not meant for a person. `item` is the one that it is about, or null.
    pub fn new(rpc_id: Value, thread: &str, method: &str, params: &Value, item: &Value) -> Option<Self> {
        let (kind, mut details) = match method {
            "item/commandExecution/requestApproval" => approvals::command(params),
            approvals::EDIT_METHOD => approvals::edit(params, items(&item["changes"])),
            "item/permissions/requestApproval" => approvals::permissions(params),
            "item/tool/requestUserInput" => (DialogKind::Questions, questions(items(&params["questions"]))),
            elicitation::METHOD => elicitation::describe(params, item),
            _ if UNATTENDED_METHODS.contains(&method) => return None,
            _ => (DialogKind::TerminalOnly, CallDetails::approval(method, &params.to_string())),
        };
        details.drops_denial_message = true;
        let environment = approvals::remote_environment(params);
        details.facts.warnings.extend(environment.map(|name| format!("In the environment {name}")));
        let call_id = match kind {
            DialogKind::Input => &params["approvalId"],
            DialogKind::McpToolCall => &item["id"],
            _ => &params["itemId"],
        };
        let call = OpenCall {
            id: text(call_id).to_owned(),
            details,
            at: params["startedAtMs"].as_i64().and_then(Time::from_millis),
            ..OpenCall::default()
        };
        Some(Self { rpc_id, thread: thread.to_owned(), kind, call, params: params.clone() })
    }

    /// The daemon's message that opened this dialog, if it is about an edit.
    pub fn edit_request(&self) -> Option<DaemonMessage> {
        (self.kind == DialogKind::Edit).then(|| DaemonMessage {
            id: Some(self.rpc_id.clone()),
            method: Some(approvals::EDIT_METHOD.to_owned()),
            params: self.params.clone(),
            ..DaemonMessage::default()
        })
    }

    /// Whether an approval can grant the rule, and nothing more, to the conversation.
    /// A subagent's grant would last only for that subagent, and a request with `grantRoot` also asks for a folder.
    pub fn can_remember(&self) -> bool {
        self.call.details.facts.rule.is_some() && !self.call.subagent && self.params["grantRoot"].is_null()
    }

    /// A denial lets the turn continue. Denying a question leaves it unanswered.
    pub fn result_for(&self, response: &Response) -> Value {
        let is_denied = matches!(response, Response::Deny { .. });
        let answers = if let Response::Answer(answers) = response { &answers[..] } else { &[] };
        let remembers = matches!(response, Response::ApproveAndRemember);
        match self.kind {
            DialogKind::Questions => json!({ "answers": self.answers_by_id(answers) }),
            DialogKind::Permissions if is_denied => json!({ "permissions": {}, "scope": "turn" }),
            DialogKind::Permissions => {
                let scope = if remembers { "session" } else { "turn" };
                json!({ "permissions": self.params["permissions"], "scope": scope })
            }
            DialogKind::McpToolCall if remembers => {
                json!({ "action": "accept", "content": {}, "_meta": { "persist": "session" } })
            }
            DialogKind::McpToolCall | DialogKind::Elicitation if is_denied => json!({ "action": "decline" }),
            DialogKind::McpToolCall | DialogKind::Elicitation => {
                let schema = self.params["requestedSchema"].to_string();
                let content = form::content(&JsonRecord::parse(&schema).unwrap_or_default(), answers);
                json!({ "action": "accept", "content": content })
            }
            // The daemon's other way to remember a command, by its prefix, writes a file of rules.
            _ if remembers => json!({ "decision": "acceptForSession" }),
            _ => json!({ "decision": if is_denied { "decline" } else { "accept" } }),
        }
    }

    fn answers_by_id(&self, answers: &[Vec<String>]) -> Map<String, Value> {
        let ids = items(&self.params["questions"]).iter().map(|asked| text(&asked["id"]).to_owned());
        let given = self.call.details.questions.iter().zip(answers).map(|(question, answer)| {
            let parts: Vec<_> = answer.iter().flat_map(|text| as_terminal_gives(question, text)).collect();
            json!({ "answers": parts })
        });
        ids.zip(given).collect()
    }
}

fn as_terminal_gives(question: &Question, answer: &String) -> Vec<String> {
    if question.options.contains(answer) {
        return vec![answer.clone()];
    }
    let option = (!question.options.is_empty()).then(|| OTHER_OPTION.to_owned());
    option.into_iter().chain([format!("{NOTE_PREFIX}{answer}")]).collect()
}

fn questions(asked: &[Value]) -> CallDetails {
    let question = |asked: &Value| {
        let options = items(&asked["options"]);
        let described = |option: &Value| (text(&option["label"]).to_owned(), text(&option["description"]).to_owned());
        let question = Question {
            header: stated_text(&asked["header"]),
            text: text(&asked["question"]).to_owned(),
            free_text: options.is_empty() || asked["isOther"] == true,
            secret: asked["isSecret"] == true,
            ..Question::default()
        };
        question.with_options(options.iter().map(described))
    };
    let questions: Vec<Question> = asked.iter().map(question).collect();
    let all = Question::joined_text(&questions);
    CallDetails { kind: RequestKind::Question, questions, ..CallDetails::approval("request_user_input", &all) }
}
