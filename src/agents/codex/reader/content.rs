//! What Codex's records say, for the transcript and the state alike.

use std::borrow::Cow;

use serde_json::Value;

use super::calls::MCP_PREFIX;
use crate::{model::Role, transcript::record::JsonRecord};

/// An editor puts its context before this heading, and the user's prompt after it.
const REQUEST_HEADING: &str = "## My request for Codex:";

/// A record's payload and both its types. The oldest rollouts hold bare response items.
pub struct RolloutItem<'a> {
    record_type: Cow<'a, str>,
    payload_type: Cow<'a, str>,
    pub payload: JsonRecord<'a>,
}

/// A message as one record holds it. Most are recorded twice: as an event, and as a response item.
pub struct RolloutMessage {
    pub role: Role,
    pub text: String,
    pub is_event: bool,
    /// This is a plan's event. The answer's event omits the plan, while the answer's response item includes it.
    pub is_plan: bool,
}

impl<'a> RolloutItem<'a> {
    pub fn from_record(record: &JsonRecord<'a>) -> Self {
        if record.has("payload") {
            let payload = record.child("payload");
            Self { record_type: record.str("type"), payload_type: payload.str("type"), payload }
        } else {
            Self { record_type: "response_item".into(), payload_type: record.str("type"), payload: record.clone() }
        }
    }

    pub fn kind(&self) -> (&str, &str) {
        (&self.record_type, &self.payload_type)
    }

    pub fn is_turn_start_or_end(&self) -> bool {
        matches!(&*self.payload_type, "task_started" | "task_complete" | "turn_aborted")
    }

    pub fn is_tool_output(&self) -> bool {
        self.payload_type.ends_with("call_output")
    }

    /// The two records of one message never lie on opposite sides of a boundary.
    pub fn is_boundary(&self) -> bool {
        self.is_turn_start_or_end() || self.is_tool_output()
    }

    /// A tool call's name and arguments.
    pub fn tool_call(&self) -> Option<(Cow<'_, str>, Cow<'_, str>)> {
        let payload = &self.payload;
        match self.kind() {
            ("response_item", "function_call" | "custom_tool_call") => {
                let namespace = payload.str("namespace");
                let mut name = payload.str("name");
                if namespace.starts_with(MCP_PREFIX) {
                    name = format!("{}__{}", namespace.trim_end_matches('_'), name.trim_start_matches('_')).into();
                }
                Some((name, payload.text("arguments").unwrap_or_else(|| payload.str("input"))))
            }
            ("response_item", "local_shell_call" | "web_search_call") => Some((
                self.payload_type.trim_end_matches("_call").into(),
                payload.raw("action").unwrap_or_default().into(),
            )),
            _ => None,
        }
    }

    /// The message of an error event, or of a turn that ended in one.
    pub fn error(&self) -> Option<Cow<'a, str>> {
        let message = match self.kind() {
            ("event_msg", "error") => self.payload.str("message"),
            ("event_msg", "task_complete") if self.payload.has("error") => self.payload.child("error").str("message"),
            _ => return None,
        };
        Some(with_readable_body(&message).map_or(message, Cow::Owned))
    }

    /// If every typed prompt has an event, a user's response item is ignored: it is a duplicate or injected text.
    pub fn message(&self, prompts_are_events: bool) -> Option<RolloutMessage> {
        let payload = &self.payload;
        let event = |role, text| RolloutMessage { role, text, is_event: true, is_plan: false };
        let mut message = match self.kind() {
            ("event_msg", "user_message") => event(Role::User, payload.content("message")),
            ("event_msg", "agent_message") => event(Role::Assistant, payload.content("message")),
            ("event_msg", "item_completed") => {
                let item = payload.child("item");
                match &*item.str("type") {
                    "UserMessage" => event(Role::User, item.content("content")),
                    "AgentMessage" => event(Role::Assistant, item.content("content")),
                    "Plan" => RolloutMessage { is_plan: true, ..event(Role::Assistant, item.content("text")) },
                    _ => return None,
                }
            }
            ("response_item", "message") => match &*payload.str("role") {
                "assistant" => RolloutMessage { is_event: false, ..event(Role::Assistant, payload.content("content")) },
                "user" if !prompts_are_events => {
                    let mut texts = payload.texts("content");
                    texts.retain(|text| !is_injected(text));
                    RolloutMessage { is_event: false, ..event(Role::User, texts.join("\n")) }
                }
                _ => return None,
            },
            _ => return None,
        };
        if message.role == Role::User
            && message.text.trim_start().starts_with("# ")
            && let Some((_context, request)) = message.text.split_once(REQUEST_HEADING)
            && !request.trim().is_empty()
        {
            message.text = request.trim_start().to_owned();
        }
        (!message.text.trim().is_empty()).then_some(message)
    }
}

/// Codex passes on the JSON body of a model's error. This puts the body's own message in its place.
fn with_readable_body(error: &str) -> Option<String> {
    let (before, rest) = error.split_at(error.find('{')?);
    let mut values = serde_json::Deserializer::from_str(rest).into_iter::<Value>();
    let body = values.next()?.ok()?;
    let places = ["/error/message", "/message", "/detail", "/error"];
    let message = places.iter().find_map(|place| body.pointer(place)?.as_str().filter(|text| !text.is_empty()))?;
    Some(format!("{before}{message}{}", &rest[values.byte_offset()..]))
}

fn is_injected(text: &str) -> bool {
    let text = text.trim();
    (text.starts_with('<') && text.ends_with('>')) || text.starts_with("# AGENTS.md instructions") || text == "[image]"
}
