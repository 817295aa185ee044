//! Turns, and what an agent asks of a person during one.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{RequestId, Time, TurnId};

/// The work that one prompt began.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Turn {
    pub id: TurnId,
    /// True unless we sent the turn's prompt through the agent's bridge.
    pub external: bool,
}

/// How the newest finished turn ended, by the agent's own record.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LastTurn {
    pub outcome: TurnOutcome,
    /// The agent's own words for a failure.
    pub error: Option<String>,
    pub ended_at: Option<Time>,
    /// The transcript entry of the newest prompt that this turn dealt with, where that is known.
    pub prompt_id: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum TurnOutcome {
    Completed,
    Failed,
    #[serde(other)]
    Interrupted,
}

/// Something that an agent waits for a person to decide.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Request {
    pub id: RequestId,
    pub kind: RequestKind,
    pub tool: Option<String>,
    /// The call in the transcript that it is about, where that is known.
    pub tool_call_id: Option<String>,
    /// The command, path, address, question or plan: verbatim, line breaks included.
    pub text: String,
    /// The change that an edit would make, verbatim.
    pub diff: Option<String>,
    pub questions: Vec<Question>,
    /// A subagent asks, not the main agent.
    pub subagent: bool,
    /// Whether it can be answered through us. If not, only the agent's terminal can.
    pub answerable: bool,
    /// `text` or `diff` was cut, so it can only be denied.
    pub clipped: bool,
    pub asked_at: Option<Time>,
}

impl Request {
    /// Whether the agent's record shows that the agent waits, but not for what.
    pub fn is_undescribed(&self) -> bool {
        self.text.is_empty() && self.diff.is_none() && self.questions.is_empty()
    }

    /// The words that follow "waits for". They include the tool's name, which is untrusted text.
    pub fn label(&self) -> String {
        let what = match (self.kind, &self.tool) {
            (RequestKind::Approval, Some(tool)) => format!("approval ({tool})"),
            (RequestKind::Approval, None) => "approval".to_owned(),
            (RequestKind::Plan, _) => "approval of a plan".to_owned(),
            (RequestKind::Question, _) if self.is_undescribed() => "an answer to a dialog".to_owned(),
            (RequestKind::Question, _) => "an answer".to_owned(),
        };
        if self.subagent { format!("{what}, in a subagent") } else { what }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum RequestKind {
    #[default]
    Approval,
    Plan,
    #[serde(other)]
    Question,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Question {
    pub text: String,
    pub options: Vec<String>,
    /// More than one option may be chosen.
    pub multiple: bool,
    /// An answer need not be one of the options.
    pub free_text: bool,
}

impl Question {
    /// Says how many options may be chosen, if the question has any.
    pub fn answer_hint(&self) -> Option<String> {
        let count = if self.multiple { "any of these" } else { "one of these" };
        let other = if self.free_text { ", or your own words" } else { "" };
        (!self.options.is_empty()).then(|| format!("{count}{other}"))
    }

    /// Whether `text` says nothing but these questions.
    pub fn make_up_text(questions: &[Self], text: &str) -> bool {
        questions.iter().map(|question| question.text.as_str()).collect::<Vec<_>>().join("\n") == text
    }
}
