//! JSON-RPC over the daemon's WebSocket.

use std::{fmt::Display, path::Path, time::Duration};

use futures_util::{SinkExt, StreamExt};
use serde::Deserialize;
use serde_json::Value;
use tokio::time::{Instant, timeout, timeout_at};
use tokio_tungstenite::{
    WebSocketStream, client_async_with_config,
    tungstenite::{self, protocol::WebSocketConfig},
};

use crate::{
    model::{Refusal, text::inert_line},
    platform::ipc,
};

/// After this much silence the daemon is pinged, and after as much again the connection counts as lost.
const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(6);
/// One message may hold a whole turn, with its commands' output.
const MAX_MESSAGE_BYTES: usize = 64 << 20;
pub const DELTA_METHOD: &str = "item/agentMessage/delta";
/// The daemon would send these for every token. We use only the first, and only while someone watches.
pub const UNWANTED_NOTIFICATIONS: &[&str] = &[
    DELTA_METHOD,
    "item/plan/delta",
    "item/reasoning/summaryTextDelta",
    "item/reasoning/summaryPartAdded",
    "item/reasoning/textDelta",
    "item/commandExecution/outputDelta",
    "item/fileChange/outputDelta",
    "turn/diff/updated",
];

/// A reply, a notification or a request from the daemon.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct DaemonMessage {
    pub id: Option<Value>,
    pub method: Option<String>,
    pub params: Value,
    pub result: Value,
    pub error: Option<DaemonError>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct DaemonError {
    pub code: i64,
    pub message: String,
}

impl DaemonError {
    /// Whether the call certainly had no effect. After any other error, such as an internal one, it may have had.
    pub fn is_rejection(&self) -> bool {
        const OVERLOADED: i64 = -32001;
        matches!(self.code, -32602..=-32600 | OVERLOADED)
    }
}

pub fn not_answering(cause: impl Display) -> Refusal {
    Refusal::new("bridge_silent", format!("Codex's daemon is not answering: {cause}"))
}

pub fn unsupported(why: impl Display) -> Refusal {
    let why = inert_line(&why.to_string(), 200);
    Refusal::new("unsupported_version", format!("this version of Codex cannot be controlled: {why}"))
}

pub struct DaemonSocket {
    stream: WebSocketStream<ipc::Stream>,
    silence_deadline: Instant,
    awaits_pong: bool,
}

impl DaemonSocket {
    pub async fn connect(socket: &Path) -> Result<Self, Refusal> {
        let config = WebSocketConfig::default().read_buffer_size(16 << 10).max_frame_size(Some(MAX_MESSAGE_BYTES));
        let handshake = async {
            let stream = ipc::connect(socket).await.map_err(not_answering)?;
            client_async_with_config("ws://localhost/", stream, Some(config)).await.map_err(not_answering)
        };
        let (stream, _) = timeout(HEARTBEAT_INTERVAL, handshake).await.map_err(not_answering)??;
        Ok(Self { stream, silence_deadline: Instant::now() + HEARTBEAT_INTERVAL, awaits_pong: false })
    }

    pub async fn send(&mut self, message: &Value) -> Result<(), Refusal> {
        self.write(tungstenite::Message::text(message.to_string())).await
    }

    async fn write(&mut self, frame: tungstenite::Message) -> Result<(), Refusal> {
        timeout(HEARTBEAT_INTERVAL, self.stream.send(frame)).await.map_err(not_answering)?.map_err(not_answering)
    }

    /// This method is safe to cancel.
    pub async fn next(&mut self) -> Result<DaemonMessage, Refusal> {
        loop {
            let Ok(frame) = timeout_at(self.silence_deadline, self.stream.next()).await else {
                if self.awaits_pong {
                    return Err(not_answering("it is silent"));
                }
                self.awaits_pong = true;
                self.silence_deadline = Instant::now() + HEARTBEAT_INTERVAL;
                self.write(tungstenite::Message::Ping(Default::default())).await?;
                continue;
            };
            self.awaits_pong = false;
            self.silence_deadline = Instant::now() + HEARTBEAT_INTERVAL;
            if let tungstenite::Message::Text(text) =
                frame.ok_or_else(|| not_answering("it has hung up"))?.map_err(not_answering)?
            {
                return serde_json::from_str(&text).map_err(unsupported);
            }
        }
    }
}
