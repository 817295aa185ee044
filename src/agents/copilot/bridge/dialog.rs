//! Converts Copilot's dialogs to requests, and responses to the answers that Copilot expects.

use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};

use crate::{
    agents::copilot::reader,
    bridge::{
        registry::Response,
        script::{self, DialogAnswer},
        steering::OnInterrupt,
    },
    model::{Refusal, RequestFacts, RequestKind, Time},
    transcript::{call_details::CallDetails, form, record::JsonRecord, turn::OpenCall},
};

/// A resumed conversation starts without its grants, as a new one does.
const UNTIL_EXIT: &str = "for this conversation, until Copilot exits";

/// The event that opened a dialog.
#[derive(Deserialize)]
pub struct Dialog {
    #[serde(rename = "type")]
    event: String,
    timestamp: Option<Time>,
    #[serde(rename = "agentId")]
    subagent: Option<String>,
    data: Box<RawValue>,
    /// The extension adds the arguments of the `ask_user` call that opened a form.
    arguments: Option<Box<RawValue>>,
}

#[derive(Clone, Copy, PartialEq)]
enum DialogKind {
    Permission,
    Form,
    /// An MCP server sends the person to a web page.
    Link,
    Question,
    Plan,
    Other,
}

impl Dialog {
    fn data(&self) -> JsonRecord<'_> {
        JsonRecord::parse(self.data.get()).unwrap_or_default()
    }

    fn kind(&self) -> DialogKind {
        match self.event.as_str() {
            "permission.requested" => DialogKind::Permission,
            "elicitation.requested" if self.data().str("mode") == "url" => DialogKind::Link,
            "elicitation.requested" => DialogKind::Form,
            "user_input.requested" => DialogKind::Question,
            "exit_plan_mode.requested" => DialogKind::Plan,
            _ => DialogKind::Other,
        }
    }

    fn details(&self) -> CallDetails {
        let data = self.data();
        match self.kind() {
            DialogKind::Permission => {
                let mut details = reader::permission_details(&data);
                if let Some(rule) = details.facts.rule.as_mut().filter(|_| self.session_approval().is_some()) {
                    UNTIL_EXIT.clone_into(&mut rule.lasts);
                }
                details
            }
            DialogKind::Form => self.form_details(),
            DialogKind::Link => {
                let text = joined(&data, &["message", "url"]);
                let mut details = CallDetails { text, is_deny_only: true, ..elicitation_details(&data) };
                details.facts.title = Some("Visit a web page".to_owned());
                details
            }
            DialogKind::Question => {
                let mut details = CallDetails::from_call("ask_user", self.data.get());
                for question in &mut details.questions {
                    question.free_text = data.raw("allowFreeform") != Some("false");
                }
                details
            }
            DialogKind::Plan => {
                let text = joined(&data, &["summary", "planContent"]);
                CallDetails { kind: RequestKind::Plan, ..CallDetails::approval("exit_plan_mode", &text) }
            }
            DialogKind::Other => {
                let name = self.event.trim_end_matches(".requested");
                let mut details = CallDetails::approval(name, &reader::field_lines(&data));
                details.facts.source = data.first_text(&["serverName"]);
                details
            }
        }
    }

    /// The rule that the dialog offers, in the form in which Copilot keeps it in memory.
    fn session_approval(&self) -> Option<Value> {
        let data = self.data();
        if self.kind() != DialogKind::Permission || reader::permission_details(&data).facts.rule.is_none() {
            return None;
        }
        let prompt = data.child("promptRequest");
        match &*prompt.str("kind") {
            "commands" => {
                Some(json!({ "kind": "commands", "commandIdentifiers": prompt.strings("commandIdentifiers") }))
            }
            "write" => Some(json!({ "kind": "write" })),
            // Without a tool's name, Copilot would allow every tool of the server.
            "mcp" => Some(json!({
                "kind": "mcp",
                "serverName": prompt.first_text(&["serverName"])?,
                "toolName": prompt.first_text(&["toolName"])?,
            })),
            _ => None,
        }
    }

    fn form_details(&self) -> CallDetails {
        let data = self.data();
        let schema = data.child("requestedSchema");
        let mut details = elicitation_details(&data);
        details.questions = form::questions(&details.text, &schema);
        let fields = schema.child("properties");
        let is_ask_user = details.facts.source.is_none();
        // Copilot takes the limits and `required` out of its own form, so they come from the model's call.
        let arguments = self.arguments.as_ref().and_then(|arguments| JsonRecord::parse(arguments.get()));
        let stated = arguments.unwrap_or_default().child("requestedSchema");
        let stated_fields = stated.child("properties");
        let required = stated.strings("required");
        for (name, question) in fields.keys().zip(&mut details.questions) {
            if !fields.child(name).has("title") && question.text != name {
                question.header = Some(name.to_owned());
            }
            question.free_text |= is_ask_user;
            question.required |= required.contains(&name.into());
            question.limits = form::limits(&stated_fields.child(name)).or(question.limits.take());
        }
        if is_ask_user {
            details.tool = "ask_user".to_owned();
        }
        details
    }
}

fn elicitation_details(data: &JsonRecord) -> CallDetails {
    CallDetails {
        kind: RequestKind::Question,
        text: data.str("message").into_owned(),
        facts: RequestFacts { source: data.first_text(&["elicitationSource"]), ..RequestFacts::default() },
        drops_denial_message: true,
        ..CallDetails::default()
    }
}

fn joined(data: &JsonRecord, keys: &[&str]) -> String {
    keys.iter().filter_map(|key| data.first_text(&[key])).collect::<Vec<_>>().join("\n\n")
}

impl script::ScriptDialog for Dialog {
    const AGENT: &'static str = "Copilot";
    const STEERING_ON_INTERRUPT: OnInterrupt = OnInterrupt::MayDiscard;
    const IS_CHILD_PROCESS: bool = true;

    /// The transcript knows a question only by its tool call's id, so that id is used here too. MCP forms are
    /// the exception, because one MCP tool call may ask more than once.
    fn request_key(&self) -> String {
        let data = self.data();
        let is_ask_user =
            matches!(self.kind(), DialogKind::Form | DialogKind::Question) && !data.has("elicitationSource");
        match data.first_text(&["toolCallId"]) {
            Some(call_id) if is_ask_user => call_id,
            _ => data.str("requestId").into_owned(),
        }
    }

    fn tool_call(&self) -> OpenCall {
        let data = self.data();
        let id =
            data.first_text(&["toolCallId"]).or_else(|| data.child("permissionRequest").first_text(&["toolCallId"]));
        OpenCall {
            id: id.unwrap_or_default(),
            request_id: Some(self.request_key()),
            details: self.details(),
            subagent: self.subagent.is_some(),
            at: self.timestamp,
        }
        .clipped()
    }

    fn is_answerable(&self) -> bool {
        self.kind() != DialogKind::Other
    }

    fn can_remember(&self) -> bool {
        self.session_approval().is_some()
    }

    fn answer(&self, response: Response) -> Result<DialogAnswer, Refusal> {
        let data = self.data();
        let mut note = None;
        let value = match (self.kind(), response) {
            (DialogKind::Permission, Response::Approve) => json!({ "kind": "approve-once" }),
            (DialogKind::Permission, Response::ApproveAndRemember) => {
                let no_rule = || Refusal::new("no_rule", "Copilot offers no rule for this request");
                json!({ "kind": "approve-for-session", "approval": self.session_approval().ok_or_else(no_rule)? })
            }
            (DialogKind::Permission, Response::Deny { message }) => with_feedback(json!({ "kind": "reject" }), message),
            // The other choices would approve later edits too.
            (DialogKind::Plan, Response::Approve) => json!({ "approved": true, "selectedAction": "interactive" }),
            (DialogKind::Plan, Response::Deny { message }) => with_feedback(json!({ "approved": false }), message),
            (DialogKind::Form, Response::Answer(answers)) => {
                json!({ "action": "accept", "content": form::content(&data.child("requestedSchema"), &answers) })
            }
            // `decline` would tell the model to carry on by itself.
            (DialogKind::Form | DialogKind::Link, Response::Deny { message }) => {
                note = message
                    .map(|_| "Copilot takes no message with a refused question, so it was not passed on".to_owned());
                json!({ "action": "cancel" })
            }
            (DialogKind::Question, Response::Answer(answers)) => {
                let answer = answers.concat().join(", ");
                json!({ "wasFreeform": !data.strings("choices").contains(&answer.as_str().into()), "answer": answer })
            }
            _ => return Err(Refusal::new("not_answerable", "Copilot takes no such answer to this request")),
        };
        Ok(DialogAnswer { dialog_id: data.str("requestId").into_owned(), value, note })
    }
}

fn with_feedback(mut denial: Value, message: Option<String>) -> Value {
    if let Some(message) = message {
        denial["feedback"] = message.into();
    }
    denial
}
