//! Calling herdr over its socket. herdr expects a new connection for each request.

use std::{path::Path, time::Duration};

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{error::HerdrError, wire};
use crate::platform::{ipc, lines::LineReader};

/// This is short enough that a frozen herdr is reported before its rows are 10 s old.
const REPLY_TIMEOUT: Duration = Duration::from_secs(5);
/// A snapshot takes about 1 KiB a pane.
const MAX_LINE_BYTES: usize = 8 << 20;

pub type HerdrConnection = LineReader<ipc::Stream>;

/// Sends a request and reads its reply. The connection is returned for the one method that streams.
pub async fn open<T: DeserializeOwned>(
    socket: &Path,
    method: &str,
    params: Value,
) -> Result<(T, HerdrConnection), HerdrError> {
    // The request is built before connecting, because herdr sleeps for 100 ms if it accepts and finds no request.
    let request = json!({ "id": "spyglass", "method": method, "params": params }).to_string() + "\n";
    let exchange = async {
        let mut stream = ipc::connect(socket).await.map_err(|error| HerdrError::from_connect_error(socket, error))?;
        ipc::write_first(&mut stream, request.as_bytes())
            .await
            .map_err(|error| HerdrError::NoAnswer(error.to_string()))?;
        let mut connection = LineReader::new(stream, MAX_LINE_BYTES);
        let line = connection.next().await.ok_or_else(|| HerdrError::NoAnswer("it hung up".to_owned()))?;
        Ok((wire::parse_reply(&line.map_err(|bad_line| HerdrError::BadReply(bad_line.to_string()))?)?, connection))
    };
    tokio::time::timeout(REPLY_TIMEOUT, exchange)
        .await
        .unwrap_or_else(|_| Err(HerdrError::NoAnswer(format!("no reply in {} s", REPLY_TIMEOUT.as_secs()))))
}

pub async fn call<T: DeserializeOwned>(socket: &Path, method: &str, params: Value) -> Result<T, HerdrError> {
    Ok(open(socket, method, params).await?.0)
}

#[cfg(all(test, unix))]
mod tests {
    use std::{io::Read, os::unix::net::UnixListener};

    use futures_util::FutureExt;

    use super::*;

    /// Otherwise herdr would accept, find nothing, and sleep for 100 ms.
    #[tokio::test]
    async fn a_request_is_written_before_any_other_task_can_run() {
        let folder = tempfile::tempdir_in("/tmp").unwrap();
        let socket = folder.path().join("herdr.sock");
        let listener = UnixListener::bind(&socket).unwrap();
        assert!(call::<Value>(&socket, "agent.list", json!({})).now_or_never().is_none());
        let mut request = String::new();
        listener.accept().unwrap().0.read_to_string(&mut request).unwrap();
        assert!(request.contains("agent.list") && request.ends_with('\n'), "{request:?}");
    }
}
