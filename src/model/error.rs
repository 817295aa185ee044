use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{CommandId, Reason};

/// Ends the message of a refusal. A caller that embeds the message in another removes this suffix.
pub const NOTHING_WAS_DONE: &str = "; nothing was done";

/// The exit code of an act that may or may not have happened.
pub const UNCONFIRMED_EXIT_CODE: u8 = 8;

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
    EnvironmentError,
    Timeout,
    Blocked,
    Ended,
    NotFound,
    AmbiguousTarget,
    StateConflict,
    #[serde(other)]
    ServerError,
}

/// The reasons that code branches on, beside a view's [`Reason`]. Every other reason is only ever shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::AsRefStr, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum ErrorCause {
    /// A stated limit was reached. Trying again later will work.
    Busy,
    ConnectionLost,
    AlreadyRunning,
    /// The folder in which an agent should start does not exist.
    NoSuchDirectory,
    /// t3code could not be asked about a credential, which may well be good.
    #[strum(serialize = "t3code_unreachable")]
    T3codeUnreachable,
}

impl Code {
    pub fn because(self, reason: impl AsRef<str>, message: impl Into<String>) -> Error {
        Error { code: self, message: message.into(), details: Map::new() }.with("reason", reason.as_ref())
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

    /// Marks this as an error after which the act may have happened, so that nobody repeats it under a new id.
    pub fn unconfirmed(self, command_id: &CommandId) -> Self {
        if self.may_have_happened() {
            return self;
        }
        // What follows a semicolon is advice, such as "try again", which assumes that nothing has happened.
        let cause = self.message.split(';').next().unwrap_or_default();
        let message = format!(
            "{cause}. The act may have happened; its command id is {command_id}, under which it never happens twice"
        );
        Self { message, ..self }.with("unconfirmed", true).with("command_id", command_id)
    }

    pub fn may_have_happened(&self) -> bool {
        self.details.get("unconfirmed") == Some(&Value::Bool(true))
    }

    pub fn exit_code(&self) -> u8 {
        if self.may_have_happened() { UNCONFIRMED_EXIT_CODE } else { self.code.exit_code() }
    }

    pub fn reason(&self) -> Option<&str> {
        self.details.get("reason")?.as_str()
    }

    pub fn cause(&self) -> Option<ErrorCause> {
        self.reason()?.parse().ok()
    }

    /// Why a view cannot be read, if that is what this error says.
    pub fn view_reason(&self) -> Option<Reason> {
        match self.code {
            Code::TranscriptUnavailable | Code::TerminalUnavailable => self.reason()?.parse().ok(),
            _ => None,
        }
    }

    pub fn no_transcript(reason: Reason) -> Self {
        Code::TranscriptUnavailable.because(reason, format!("no transcript: {}", reason.explanation()))
    }

    pub fn no_terminal(reason: Reason) -> Self {
        Code::TerminalUnavailable.because(reason, format!("no terminal view: {}", reason.explanation()))
    }

    pub fn command_id_reused() -> Self {
        Code::InvalidRequest.because("command_id_reused", "that command_id was used for another act; choose a new one")
    }

    pub fn busy(what: &str, limit: usize) -> Self {
        Code::ServerError
            .because(ErrorCause::Busy, format!("too many {what} at once (the limit is {limit}); try again shortly"))
            .with("limit", limit)
    }

    /// A file or directory that we need cannot be used.
    pub fn file(action: &str, path: &std::path::Path, cause: impl std::fmt::Display) -> Self {
        Code::EnvironmentError.because("file_error", format!("cannot {action} {}: {cause}", path.display()))
    }
}
