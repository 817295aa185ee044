//! The stored record of one act, which is what makes a repeated `command_id` do nothing.

use serde::{Deserialize, Serialize};

use super::{actor::Actor, clock::Uptime};
use crate::model::{
    AuditLine, CommandId, Decision, Error, PromptMark, QueuedPrompt, Receipt, ReceiptState, RequestId, Time, TurnId,
};

/// How much of a queued prompt its row shows, since every event about the row repeats it.
const SHOWN_BYTES: usize = 4 << 10;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    pub receipt: Receipt,
    /// The digest of the method and its parameters, which tells a repeat from a reuse of the id.
    pub digest: String,
    pub actor: Actor,
    /// The fields that all of this act's lines in the audit log share.
    pub line: AuditLine,
    pub object: Object,
    /// When it was sent, or else queued.
    pub sent_at: Uptime,
}

/// What an act is about: enough to settle it from the agent's record.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Object {
    Prompt(Prompt),
    QueuedPrompt(CommandId),
    Turn(TurnId),
    Request {
        id: RequestId,
        tool_call_id: Option<String>,
        decision: Decision,
    },
    Pane,
    /// An agent that is not ready yet. Once it is, its first prompt becomes the object, and is queued like any other.
    NewAgent(Option<Prompt>),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Prompt {
    pub mark: PromptMark,
    /// It is set only while the prompt is queued, so that the text is kept no longer.
    pub waiting: Option<Waiting>,
    /// The turn that it began.
    pub turn: Option<TurnId>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Waiting {
    pub text: String,
    /// Its place among all queued prompts.
    pub number: u64,
    pub is_held: bool,
    /// A turn that is interrupted after this time holds it.
    pub released_at: Time,
    /// The same moment on the clock that cannot be set. A prompt that was imported has none.
    pub released_uptime: Option<Uptime>,
    /// The end of the interrupted turn after which it was released. That interrupt never holds it again.
    pub released_after: Option<Time>,
    /// Since when it could not go, because it cannot be typed and its agent has lost its bridge.
    pub lacks_bridge_since: Option<Uptime>,
}

impl Waiting {
    pub fn new(text: String, number: u64, now: Uptime) -> Self {
        Self { text, number, released_at: Time::now(), released_uptime: Some(now), ..Self::default() }
    }

    pub fn describe(&self, command_id: &CommandId) -> QueuedPrompt {
        let shown = self.text.floor_char_boundary(SHOWN_BYTES);
        QueuedPrompt {
            command_id: command_id.clone(),
            text: self.text[..shown].to_owned(),
            clipped: shown < self.text.len(),
            held: self.is_held,
        }
    }
}

impl Record {
    pub fn id(&self) -> &CommandId {
        &self.receipt.command_id
    }

    pub fn is_queued(&self) -> bool {
        self.receipt.state == ReceiptState::Queued
    }

    pub fn prompt(&self) -> Option<&Prompt> {
        if let Object::Prompt(prompt) = &self.object { Some(prompt) } else { None }
    }

    pub fn prompt_mut(&mut self) -> Option<&mut Prompt> {
        if let Object::Prompt(prompt) = &mut self.object { Some(prompt) } else { None }
    }

    pub fn waiting(&self) -> Option<&Waiting> {
        self.prompt()?.waiting.as_ref()
    }

    pub fn waiting_mut(&mut self) -> Option<&mut Waiting> {
        self.prompt_mut()?.waiting.as_mut()
    }

    pub fn apply(&mut self, note: Option<String>) {
        if !self.receipt.state.is_final() {
            self.receipt.state = ReceiptState::Applied;
            self.receipt.note = note;
        }
    }

    pub fn drop_because(&mut self, reason: &str, note: impl Into<String>) {
        if self.receipt.state.is_final() {
            return;
        }
        self.receipt.state = ReceiptState::Dropped;
        self.receipt.reason = Some(reason.to_owned());
        self.receipt.note = Some(note.into());
        if let Object::Prompt(prompt) | Object::NewAgent(Some(prompt)) = &mut self.object {
            prompt.waiting = None;
        }
    }

    pub fn drop_for(&mut self, error: &Error) {
        self.drop_because(error.reason().unwrap_or_default(), &error.message);
    }

    /// Two acts on one conversation with the same subject leave the same traces, so the evidence could be either's.
    pub(super) fn subject(&self) -> Option<String> {
        match &self.object {
            Object::Prompt(prompt) => Some(format!("prompt {}", prompt.mark.digest())),
            Object::Turn(id) => Some(format!("turn {id}")),
            Object::Request { id, .. } => Some(format!("request {id}")),
            Object::QueuedPrompt(_) | Object::Pane | Object::NewAgent(_) => None,
        }
    }
}
