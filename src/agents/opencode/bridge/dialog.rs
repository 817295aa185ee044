//! Converts OpenCode's dialogs to requests, and responses to the answers that OpenCode expects.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::{
    bridge::{
        registry::Response,
        script::{self, DialogAnswer},
        steering::OnInterrupt,
    },
    model::{Question, Refusal, RequestKind},
    transcript::{call_details::CallDetails, turn::OpenCall},
};

/// A permission request or a form, as OpenCode lists it, and what the plugin has found out about it.
#[derive(Deserialize)]
pub struct Dialog {
    id: String,
    subagent: bool,
    call: Option<ToolCall>,
    /// The permission that is requested. A form has none.
    action: Option<String>,
    #[serde(default)]
    resources: Vec<String>,
    #[serde(default)]
    metadata: Value,
    #[serde(default)]
    fields: Vec<FormField>,
}

#[derive(Deserialize)]
struct ToolCall {
    id: String,
    name: Option<String>,
    input: Option<Value>,
}

#[derive(Deserialize)]
struct FormField {
    key: String,
    #[serde(rename = "type")]
    kind: String,
    title: Option<String>,
    description: Option<String>,
    #[serde(default)]
    options: Vec<FieldOption>,
    #[serde(default)]
    custom: bool,
}

#[derive(Deserialize)]
struct FieldOption {
    label: String,
    value: String,
}

impl Dialog {
    /// Describes the whole tool call if `action` is that tool. `resources` would list only the parts of a command.
    fn ask_for_whole_call(&self, action: &str) -> Option<CallDetails> {
        let call = self.call.as_ref().filter(|call| call.name.as_deref() == Some(action))?;
        Some(CallDetails::from_call(action, &call.input.as_ref()?.to_string()))
    }

    fn approval(&self, action: &str) -> CallDetails {
        let by_resources = CallDetails::approval(action, &self.resources.join("\n"));
        let files = self.metadata["files"].as_array().into_iter().flatten();
        let diff: String = files.filter_map(|file| file["patch"].as_str()).collect();
        if !diff.is_empty() {
            return CallDetails { diff: Some(diff), ..by_resources };
        }
        self.ask_for_whole_call(action).unwrap_or(by_resources)
    }

    fn questions(&self) -> CallDetails {
        let questions: Vec<_> = self.fields.iter().map(FormField::question).collect();
        let texts: Vec<_> = questions.iter().map(|question| question.text.as_str()).collect();
        let ask = CallDetails::approval("question", &texts.join("\n"));
        CallDetails { kind: RequestKind::Question, questions, ..ask }
    }
}

impl script::ScriptDialog for Dialog {
    const AGENT: &'static str = "OpenCode";
    const STEERING_ON_INTERRUPT: OnInterrupt = OnInterrupt::WaitsForNextPrompt;

    /// The database knows a question only by its tool call's id, so that id is used here too. An approval keeps
    /// its own id, because one call may need several.
    fn request_key(&self) -> String {
        match &self.call {
            Some(call) if self.action.is_none() && self.metadata["kind"] == "question" => call.id.clone(),
            _ => self.id.clone(),
        }
    }

    fn tool_call(&self) -> OpenCall {
        OpenCall {
            id: self.call.as_ref().map(|call| call.id.clone()).unwrap_or_default(),
            request_id: Some(self.request_key()),
            details: self.action.as_deref().map_or_else(|| self.questions(), |action| self.approval(action)),
            subagent: self.subagent,
            at: None,
        }
        .clipped()
    }

    fn is_answerable(&self) -> bool {
        match self.action.as_deref() {
            Some("shell") => self.ask_for_whole_call("shell").is_some(),
            Some(_) => true,
            None => self.fields.iter().all(|field| matches!(field.kind.as_str(), "string" | "multiselect")),
        }
    }

    fn answer(&self, response: Response) -> Result<DialogAnswer, Refusal> {
        let is_approval = self.action.is_some();
        let value = match response {
            Response::Approve if is_approval => json!({ "decision": "once" }),
            Response::Deny { message } => {
                let mut denial = if is_approval { json!({ "decision": "reject" }) } else { json!({}) };
                if let Some(message) = message {
                    denial["message"] = message.into();
                }
                denial
            }
            Response::Answer(answers) if !is_approval => {
                let filled = self.fields.iter().zip(answers);
                let form: Map<_, _> = filled.map(|(field, answer)| (field.key.clone(), field.value(&answer))).collect();
                json!({ "answer": form })
            }
            _ => return Err(Refusal::new("not_answerable", "OpenCode takes no such answer to this request")),
        };
        Ok(DialogAnswer { dialog_id: self.id.clone(), value, note: None })
    }
}

impl FormField {
    fn is_multiple(&self) -> bool {
        self.kind == "multiselect"
    }

    fn question(&self) -> Question {
        Question {
            text: self.description.as_ref().or(self.title.as_ref()).unwrap_or(&self.key).clone(),
            options: self.options.iter().map(|choice| choice.label.clone()).collect(),
            multiple: self.is_multiple(),
            free_text: self.custom || self.options.is_empty(),
            ..Question::default()
        }
    }

    /// An option may have a label that differs from its value.
    fn value(&self, labels: &[String]) -> Value {
        let mut values = labels.iter().map(|label| {
            let chosen = self.options.iter().find(|choice| choice.label == *label);
            chosen.map_or(label, |choice| &choice.value).as_str()
        });
        if self.is_multiple() { values.collect() } else { values.next().unwrap_or_default().into() }
    }
}
