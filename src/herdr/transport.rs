//! One request on one connection, as herdr wants it.

use std::{io, path::Path, time::Duration};

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::wire::{self, Refusal};
use crate::{
    model::{Availability, Problem, text::inert_line},
    platform::{ipc, lines::LineReader},
};

/// Short enough that a frozen herdr is reported before its rows are 10 s old.
const TIMEOUT: Duration = Duration::from_secs(5);
/// A snapshot takes about 1 KiB a pane.
const MAX_LINE_BYTES: usize = 8 << 20;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Failure {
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
    Refused(Refusal),
}

impl Failure {
    pub fn availability(&self) -> Availability {
        if matches!(self, Self::NotListening | Self::NotASocket(_)) {
            Availability::Offline
        } else {
            Availability::Stale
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

    fn of_connecting(socket: &Path, error: io::Error) -> Self {
        match error.kind() {
            // On Windows that file is how it should be.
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

pub type Connection = LineReader<ipc::Stream>;

/// Sends a request and reads its reply. The connection is returned for the one method that streams.
pub async fn open<T: DeserializeOwned>(socket: &Path, method: &str, params: Value) -> Result<(T, Connection), Failure> {
    // Built first: herdr sleeps for 100 ms if the request is not there when it accepts.
    let request = json!({ "id": "spyglass", "method": method, "params": params }).to_string() + "\n";
    let exchange = async {
        let mut stream = ipc::connect(socket).await.map_err(|error| Failure::of_connecting(socket, error))?;
        ipc::write_first(&mut stream, request.as_bytes())
            .await
            .map_err(|error| Failure::NoAnswer(error.to_string()))?;
        let mut connection = LineReader::new(stream, MAX_LINE_BYTES);
        let line = connection.next().await.ok_or_else(|| Failure::NoAnswer("it hung up".to_owned()))?;
        Ok((wire::reply(&line.map_err(|bad| Failure::BadReply(bad.to_string()))?)?, connection))
    };
    tokio::time::timeout(TIMEOUT, exchange)
        .await
        .unwrap_or_else(|_| Err(Failure::NoAnswer(format!("no reply in {} s", TIMEOUT.as_secs()))))
}

pub async fn call<T: DeserializeOwned>(socket: &Path, method: &str, params: Value) -> Result<T, Failure> {
    Ok(open(socket, method, params).await?.0)
}
