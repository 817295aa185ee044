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
    model::{Obstacle, text::inert_line},
    platform::ipc,
};

/// After this much silence the daemon is pinged, and after as much again the connection counts as lost.
const HEARTBEAT: Duration = Duration::from_secs(6);
/// One message may hold a whole turn, with its commands' output.
const MAX_MESSAGE_BYTES: usize = 64 << 20;

/// A reply, a notification or a request from the daemon.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Message {
    pub id: Option<Value>,
    pub method: Option<String>,
    pub params: Value,
    pub result: Value,
    pub error: Option<Fault>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Fault {
    pub code: i64,
    pub message: String,
}

impl Fault {
    /// Whether the call certainly had no effect. After any other error, such as an internal one, it may have had.
    pub fn is_rejection(&self) -> bool {
        const OVERLOADED: i64 = -32001;
        matches!(self.code, -32602..=-32600 | OVERLOADED)
    }
}

pub fn silent(cause: impl Display) -> Obstacle {
    Obstacle::new("bridge_silent", format!("Codex's daemon is not answering: {cause}"))
}

pub fn unsupported(why: impl Display) -> Obstacle {
    let why = inert_line(&why.to_string(), 200);
    Obstacle::new("unsupported_version", format!("this version of Codex cannot be controlled: {why}"))
}

pub struct Wire {
    stream: WebSocketStream<ipc::Stream>,
    quiet_until: Instant,
    is_pinged: bool,
}

impl Wire {
    pub async fn connect(socket: &Path) -> Result<Self, Obstacle> {
        let config = WebSocketConfig::default().read_buffer_size(16 << 10).max_frame_size(Some(MAX_MESSAGE_BYTES));
        let handshake = async {
            let stream = ipc::connect(socket).await.map_err(silent)?;
            client_async_with_config("ws://localhost/", stream, Some(config)).await.map_err(silent)
        };
        let (stream, _) = timeout(HEARTBEAT, handshake).await.map_err(silent)??;
        Ok(Self { stream, quiet_until: Instant::now() + HEARTBEAT, is_pinged: false })
    }

    pub async fn send(&mut self, message: &Value) -> Result<(), Obstacle> {
        self.write(tungstenite::Message::text(message.to_string())).await
    }

    async fn write(&mut self, frame: tungstenite::Message) -> Result<(), Obstacle> {
        timeout(HEARTBEAT, self.stream.send(frame)).await.map_err(silent)?.map_err(silent)
    }

    /// This method is safe to cancel.
    pub async fn next(&mut self) -> Result<Message, Obstacle> {
        loop {
            let Ok(frame) = timeout_at(self.quiet_until, self.stream.next()).await else {
                if self.is_pinged {
                    return Err(silent("it is silent"));
                }
                self.is_pinged = true;
                self.quiet_until = Instant::now() + HEARTBEAT;
                self.write(tungstenite::Message::Ping(Default::default())).await?;
                continue;
            };
            self.is_pinged = false;
            self.quiet_until = Instant::now() + HEARTBEAT;
            if let tungstenite::Message::Text(text) = frame.ok_or_else(|| silent("it has hung up"))?.map_err(silent)? {
                return serde_json::from_str(&text).map_err(unsupported);
            }
        }
    }
}
