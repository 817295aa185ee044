//! A typed client of one of the sidecar's sockets. If the connection is lost, the next call reconnects.

use std::{sync::Arc, time::Duration};

use serde::de::{DeserializeOwned, IgnoredAny};

use crate::{
    model::{
        Call, Code, Conversation, DeclareParams, Error, ErrorCause, GetParams, ListParams, Reply, Result, Screen,
        ScreenFormat, TerminalParams, TranscriptPage, TranscriptParams,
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

pub struct SidecarClient {
    address: Address,
    connection: Option<LineReader<Stream>>,
    /// Sent first on each new connection.
    declaration: Option<DeclareParams>,
}

pub fn connection_lost(cause: impl std::fmt::Display) -> Error {
    Code::EnvironmentError.because(ErrorCause::ConnectionLost, format!("lost the connection to the sidecar: {cause}"))
}

impl SidecarClient {
    pub fn for_read_socket(dirs: &Dirs) -> Self {
        Self { address: Address::api(dirs), connection: None, declaration: None }
    }

    pub fn for_control_socket(dirs: &Dirs) -> Self {
        Self { address: Address::control(dirs), connection: None, declaration: None }
    }

    pub fn with_declaration(self, declaration: Option<DeclareParams>) -> Self {
        Self { declaration, ..self }
    }

    /// Connects now and not with the next call, so that the caller can tell that nothing of that call was sent.
    pub async fn connect(&mut self) -> Result<()> {
        self.connection = Some(self.take_connection().await?);
        Ok(())
    }

    pub async fn take_connection(&mut self) -> Result<LineReader<Stream>> {
        if let Some(connection) = self.connection.take() {
            return Ok(connection);
        }
        let mut connection = LineReader::new(self.address.connect().await.map_err(connection_lost)?, MAX_REPLY_BYTES);
        if let Some(declaration) = &self.declaration {
            exchange(&mut connection, declaration.request(1)).await?.outcome::<IgnoredAny>()?;
        }
        Ok(connection)
    }

    /// Safe to cancel: a cancelled call drops the connection, so a later call cannot receive its reply.
    pub async fn call<C: Call>(&mut self, params: C) -> Result<C::Output> {
        let request = params.request(1);
        let mut connection = self.take_connection().await?;
        let reply = exchange(&mut connection, request).await?;
        self.connection = Some(connection);
        reply.outcome()
    }

    /// The next event of a subscription. Safe to cancel.
    pub async fn next<T: DeserializeOwned>(&mut self) -> Result<T> {
        next_reply(self.connection.as_mut().ok_or_else(|| connection_lost("it has stopped"))?).await?.outcome()
    }

    pub async fn conversation(&mut self, target: &str) -> Result<Conversation> {
        let found = self.call(GetParams { target: target.to_owned() }).await?;
        Ok(Arc::unwrap_or_clone(found.conversation))
    }

    /// Like `conversation`, but a target that also fits a peer's row means our own, as it does to an act.
    /// The act must still be sent with `target`, so that the sidecar decides.
    pub async fn conversation_to_act_on(&mut self, target: &str) -> Result<Conversation> {
        let error = match self.conversation(target).await {
            Err(error) if error.code == Code::AmbiguousTarget => error,
            found => return found,
        };
        let own = ListParams { environment: Some("local".to_owned()), all: Some(true), ..ListParams::default() };
        let mut rows = self.call(own).await?.conversations;
        let candidates = error.details.get("candidates").and_then(|list| list.as_array()).cloned().unwrap_or_default();
        rows.retain(|row| candidates.iter().any(|candidate| candidate["id"] == row.id.to_string()));
        match &rows[..] {
            [row] => Ok(Conversation::clone(row)),
            _ => Err(error),
        }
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

async fn exchange(connection: &mut LineReader<Stream>, request: serde_json::Value) -> Result<Reply> {
    // A refusal may be waiting even though the write fails.
    let _ = write_line(connection.get_mut(), request.to_string()).await;
    tokio::time::timeout(REPLY_TIMEOUT, next_reply(connection))
        .await
        .map_err(|_| connection_lost("it did not answer"))?
}

async fn next_reply(connection: &mut LineReader<Stream>) -> Result<Reply> {
    let line = connection.next().await.ok_or_else(|| connection_lost("it has stopped"))?.map_err(connection_lost)?;
    serde_json::from_str(&line).map_err(connection_lost)
}
