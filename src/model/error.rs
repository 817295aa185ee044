use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Reason;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The one error shape of every channel and command.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub code: Code,
    /// Names the cause and, where there is one, the fix.
    pub message: String,
    /// `reason` holds the finer cause.
    #[serde(default)]
    pub details: Map<String, Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    InvalidRequest,
    UnknownMethod,
    Unauthorized,
    Forbidden,
    Unsupported,
    TranscriptUnavailable,
    TerminalUnavailable,
    CursorExpired,
    ServerError,
    EnvironmentError,
    Timeout,
    Blocked,
    Ended,
    NotFound,
    AmbiguousTarget,
    StateConflict,
}

impl Code {
    pub fn because(self, reason: &str, message: impl Into<String>) -> Error {
        Error { code: self, message: message.into(), details: Map::new() }.with("reason", reason)
    }

    pub fn exit_code(self) -> u8 {
        match self {
            Self::EnvironmentError => 2,
            Self::Timeout => 3,
            Self::Blocked => 4,
            Self::Ended => 5,
            Self::NotFound | Self::AmbiguousTarget => 6,
            Self::StateConflict => 7,
            _ => 1,
        }
    }
}

impl Error {
    pub fn with(mut self, key: &str, value: impl Serialize) -> Self {
        self.details.insert(key.to_owned(), serde_json::to_value(value).unwrap_or_default());
        self
    }

    pub fn reason(&self) -> Option<&str> {
        self.details.get("reason")?.as_str()
    }

    pub fn no_transcript(reason: Reason) -> Self {
        Code::TranscriptUnavailable.because(&super::word(reason), format!("no transcript: {}", reason.explanation()))
    }

    pub fn no_terminal(reason: Reason) -> Self {
        Code::TerminalUnavailable.because(&super::word(reason), format!("no terminal view: {}", reason.explanation()))
    }

    /// A stated limit was reached. Trying again later will work.
    pub fn busy(what: &str, limit: usize) -> Self {
        Code::ServerError
            .because("busy", format!("too many {what} at once (the limit is {limit}); try again shortly"))
            .with("limit", limit)
    }

    /// A file or directory that we need cannot be used.
    pub fn file(action: &str, path: &std::path::Path, cause: impl std::fmt::Display) -> Self {
        Code::EnvironmentError.because("file_error", format!("cannot {action} {}: {cause}", path.display()))
    }
}
