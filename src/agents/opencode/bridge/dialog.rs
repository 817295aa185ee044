//! Converts OpenCode's dialogs to requests, and responses to the answers that OpenCode expects.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::form_field::FormField;
use crate::{
    bridge::{
        registry::Response,
        script::{self, DialogAnswer},
        steering::OnInterrupt,
    },
    model::{Question, Refusal, RequestFacts, RequestKind, Rule},
    transcript::{call_details::CallDetails, turn::OpenCall},
};

/// The permission for any call that reaches outside the project. The call's own permission is asked for afterwards.
const EXTERNAL_DIRECTORY: &str = "external_directory";
/// The pattern for every use of a permission.
const ANY: &str = "*";

/// A permission request or a form, as OpenCode lists it, and what the plugin has found out about it.
#[derive(Deserialize)]
pub struct Dialog {
    id: String,
    subagent: bool,
    call: Option<ToolCall>,
    /// The MCP server whose tool is called.
    server: Option<String>,
    /// The permission that is requested. A form has none.
    action: Option<String>,
    #[serde(default)]
    resources: Vec<String>,
    /// The patterns that "Always allow" would save.
    #[serde(default)]
    save: Vec<String>,
    message: Option<String>,
    #[serde(default)]
    metadata: Value,
    title: Option<String>,
    #[serde(default)]
    fields: Vec<FormField>,
}

#[derive(Deserialize)]
struct ToolCall {
    id: String,
    name: Option<String>,
    input: Option<Value>,
}

impl Dialog {
    /// Describes the whole tool call if `action` is about it. `resources` would list only the parts of a command.
    fn whole_call(&self, action: &str) -> Option<CallDetails> {
        let call = self.call.as_ref()?;
        let name = call.name.as_deref().filter(|name| *name == action || action == EXTERNAL_DIRECTORY)?;
        Some(CallDetails { tool: action.to_owned(), ..CallDetails::from_call(name, &call.input.as_ref()?.to_string()) })
    }

    fn approval(&self, action: &str) -> CallDetails {
        let mut details = CallDetails { kind: RequestKind::Approval, questions: Vec::new(), ..self.subject(action) };
        if action == EXTERNAL_DIRECTORY {
            details.facts.title = Some("Access an external directory".to_owned());
            details.facts.warnings.push(format!("Outside the project: {}", self.resources.join(", ")));
        } else {
            // A redirect, for one, asks for an address that the call does not have.
            let unnamed =
                self.resources.iter().filter(|resource| *resource != ANY && !details.text.contains(*resource));
            let lines = unnamed.map(String::as_str).chain([details.text.as_str()]);
            details.text = lines.filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n");
        }
        details.facts.warnings.extend(self.message.clone());
        details.facts.source = self.server.clone();
        details.facts.rule = self.rule(action);
        details
    }

    fn subject(&self, action: &str) -> CallDetails {
        let files = self.metadata["files"].as_array().into_iter().flatten();
        let patches = files.map(|file| &file["patch"]).chain([&self.metadata["diff"]]);
        let diff: String = patches.filter_map(Value::as_str).collect();
        if !diff.is_empty() {
            return CallDetails { diff: Some(diff), ..CallDetails::approval(action, &self.resources.join("\n")) };
        }
        self.whole_call(action).unwrap_or_else(|| CallDetails::approval(action, &self.raw_metadata()))
    }

    /// A tool that a script calls, as an MCP server's always is, has its arguments here.
    fn raw_metadata(&self) -> String {
        match self.metadata.as_object() {
            Some(fields) if fields.len() == 1 && fields.contains_key("input") => fields["input"].to_string(),
            Some(fields) if !fields.is_empty() => self.metadata.to_string(),
            _ => String::new(),
        }
    }

    fn rule(&self, action: &str) -> Option<Rule> {
        let text = if self.save == [ANY] { format!("every use of {action}") } else { self.save.join(", ") };
        (!text.is_empty()).then(|| Rule { text, lasts: "in this project".to_owned() })
    }

    /// Whether the model asks through its `question` tool. Other forms are OpenCode's own, a plugin's or an MCP server's.
    fn is_question(&self) -> bool {
        self.action.is_none() && self.metadata["kind"] == "question"
    }

    fn form(&self) -> CallDetails {
        let is_question = self.is_question();
        let fillable = self.fields.iter().filter(|field| field.is_fillable());
        let questions: Vec<_> = fillable.map(|field| field.question(is_question)).collect();
        let message = self.metadata["message"].as_str().map(str::to_owned);
        let unfillable = self.fields.iter().filter(|field| !field.is_fillable()).map(FormField::in_words);
        let words: Vec<_> = message.into_iter().chain(unfillable).collect();
        let facts = RequestFacts {
            title: self.title.clone().filter(|_| !is_question),
            source: self.metadata["server"].as_str().map(str::to_owned),
            ..RequestFacts::default()
        };
        CallDetails {
            kind: RequestKind::Question,
            tool: if is_question { "question".to_owned() } else { String::new() },
            text: if words.is_empty() { Question::joined_text(&questions) } else { words.join("\n\n") },
            is_deny_only: questions.len() < self.fields.len(),
            drops_denial_message: !is_question,
            questions,
            facts,
            ..CallDetails::default()
        }
    }
}

impl script::ScriptDialog for Dialog {
    const AGENT: &'static str = "OpenCode";
    const STEERING_ON_INTERRUPT: OnInterrupt = OnInterrupt::WaitsForNextPrompt;

    /// The database knows a question only by its tool call's id, so that id is used here too. An approval keeps
    /// its own id, because one call may need several.
    fn request_key(&self) -> String {
        match &self.call {
            Some(call) if self.is_question() => call.id.clone(),
            _ => self.id.clone(),
        }
    }

    fn tool_call(&self) -> OpenCall {
        OpenCall {
            id: self.call.as_ref().map(|call| call.id.clone()).unwrap_or_default(),
            request_id: Some(self.request_key()),
            details: self.action.as_deref().map_or_else(|| self.form(), |action| self.approval(action)),
            subagent: self.subagent,
            at: None,
        }
        .clipped()
    }

    fn is_answerable(&self) -> bool {
        self.action.as_deref() != Some("shell") || self.whole_call("shell").is_some()
    }

    fn answer(&self, response: Response) -> Result<DialogAnswer, Refusal> {
        let is_approval = self.action.is_some();
        let mut note = None;
        let value = match response {
            Response::Approve if is_approval => json!({ "decision": "once" }),
            Response::Deny { message } => {
                let mut denial = if is_approval { json!({ "decision": "reject" }) } else { json!({}) };
                if let Some(message) = message {
                    note = (!is_approval && !self.is_question())
                        .then(|| "OpenCode passes on no message with a refused form".to_owned());
                    denial["message"] = message.into();
                }
                denial
            }
            Response::Answer(answers) if !is_approval => {
                let filled = self.fields.iter().zip(answers);
                let form: Map<_, _> = filled.filter_map(|(field, answer)| field.entry(&answer)).collect();
                json!({ "answer": form })
            }
            _ => return Err(Refusal::new("not_answerable", "OpenCode takes no such answer to this request")),
        };
        Ok(DialogAnswer { dialog_id: self.id.clone(), value, note })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bridge::script::ScriptDialog;

    fn details(mut dialog: Value) -> CallDetails {
        dialog["id"] = "1".into();
        dialog["subagent"] = false.into();
        serde_json::from_value::<Dialog>(dialog).unwrap().tool_call().details
    }

    #[test]
    fn a_redirect_names_its_own_address_and_a_message_is_shown() {
        let call = json!({ "id": "c", "name": "webfetch", "input": { "url": "http://a.example" } });
        let shown = details(json!({
            "action": "webfetch", "resources": ["http://b.example"], "call": call, "message": "Not on the list",
        }));
        assert_eq!(shown.text, "http://b.example\nhttp://a.example");
        assert_eq!(shown.facts.warnings, ["Not on the list"]);
        assert_eq!(shown.facts.rule, None);
    }

    #[test]
    fn an_unknown_permission_or_field_is_shown_raw() {
        let permission = details(json!({ "action": "deploy", "resources": ["*"], "metadata": { "to": "live" } }));
        assert_eq!(permission.text, r#"{"to":"live"}"#);
        let form = details(json!({ "fields": [{ "key": "a", "type": "slider" }] }));
        assert_eq!((form.text.as_str(), form.is_deny_only), (r#"{"key":"a","type":"slider"}"#, true));
    }
}
