//! What Codex's records say, for the transcript and the state alike.

use std::borrow::Cow;

use crate::{model::Role, transcript::record::Record};

/// An editor puts its context before this heading, and the user's prompt after it.
const REQUEST_HEADING: &str = "## My request for Codex:";

/// A record's payload and both its types. The oldest rollouts hold bare response items.
pub struct Item<'a> {
    outer: Cow<'a, str>,
    inner: Cow<'a, str>,
    pub payload: Record<'a>,
}

/// A message as one record holds it. Most are recorded twice: as an event, and as a response item.
pub struct Said {
    pub role: Role,
    pub text: String,
    pub is_event: bool,
    /// This is a plan's event. The answer's event omits the plan, while the answer's response item includes it.
    pub is_plan: bool,
}

impl<'a> Item<'a> {
    pub fn of(record: &Record<'a>) -> Self {
        if record.has("payload") {
            let payload = record.child("payload");
            Self { outer: record.str("type"), inner: payload.str("type"), payload }
        } else {
            Self { outer: "response_item".into(), inner: record.str("type"), payload: record.clone() }
        }
    }

    pub fn kind(&self) -> (&str, &str) {
        (&self.outer, &self.inner)
    }

    pub fn is_turn_edge(&self) -> bool {
        matches!(&*self.inner, "task_started" | "task_complete" | "turn_aborted")
    }

    pub fn is_output(&self) -> bool {
        self.inner.ends_with("call_output")
    }

    /// The two records of one message never lie on opposite sides of a boundary.
    pub fn is_boundary(&self) -> bool {
        self.is_turn_edge() || self.is_output()
    }

    /// A tool call's name and arguments.
    pub fn call(&self) -> Option<(Cow<'_, str>, Cow<'_, str>)> {
        let payload = &self.payload;
        match self.kind() {
            ("response_item", "function_call" | "custom_tool_call") => {
                Some((payload.str("name"), payload.text("arguments").unwrap_or_else(|| payload.str("input"))))
            }
            ("response_item", "local_shell_call" | "web_search_call") => {
                Some((self.inner.trim_end_matches("_call").into(), payload.raw("action").unwrap_or_default().into()))
            }
            _ => None,
        }
    }

    /// The message of an error event, or of a turn that ended in one.
    pub fn error(&self) -> Option<Cow<'a, str>> {
        match self.kind() {
            ("event_msg", "error") => Some(self.payload.str("message")),
            ("event_msg", "task_complete") if self.payload.has("error") => {
                Some(self.payload.child("error").str("message"))
            }
            _ => None,
        }
    }

    /// If every typed prompt has an event, a user's response item is ignored: it is a duplicate or injected text.
    pub fn said(&self, prompts_are_events: bool) -> Option<Said> {
        let payload = &self.payload;
        let event = |role, text| Said { role, text, is_event: true, is_plan: false };
        let mut message = match self.kind() {
            ("event_msg", "user_message") => event(Role::User, payload.content("message")),
            ("event_msg", "agent_message") => event(Role::Assistant, payload.content("message")),
            ("event_msg", "item_completed") => {
                let item = payload.child("item");
                match &*item.str("type") {
                    "UserMessage" => event(Role::User, item.content("content")),
                    "AgentMessage" => event(Role::Assistant, item.content("content")),
                    "Plan" => Said { is_plan: true, ..event(Role::Assistant, item.content("text")) },
                    _ => return None,
                }
            }
            ("response_item", "message") => match &*payload.str("role") {
                "assistant" => Said { is_event: false, ..event(Role::Assistant, payload.content("content")) },
                "user" if !prompts_are_events => {
                    let mut texts = payload.texts("content");
                    texts.retain(|text| !is_injected(text));
                    Said { is_event: false, ..event(Role::User, texts.join("\n")) }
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

fn is_injected(text: &str) -> bool {
    let text = text.trim();
    (text.starts_with('<') && text.ends_with('>')) || text.starts_with("# AGENTS.md instructions") || text == "[image]"
}
