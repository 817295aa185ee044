//! A connection to the sidecar's local socket.

use std::{sync::Arc, time::Duration};

use serde::{Serialize, de::DeserializeOwned};

use crate::{
    model::{
        Code, Conversation, Error, Found, GetParams, Method, Reply, Result, Screen, ScreenFormat, TerminalParams,
        TranscriptPage, TranscriptParams,
    },
    platform::{
        Dirs,
        ipc::Stream,
        lines::{LineReader, write_line},
    },
    sidecar::api_address,
};

/// Longer than any read takes, a peer's included.
const REPLY_TIMEOUT: Duration = Duration::from_secs(30);
pub const MAX_REPLY_BYTES: usize = 256 << 20;
const LOST: &str = "connection_lost";

pub struct Client(LineReader<Stream>);

pub fn lost(cause: impl std::fmt::Display) -> Error {
    Code::EnvironmentError.because(LOST, format!("lost the connection to the sidecar: {cause}"))
}

pub fn is_lost(error: &Error) -> bool {
    error.reason() == Some(LOST)
}

impl Client {
    pub async fn connect(dirs: &Dirs) -> Result<Self> {
        Ok(Self(LineReader::new(api_address(dirs).connect().await.map_err(lost)?, MAX_REPLY_BYTES)))
    }

    pub async fn call<T: DeserializeOwned>(&mut self, method: Method, params: impl Serialize) -> Result<T> {
        // A refusal may be waiting even though the write fails.
        let _ = write_line(self.0.get_mut(), method.request(1, params).to_string()).await;
        tokio::time::timeout(REPLY_TIMEOUT, self.next()).await.map_err(|_| lost("it did not answer"))?
    }

    /// The next reply, or the next event of a subscription. Safe to cancel.
    pub async fn next<T: DeserializeOwned>(&mut self) -> Result<T> {
        let line = self.0.next().await.ok_or_else(|| lost("it has stopped"))?.map_err(lost)?;
        serde_json::from_str::<Reply>(&line).map_err(lost)?.outcome()
    }

    pub async fn conversation(&mut self, target: &str) -> Result<Conversation> {
        Ok(Arc::unwrap_or_clone(
            self.call::<Found>(Method::Get, GetParams { target: target.to_owned() }).await?.conversation,
        ))
    }

    pub async fn screen(&mut self, target: &str, format: ScreenFormat) -> Result<Screen> {
        self.call(Method::Terminal, TerminalParams { target: target.to_owned(), format: Some(format) }).await
    }

    /// The newest entries, or the newest of those older than `before`.
    pub async fn page(&mut self, target: &str, limit: u32, before: Option<String>) -> Result<TranscriptPage> {
        self.call(
            Method::Transcript,
            TranscriptParams { target: target.to_owned(), limit: Some(limit), before, ..TranscriptParams::default() },
        )
        .await
    }

    pub async fn page_after(&mut self, target: &str, after: &str) -> Result<TranscriptPage> {
        self.call(
            Method::Transcript,
            TranscriptParams {
                target: target.to_owned(),
                after: Some(after.to_owned()),
                ..TranscriptParams::default()
            },
        )
        .await
    }
}
