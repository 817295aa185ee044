//! Whether a row's screen and transcript can be read, and why not.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Views {
    pub terminal: View,
    pub transcript: View,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct View {
    pub available: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<Reason>,
}

impl View {
    pub const AVAILABLE: Self = Self { available: true, reason: None };

    pub fn unavailable(reason: Reason) -> Self {
        Self { available: false, reason: Some(reason) }
    }
}

/// Why a view cannot be read.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::AsRefStr,
    strum::EnumString,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Reason {
    NoNativeId,
    UnsupportedProvider,
    NotFound,
    InvalidNativeId,
    NotOnScreen,
    Ended,
    Offline,
    #[serde(other)]
    Unreadable,
}

impl Reason {
    pub fn explanation(self) -> &'static str {
        match self {
            Self::NoNativeId => "the agent's session id is not known",
            Self::UnsupportedProvider => "there is no reader for this agent's files",
            Self::NotFound => "no transcript file was found in this environment; agents write it with the first prompt",
            Self::Unreadable => "the transcript file cannot be read or understood",
            Self::InvalidNativeId => "the reported session id is not a valid one",
            Self::NotOnScreen => "no pane is showing this conversation",
            Self::Ended => "the conversation has ended",
            Self::Offline => "its herdr session or environment is not answering",
        }
    }
}
