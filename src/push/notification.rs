//! The content of a notification.

use serde::Serialize;
use uuid::Uuid;

use crate::model::{
    Conversation, Device, DeviceRole, LastTurn, Note, Request, RequestId, RequestKind, TurnOutcome,
    text::{digest, inert_line, one_line, verbatim_preview},
};

/// Even if each character is spelled out as `<U+E0041>`, a push stays below the 3,993 bytes that a service accepts.
const MAX_TITLE_CHARS: usize = 80;
const MAX_BODY_CHARS: usize = 300;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum NotificationKind {
    Request,
    Turn,
    /// A managed agent has failed.
    Failure,
    Paired,
    Test,
}

/// This is also the JSON payload that the service worker receives.
#[derive(Clone, Debug, Serialize)]
pub struct Notification {
    pub kind: NotificationKind,
    pub title: String,
    pub body: String,
    /// A request or turn always has the same tag, even after a restart. Its 32 digits are also a valid `Topic` header.
    pub tag: String,
    pub conversation_id: Option<Uuid>,
    pub request_id: Option<RequestId>,
}

fn tag_of(subject: &str) -> String {
    digest(subject.as_bytes())[..32].to_owned()
}

/// The tag for whatever a conversation is waiting for now, because not every dialog has an id.
pub fn wait_tag(conversation: Uuid) -> String {
    tag_of(&format!("wait {conversation}"))
}

pub fn request_tag(row: &Conversation, request: &Request) -> String {
    if request.id.is_empty() { wait_tag(row.id) } else { tag_of(&format!("request {}", request.id)) }
}

impl Notification {
    fn new(kind: NotificationKind, tag: String, title: &str, body: &str) -> Self {
        let title = one_line(&inert_line(title, MAX_TITLE_CHARS), MAX_TITLE_CHARS);
        Self { kind, title, body: body.to_owned(), tag, conversation_id: None, request_id: None }
    }

    fn for_conversation(row: &Conversation, kind: NotificationKind, tag: String, body: &str) -> Self {
        let body = format!("{} {body}", inert_line(&row.provider, 20));
        let body = verbatim_preview(&body, MAX_BODY_CHARS);
        Self { conversation_id: Some(row.id), ..Self::new(kind, tag, row.display_title(), &body) }
    }

    pub fn for_request(row: &Conversation, request: &Request) -> Self {
        let mut body = format!("waits for {}", request.label_with_warnings());
        // The screen of a form has whatever was typed into it, which may be a secret.
        let is_raw_screen = request.kind == RequestKind::Dialog && request.questions.is_empty();
        if !request.text.is_empty() && !is_raw_screen {
            body = format!("{body}: {}", request.text);
        }
        let request_id = Some(request.id.clone()).filter(|id| !id.is_empty());
        Self { request_id, ..Self::for_conversation(row, NotificationKind::Request, request_tag(row, request), &body) }
    }

    pub fn for_turn(row: &Conversation, turn: &LastTurn) -> Self {
        let (verb, detail) = match turn.outcome {
            TurnOutcome::Failed => ("failed", &turn.error),
            _ => ("finished", &row.last_message),
        };
        let detail =
            detail.as_ref().map(|detail| format!(": {}", one_line(detail, MAX_BODY_CHARS))).unwrap_or_default();
        let tag = tag_of(&format!("turn {} {}", row.id, turn.ended_at.unwrap_or_default()));
        Self::for_conversation(row, NotificationKind::Turn, tag, &format!("{verb}{detail}"))
    }

    pub fn for_failed_agent(row: &Conversation) -> Self {
        let mut body = if row.last_turn.is_none() { "did not start" } else { "has failed" }.to_owned();
        if let Some(note) = row.note(Note::FAILED) {
            let message = note.message.strip_prefix(&format!("{}: ", row.provider)).unwrap_or(&note.message);
            // What follows the first sentence is advice for someone at the machine, or the agent's screen.
            let cause = message.split(". ").next().unwrap_or_default();
            body = format!("{body}: {}", one_line(cause, MAX_BODY_CHARS));
        }
        let tag = tag_of(&format!("failure {}", row.id));
        let title = inert_line(&row.path, MAX_TITLE_CHARS);
        Self { title, ..Self::for_conversation(row, NotificationKind::Failure, tag, &body) }
    }

    pub fn for_pairing(device: &Device) -> Self {
        let power = if device.role == DeviceRole::Control { "see and control" } else { "see" };
        let body = format!("{} can now {power} your agents. If it is not yours, revoke it.", device.name);
        Self::new(
            NotificationKind::Paired,
            tag_of(&format!("paired {}", device.device_id)),
            "A device was paired",
            &body,
        )
    }

    pub fn test() -> Self {
        Self::new(NotificationKind::Test, tag_of("test"), "Spyglass", "Notifications work on this device.")
    }

    /// Removes all text that comes from a conversation, for a lock screen that others can see.
    pub fn without_content(self) -> Self {
        let body = match self.kind {
            NotificationKind::Request => "An agent needs you.",
            NotificationKind::Turn => "An agent's turn has ended.",
            NotificationKind::Failure => "An agent has failed.",
            NotificationKind::Paired | NotificationKind::Test => return self,
        };
        Self { title: "Spyglass".to_owned(), body: body.to_owned(), ..self }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::text::json_line;

    #[test]
    fn what_is_typed_into_a_form_on_the_screen_is_not_pushed() {
        let request = Request { kind: RequestKind::Dialog, text: "Token: hunter2".to_owned(), ..Request::default() };
        let body = Notification::for_request(&Conversation::default(), &request).body;
        assert_eq!(body.trim(), "waits for an answer to a dialog");
    }

    #[test]
    fn the_longest_push_fits_what_a_service_takes() {
        for letter in ["\u{e0041}", "\u{202e}", "\"", "\u{1}", "😀"] {
            let text = letter.repeat(5000);
            let row = Conversation { title: Some(text.clone()), provider: text.clone(), ..Conversation::default() };
            let request = Request { id: "f".repeat(32).into(), tool: Some(text.clone()), text, ..Request::default() };
            assert!(json_line(&Notification::for_request(&row, &request)).len() <= 3993, "{letter:?}");
        }
    }
}
