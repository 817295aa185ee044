//! One bridge's connection, as lines of JSON, and the process at its other end.

use std::{io, time::Duration};

use serde_json::{Value, json};

use crate::{
    model::{Code, Refusal, text::json_line},
    observation::BridgeReport,
    platform::{
        ipc::Stream,
        lines::{BadLine, LineReader, write_line},
        process,
    },
};

/// The newest version of the bridge protocol. Every earlier version must stay supported.
pub const PROTOCOL_VERSION: u32 = 1;
pub const MAX_SESSION_ID_BYTES: usize = 128;
/// A request to approve an edit contains the whole file.
const MAX_LINE_BYTES: usize = 16 << 20;
/// A bridge that reads nothing for this long is disconnected. It reconnects when it wakes.
const WRITE_TIMEOUT: Duration = Duration::from_secs(30);

pub struct BridgeConnection(LineReader<Stream>);

impl BridgeConnection {
    pub fn new(stream: Stream) -> Self {
        Self(LineReader::new(stream, MAX_LINE_BYTES))
    }

    /// Puts back the byte that was read from the stream before the connection was made.
    pub fn with_first_byte(mut self, first_byte: u8) -> Self {
        self.0.put_back(&[first_byte]);
        self
    }

    /// Returns `None` once the connection has ended. A bad line ends it, since later lines may depend on that one.
    pub async fn next_line(&mut self) -> Option<String> {
        match self.0.next().await? {
            Ok(line) => Some(line),
            Err(bad) => {
                self.refuse(if bad == BadLine::NotText { "malformed" } else { "too_large" }, &bad.to_string()).await;
                None
            }
        }
    }

    pub async fn write(&mut self, message: &Value) -> io::Result<()> {
        tokio::time::timeout(WRITE_TIMEOUT, write_line(self.0.get_mut(), json_line(message))).await?
    }

    pub async fn refuse_provider(mut self) {
        self.refuse("unsupported_provider", "no bridge of that agent speaks in lines").await;
    }

    /// Tells the bridge why the connection is about to be closed.
    pub async fn refuse(&mut self, reason: &str, message: &str) {
        tracing::debug!(reason, message, "refusing a bridge");
        let _ = self.write(&json!({ "error": Code::InvalidRequest.because(reason, message) })).await;
    }
}

/// The agent's process behind a bridge.
pub struct BridgedProcess {
    agent_pid: u32,
    ancestors: Vec<u32>,
}

impl BridgedProcess {
    pub fn of(agent_pid: u32) -> Self {
        Self { agent_pid, ancestors: process::ancestors(agent_pid) }
    }

    /// Finds the agent behind a bridge that runs as the agent's child process.
    pub fn parent_of(pid: u32) -> Option<Self> {
        let ancestors = process::ancestors(pid);
        let (agent_pid, ancestors) = ancestors.split_first()?;
        Some(Self { agent_pid: *agent_pid, ancestors: ancestors.to_vec() })
    }

    pub fn pid(&self) -> u32 {
        self.agent_pid
    }

    /// A report with no state and no supported actions.
    pub fn empty_report(&self) -> BridgeReport {
        BridgeReport { agent_pid: self.agent_pid, ancestors: self.ancestors.clone(), ..BridgeReport::default() }
    }

    pub fn unavailable_report(&self, refusal: Refusal) -> BridgeReport {
        BridgeReport { unavailable: Some(refusal), ..self.empty_report() }
    }
}
