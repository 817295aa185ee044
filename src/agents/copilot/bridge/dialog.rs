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
    model::{Refusal, RequestKind, Time},
    transcript::{call_details::CallDetails, form, record::JsonRecord, turn::OpenCall},
};

/// The event that opened a dialog.
#[derive(Deserialize)]
pub struct Dialog {
    #[serde(rename = "type")]
    kind: DialogKind,
    timestamp: Option<Time>,
    #[serde(rename = "agentId")]
    subagent: Option<String>,
    data: Box<RawValue>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
enum DialogKind {
    #[serde(rename = "permission.requested")]
    Permission,
    #[serde(rename = "elicitation.requested")]
    Form,
    #[serde(rename = "user_input.requested")]
    Question,
    #[serde(rename = "exit_plan_mode.requested")]
    Plan,
}

impl Dialog {
    fn data(&self) -> JsonRecord<'_> {
        JsonRecord::parse(self.data.get()).unwrap_or_default()
    }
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
            matches!(self.kind, DialogKind::Form | DialogKind::Question) && !data.has("elicitationSource");
        match data.first_text(&["toolCallId"]) {
            Some(call_id) if is_ask_user => call_id,
            _ => data.str("requestId").into_owned(),
        }
    }

    fn tool_call(&self) -> OpenCall {
        let data = self.data();
        let ask = match self.kind {
            DialogKind::Permission => reader::permission_details(&data),
            DialogKind::Form | DialogKind::Question => CallDetails::from_call("ask_user", self.data.get()),
            DialogKind::Plan => {
                let parts: Vec<_> =
                    ["summary", "planContent"].iter().filter_map(|key| data.first_text(&[key])).collect();
                CallDetails { kind: RequestKind::Plan, ..CallDetails::approval("exit_plan_mode", &parts.join("\n\n")) }
            }
        };
        let id =
            data.first_text(&["toolCallId"]).or_else(|| data.child("permissionRequest").first_text(&["toolCallId"]));
        OpenCall {
            id: id.unwrap_or_default(),
            request_id: Some(self.request_key()),
            details: ask,
            subagent: self.subagent.is_some(),
            at: self.timestamp,
        }
        .clipped()
    }

    /// A form that sends the user to a web page can only be completed on that page.
    fn is_answerable(&self) -> bool {
        self.data().str("mode") != "url"
    }

    fn answer(&self, response: Response) -> Result<DialogAnswer, Refusal> {
        let data = self.data();
        let mut note = None;
        let value = match (self.kind, response) {
            (DialogKind::Permission, Response::Approve) => json!({ "kind": "approve-once" }),
            (DialogKind::Permission, Response::Deny { message }) => with_feedback(json!({ "kind": "reject" }), message),
            // The other choices would approve later edits too.
            (DialogKind::Plan, Response::Approve) => json!({ "approved": true, "selectedAction": "interactive" }),
            (DialogKind::Plan, Response::Deny { message }) => with_feedback(json!({ "approved": false }), message),
            (DialogKind::Form, Response::Answer(answers)) => {
                json!({ "action": "accept", "content": form::content(&data.child("requestedSchema"), &answers) })
            }
            // `decline` would tell the model to carry on by itself.
            (DialogKind::Form, Response::Deny { message }) => {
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
