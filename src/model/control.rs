//! What a row says about acting on it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Attachment, CommandId, Time};

/// What can be done to a conversation, by a caller who may act.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Control {
    pub via: Via,
    pub actions: Vec<Action>,
    /// Why an action is missing, such as `no_bridge` or `not_on_screen`.
    pub reason: Option<String>,
    /// The reason in plain words, with the fix.
    pub explanation: Option<String>,
}

impl Control {
    /// Whether the agent's bridge works, but has no way to answer a dialog.
    pub fn has_bridge_that_cannot_answer(&self) -> bool {
        self.reason.as_deref() == Some(Refusal::not_answerable().reason)
    }

    pub fn none(refusal: Refusal) -> Self {
        Self::default().with_refusal(refusal)
    }

    pub fn with_refusal(self, refusal: Refusal) -> Self {
        Self { reason: Some(refusal.reason.to_owned()), explanation: Some(refusal.explanation), ..self }
    }

    /// The refusal of an act that needs a bridge, with what this row knows of why it has none.
    pub fn no_bridge_refusal(&self) -> Refusal {
        let refusal = Refusal::no_bridge();
        Refusal { explanation: self.explanation.clone().unwrap_or(refusal.explanation), ..refusal }
    }

    /// Lists the action, unless it is listed already.
    pub fn add_action(&mut self, action: Action) {
        if !self.actions.contains(&action) {
            self.actions.push(action);
        }
    }

    /// Whether the action goes through the agent's bridge.
    pub fn is_bridged(&self, action: Action) -> bool {
        self.via == Via::Bridge && self.actions.contains(&action)
    }
}

/// Why an act cannot be carried out.
#[derive(Clone, Debug, PartialEq)]
pub struct Refusal {
    pub reason: &'static str,
    pub explanation: String,
}

impl Refusal {
    pub fn new(reason: &'static str, explanation: impl Into<String>) -> Self {
        Self { reason, explanation: explanation.into() }
    }

    /// Whether the cause is temporary, so that the same act may succeed later.
    pub fn is_retryable(&self) -> bool {
        [Self::working(), Self::blocked(), Self::not_on_screen(), Self::no_bridge(), Self::stopped_in_terminal()]
            .iter()
            .any(|known| known.reason == self.reason)
    }

    pub fn no_bridge() -> Self {
        Self::new("no_bridge", "this agent has no bridge")
    }

    pub fn not_supported() -> Self {
        Self::new("not_supported", "this agent has no way to do that from outside its terminal")
    }

    pub fn not_answerable() -> Self {
        Self::new("not_answerable", "only the agent's own terminal can answer this request")
    }

    /// `reason` is what the row of a dialog does, such as "turns approvals off".
    pub fn row_not_offered(reason: &str) -> Self {
        Self::new("not_offered", format!("that row {reason}, so only the terminal can choose it"))
    }

    pub fn request_gone() -> Self {
        Self::new("request_gone", "that request has been answered or withdrawn")
    }

    pub fn agent_broken() -> Self {
        Self::new("agent_broken", "the agent fails every prompt after an internal error; end it, then resume it")
    }

    pub fn turn_over() -> Self {
        Self::new("turn_over", "that turn is over")
    }

    pub fn stopped_in_terminal() -> Self {
        Self::new("stopped_in_terminal", "the agent has just been stopped in its terminal; send the prompt again")
    }

    pub fn working() -> Self {
        Self::new("working", "the agent is working")
    }

    pub fn blocked() -> Self {
        Self::new("blocked", "the agent has a dialog open")
    }

    pub fn draft_would_be_lost() -> Self {
        Self::new("draft_present", "the agent's input box holds text, which would be lost; send or erase it first")
    }

    pub fn not_on_screen() -> Self {
        Self::new("not_on_screen", "no pane is known to be showing this conversation; switch to it in the agent")
    }

    pub fn pane_changed() -> Self {
        Self::new("pane_changed", "the pane no longer holds that conversation")
    }

    pub fn status_unknown() -> Self {
        Self::new("status_unknown", "the agent's status is not known")
    }

    pub fn cannot_attach_image() -> Self {
        let explanation = "an image would not reach this agent's model: that takes a bridge of this version, and a \
                           model that reads images";
        Self::new("cannot_attach_image", explanation)
    }

    pub fn other_environment() -> Self {
        let explanation = "that conversation is in another environment, and peers only read";
        Self::new("other_environment", explanation)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Via {
    /// Through the bridge in the agent's own process.
    Bridge,
    /// By typing into the agent's pane.
    Keys,
    #[default]
    #[serde(other)]
    None,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Action {
    Prompt,
    Interrupt,
    Respond,
    Keys,
    Compact,
    Clear,
    /// `conversation.configure` with a `model`.
    Model,
    /// `conversation.configure` with a `mode`.
    Mode,
    Resume,
    /// `prompt.send` with an image, which reaches the model.
    AttachImage,
    /// `prompt.send` with any other file, whose path the agent is given.
    AttachFile,
    /// From a newer version; never sent by this one.
    #[serde(other)]
    #[schemars(skip)]
    Unknown,
}

/// A prompt that we hold until the agent is idle.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct QueuedPrompt {
    pub command_id: CommandId,
    pub text: String,
    /// `text` is only the start of the prompt.
    pub clipped: bool,
    /// The prompt does not go by itself. Unless it is `held_by_typing`, a turn was interrupted, and the next prompt
    /// frees it.
    pub held: bool,
    /// It is held because a prompt was typed at the terminal while it waited for its time. Only `prompt.send_now`
    /// frees it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub held_by_typing: bool,
    /// It is sent no earlier than this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub not_before: Option<Time>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<Attachment>,
}

impl QueuedPrompt {
    pub fn text_with_attachments(&self) -> String {
        Attachment::list_after(&self.text, &self.attachments)
    }
}
