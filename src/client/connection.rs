//! A typed client of one of the sidecar's sockets. After a loss it connects again with the next call.

use std::{sync::Arc, time::Duration};

use serde::de::DeserializeOwned;

use crate::{
    model::{
        Call, Cause, Code, Conversation, Error, GetParams, Reply, Result, Screen, ScreenFormat, TerminalParams,
        TranscriptPage, TranscriptParams,
    },
    platform::{
        Dirs,
        ipc::{Address, Stream},
        lines::{LineReader, write_line},
    },
};

/// Longer than any read or act takes, a peer's included.
const REPLY_TIMEOUT: Duration = Duration::from_secs(40);
pub const MAX_REPLY_BYTES: usize = 256 << 20;

pub struct Client {
    address: Address,
    connection: Option<LineReader<Stream>>,
}

pub fn lost(cause: impl std::fmt::Display) -> Error {
    Code::EnvironmentError.because(Cause::ConnectionLost, format!("lost the connection to the sidecar: {cause}"))
}

impl Client {
    /// Of the read channel.
    pub fn reading(dirs: &Dirs) -> Self {
        Self { address: Address::api(dirs), connection: None }
    }

    /// Of the control table.
    pub fn acting(dirs: &Dirs) -> Self {
        Self { address: Address::control(dirs), connection: None }
    }

    /// Safe to cancel: the connection goes with the call, so no later one gets its reply.
    pub async fn call<C: Call>(&mut self, params: C) -> Result<C::Output> {
        let mut connection = match self.connection.take() {
            Some(connection) => connection,
            None => LineReader::new(self.address.connect().await.map_err(lost)?, MAX_REPLY_BYTES),
        };
        // A refusal may be waiting even though the write fails.
        let _ = write_line(connection.get_mut(), params.request(1).to_string()).await;
        let reply = tokio::time::timeout(REPLY_TIMEOUT, next_reply(&mut connection)).await;
        let reply = reply.map_err(|_| lost("it did not answer"))??;
        self.connection = Some(connection);
        reply.outcome()
    }

    /// The next event of a subscription. Safe to cancel.
    pub async fn next<T: DeserializeOwned>(&mut self) -> Result<T> {
        next_reply(self.connection.as_mut().ok_or_else(|| lost("it has stopped"))?).await?.outcome()
    }

    pub async fn conversation(&mut self, target: &str) -> Result<Conversation> {
        let found = self.call(GetParams { target: target.to_owned() }).await?;
        Ok(Arc::unwrap_or_clone(found.conversation))
    }

    pub async fn screen(&mut self, target: &str, format: ScreenFormat) -> Result<Screen> {
        self.call(TerminalParams { target: target.to_owned(), format: Some(format) }).await
    }

    /// The newest entries, or the newest of those older than `before`.
    pub async fn page(&mut self, target: &str, limit: u32, before: Option<String>) -> Result<TranscriptPage> {
        let target = target.to_owned();
        self.call(TranscriptParams { target, limit: Some(limit), before, ..TranscriptParams::default() }).await
    }

    pub async fn page_after(&mut self, target: &str, after: &str) -> Result<TranscriptPage> {
        let target = target.to_owned();
        self.call(TranscriptParams { target, after: Some(after.to_owned()), ..TranscriptParams::default() }).await
    }
}

async fn next_reply(connection: &mut LineReader<Stream>) -> Result<Reply> {
    let line = connection.next().await.ok_or_else(|| lost("it has stopped"))?.map_err(lost)?;
    serde_json::from_str(&line).map_err(lost)
}
