//! Asking Codex's daemon which terminal loaded a thread. These calls load nothing and subscribe to nothing.

use std::{io, path::Path};

use serde_json::{Value, json};

/// The path is relative to Codex's home.
pub const SOCKET_PATH: &str = "app-server-control/app-server-control.sock";

/// The daemon puts any other client's name in the User-Agent of everyone's requests, and the first one's in every
/// new rollout. This is the name that it exempts, for probes.
const PASSIVE_CLIENT_NAME: &str = "codex_app_server_daemon";

pub fn initialize_params(capabilities: &Value) -> Value {
    let client =
        json!({ "name": PASSIVE_CLIENT_NAME, "title": "herdr-spyglass", "version": env!("CARGO_PKG_VERSION") });
    json!({ "clientInfo": client, "capabilities": capabilities })
}

/// The key for a request that the reader and the bridge share. A model may reuse a call's id in another turn.
pub fn request_key(turn_id: &str, call_id: &str) -> String {
    format!("{turn_id}/{call_id}")
}

#[derive(Clone, Copy, Debug, Default)]
pub struct ThreadOrigin {
    /// Each terminal serves the daemon some tools, on a loopback port of its own. We never connect to it.
    pub port: Option<u16>,
    pub is_subagent: bool,
}

/// Returns one origin for each of `ids`. This call blocks.
#[cfg(unix)]
pub fn origins(socket: &Path, ids: &[String]) -> io::Result<Vec<ThreadOrigin>> {
    use tokio_tungstenite::tungstenite::{self, Message};

    const IO_TIMEOUT: Option<std::time::Duration> = Some(std::time::Duration::from_secs(10));
    let stream = std::os::unix::net::UnixStream::connect(socket)?;
    stream.set_read_timeout(IO_TIMEOUT)?;
    stream.set_write_timeout(IO_TIMEOUT)?;
    let (mut connection, _) = tungstenite::client("ws://localhost/", stream).map_err(io::Error::other)?;
    let mut call = |method: &str, params: Value| -> io::Result<Value> {
        let request = json!({ "id": method, "method": method, "params": params });
        connection.send(Message::text(request.to_string())).map_err(io::Error::other)?;
        loop {
            let message = connection.read().map_err(io::Error::other)?;
            let mut message: Value = serde_json::from_slice(&message.into_data()).unwrap_or_default();
            if message["id"] == method {
                return Ok(message["result"].take());
            }
        }
    };
    call("initialize", initialize_params(&Value::Null))?;
    let mut origins = Vec::new();
    for id in ids {
        let thread = call("thread/read", json!({ "threadId": id }))?;
        // With a server's name this uses the thread's own connection, and starts none of the user's servers.
        let params = json!({ "threadId": id, "serverName": "codex_tui", "detail": "toolsAndAuthOnly" });
        let servers = call("mcpServerStatus/list", params)?;
        let own = servers["data"].as_array().into_iter().flatten().find(|server| server["name"] == "codex_tui");
        let port = own.and_then(|server| server["httpOrigin"].as_str()?.rsplit_once(':')?.1.parse().ok());
        origins.push(ThreadOrigin { port, is_subagent: thread["thread"]["parentThreadId"].is_string() });
    }
    let _ = connection.close(None);
    Ok(origins)
}

#[cfg(not(unix))]
pub fn origins(_socket: &Path, _ids: &[String]) -> io::Result<Vec<ThreadOrigin>> {
    Err(io::ErrorKind::Unsupported.into())
}
