//! The ways in which a call to herdr can fail.

use std::{io, path::Path};

use serde::Deserialize;

use crate::model::{Availability, Problem, text::inert_line};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct HerdrRefusal {
    pub code: String,
    pub message: String,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum HerdrError {
    #[error("herdr is not running there")]
    NotListening,
    #[error(
        "{0} is a regular file, not a socket; if it is Windows herdr's marker, run a sidecar on Windows and add it as a peer"
    )]
    NotASocket(String),
    #[error("herdr did not answer: {0}")]
    NoAnswer(String),
    #[error("herdr's reply cannot be understood: {0}")]
    BadReply(String),
    #[error("herdr refused: {} ({})", inert_line(&.0.message, 200), inert_line(&.0.code, 60))]
    Refused(HerdrRefusal),
}

impl HerdrError {
    pub fn availability(&self) -> Availability {
        match self {
            Self::NotListening | Self::NotASocket(_) => Availability::Offline,
            _ => Availability::Stale,
        }
    }

    pub fn problem(&self) -> Problem {
        let kind = match self {
            Self::NotListening => "not_running",
            Self::NotASocket(_) => "not_a_socket",
            Self::NoAnswer(_) => "not_answering",
            Self::BadReply(_) => "bad_reply",
            Self::Refused(_) => "refused",
        };
        Problem::new(kind, self.to_string())
    }

    pub(super) fn from_connect_error(socket: &Path, error: io::Error) -> Self {
        match error.kind() {
            // On Windows a regular file at the socket's path is normal.
            _ if crate::platform::SOCKETS_ARE_FILES && socket.is_file() => {
                Self::NotASocket(socket.display().to_string())
            }
            io::ErrorKind::NotFound | io::ErrorKind::ConnectionRefused | io::ErrorKind::NotADirectory => {
                Self::NotListening
            }
            _ => Self::NoAnswer(error.to_string()),
        }
    }
}
