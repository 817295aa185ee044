//! The stored record of one act, which is what makes a repeated `command_id` do nothing.

use serde::{Deserialize, Serialize};

use super::{actor::Actor, uptime::Uptime};
use crate::model::{
    AuditLine, CommandId, Decision, Error, PromptMark, QueuedPrompt, Receipt, ReceiptState, RequestId, Time, TurnId,
    split_attachments,
};

/// How much of a queued prompt its row shows, since every event about the row repeats it.
const MAX_SHOWN_BYTES: usize = 4 << 10;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ActRecord {
    pub receipt: Receipt,
    /// The digest of the method and its parameters, which tells a repeat from a reuse of the id.
    pub digest: String,
    pub actor: Actor,
    /// The fields that all of this act's lines in the audit log share.
    #[serde(rename = "line")]
    pub audit_line: AuditLine,
    #[serde(rename = "object")]
    pub details: ActDetails,
    /// When the act was sent, or when it was queued if it has not been sent.
    pub sent_at: Uptime,
}

/// What an act refers to, in enough detail to infer its outcome from the agent's row and transcript.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ActDetails {
    Prompt(StoredPrompt),
    QueuedPrompt(CommandId),
    Turn(TurnId),
    Request {
        id: RequestId,
        tool_call_id: Option<String>,
        decision: Decision,
    },
    Pane,
    /// The agent's record cannot prove this act later, so only its own run settles it.
    Unprovable,
    /// A `run` whose agent is not ready yet. Once it is, this becomes `Prompt`, and is queued like any other prompt.
    NewAgent(Option<StoredPrompt>),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct StoredPrompt {
    pub mark: PromptMark,
    /// This is set only while the prompt is queued, so that its text is not kept any longer.
    #[serde(rename = "waiting")]
    pub queue_entry: Option<QueueEntry>,
    /// The turn that the prompt began.
    pub turn: Option<TurnId>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct QueueEntry {
    /// The text as it is sent, with the lines that name its attachments.
    pub text: String,
    /// The ids of its uploads, which are not erased while it waits.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<String>,
    /// The prompt's position among all queued prompts.
    pub number: u64,
    pub is_held: bool,
    /// The prompt is held if a turn is interrupted after this time.
    pub released_at: Time,
    /// `released_at` as an uptime, which a change of the date does not affect. An imported prompt has none.
    pub released_uptime: Option<Uptime>,
    /// When the last interrupted turn before the release ended. That interrupt never holds the prompt again.
    pub released_after: Option<Time>,
    /// Since when the prompt has been stuck because it cannot be typed and its agent has lost its bridge.
    pub lacks_bridge_since: Option<Uptime>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub schedule: Option<Box<Schedule>>,
    /// Someone has asked to send it now, so it waits for no other queued prompt.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub goes_first: bool,
}

/// The time for which a prompt waits, and what is needed to notice a prompt that is typed at the terminal meanwhile.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Schedule {
    pub not_before: Time,
    /// The transcript's cursor up to which no prompt was typed. There is none until there is a transcript.
    pub cursor: Option<String>,
    /// No prompt was typed before this time. It stands in for a cursor that cannot be used.
    pub checked_until: Time,
    /// The prompts that we have sent meanwhile, and have yet to see in the transcript.
    pub own_prompts: Vec<(CommandId, PromptMark)>,
    /// Whether the agent was in a turn when the prompt was queued, and that turn's id if it was known.
    pub was_busy: bool,
    pub turn: Option<TurnId>,
    /// A prompt has been typed, which holds this one.
    pub is_held_by_typing: bool,
}

impl QueueEntry {
    /// The number of the first prompt of a `run`, which is below that of any other prompt.
    pub const FIRST_PROMPT: u64 = 0;

    pub fn new(text: String, number: u64, now: Uptime) -> Self {
        Self { text, number, released_at: Time::now(), released_uptime: Some(now), ..Self::default() }
    }

    pub fn is_held_by_typing(&self) -> bool {
        self.schedule.as_ref().is_some_and(|schedule| schedule.is_held_by_typing)
    }

    pub fn not_before(&self) -> Option<Time> {
        self.schedule.as_ref().map(|schedule| schedule.not_before)
    }

    /// Whether it is not held, and its time has come if it has one.
    pub fn may_go(&self, now: Time) -> bool {
        !self.is_held && self.not_before().is_none_or(|time| time <= now)
    }

    pub fn describe(&self, command_id: &CommandId) -> QueuedPrompt {
        let (text, attachments) = split_attachments(&self.text);
        let shown = text.floor_char_boundary(MAX_SHOWN_BYTES);
        QueuedPrompt {
            command_id: command_id.clone(),
            text: text[..shown].to_owned(),
            clipped: shown < text.len(),
            held: self.is_held,
            held_by_typing: self.is_held_by_typing(),
            not_before: self.not_before(),
            attachments,
        }
    }
}

impl ActRecord {
    pub fn id(&self) -> &CommandId {
        &self.receipt.command_id
    }

    pub fn is_queued(&self) -> bool {
        self.receipt.state == ReceiptState::Queued
    }

    pub fn prompt(&self) -> Option<&StoredPrompt> {
        if let ActDetails::Prompt(prompt) = &self.details { Some(prompt) } else { None }
    }

    pub fn prompt_mut(&mut self) -> Option<&mut StoredPrompt> {
        if let ActDetails::Prompt(prompt) = &mut self.details { Some(prompt) } else { None }
    }

    pub fn queue_entry(&self) -> Option<&QueueEntry> {
        self.prompt()?.queue_entry.as_ref()
    }

    pub fn queue_entry_mut(&mut self) -> Option<&mut QueueEntry> {
        self.prompt_mut()?.queue_entry.as_mut()
    }

    pub fn schedule(&self) -> Option<&Schedule> {
        self.queue_entry()?.schedule.as_deref()
    }

    pub fn schedule_mut(&mut self) -> Option<&mut Schedule> {
        self.queue_entry_mut()?.schedule.as_deref_mut()
    }

    pub fn mark_applied(&mut self, note: Option<String>) {
        if !self.receipt.state.is_final() {
            self.receipt.state = ReceiptState::Applied;
            self.receipt.note = note;
        }
    }

    pub fn mark_dropped(&mut self, reason: &str, note: impl Into<String>) {
        if self.receipt.state.is_final() {
            return;
        }
        self.receipt.state = ReceiptState::Dropped;
        self.receipt.reason = Some(reason.to_owned());
        self.receipt.note = Some(note.into());
        if let ActDetails::Prompt(prompt) | ActDetails::NewAgent(Some(prompt)) = &mut self.details {
            prompt.queue_entry = None;
        }
    }

    pub fn mark_dropped_for(&mut self, error: &Error) {
        self.mark_dropped(error.reason().unwrap_or_default(), &error.message);
    }

    /// Two acts on one conversation with the same subject have the same visible effect, so they compete for the credit.
    pub(super) fn subject(&self) -> Option<String> {
        match &self.details {
            ActDetails::Prompt(prompt) => Some(format!("prompt {}", prompt.mark.digest())),
            ActDetails::Turn(id) => Some(format!("turn {id}")),
            ActDetails::Request { id, .. } => Some(format!("request {id}")),
            ActDetails::QueuedPrompt(_) | ActDetails::Pane | ActDetails::Unprovable | ActDetails::NewAgent(_) => None,
        }
    }
}
