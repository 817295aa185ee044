//! Finds this environment's t3code, and makes HTTP requests to it.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use bytes::Bytes;
use http_body_util::{BodyExt, Empty, Limited};
use hyper::{Request, Uri, header};
use hyper_util::rt::TokioIo;
use serde_json::Value;
use tokio::net::TcpStream;

use crate::{
    config::{Resolved, is_name},
    model::EnvironmentKind,
    platform::{self, files, process},
};

const TIMEOUT: Duration = Duration::from_secs(3);
const MAX_BYTES: usize = 64 << 10;

/// A t3code home directory that has an environment id.
#[derive(Clone, Debug)]
pub struct Installation {
    pub home: PathBuf,
    pub environment_id: String,
}

/// A running t3code that has reported the expected environment id.
pub struct Server {
    authority: String,
    /// From t3code 0.1 on, reading a project's files needs a scope of its own.
    pub has_file_scope: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum Unasked {
    /// t3code did not answer, but may do so later.
    #[error("{0}")]
    Silent(&'static str),
    /// The t3code that was found is not the one that was linked.
    #[error("{0}")]
    Foreign(String),
}

const NOT_RUNNING: Unasked = Unasked::Silent("t3code is not running");
const NOT_ANSWERING: Unasked = Unasked::Silent("t3code is not answering");

fn read(home: &Path, name: &str) -> Option<String> {
    files::read_text(&home.join("userdata").join(name), MAX_BYTES as u64).ok()
}

impl Installation {
    /// The installation that the config or the defaults lead to, linked or not.
    pub fn found(resolved: &Resolved) -> Option<Self> {
        Self::at(resolved.t3code_home(), resolved.kind)
    }

    /// The installation whose credentials are accepted.
    pub fn linked(resolved: &Resolved) -> Option<Self> {
        let home = resolved.path(&resolved.config.t3code.home)?;
        let environment_id = resolved.config.t3code.environment_id.as_ref()?.0.clone();
        (!platform::is_other_side(resolved.kind, &home)).then_some(Self { home, environment_id })
    }

    /// The environment id of this environment's t3code, linked or not.
    pub fn id(resolved: &Resolved) -> Option<String> {
        Self::linked(resolved).or_else(|| Self::found(resolved)).map(|t3code| t3code.environment_id)
    }

    /// Ignores a home on the other side of WSL: a distro has its own t3code, and the one under `/mnt/c` is Windows'.
    pub fn at(home: PathBuf, kind: EnvironmentKind) -> Option<Self> {
        if platform::is_other_side(kind, &home) || platform::is_other_side(kind, &home.canonicalize().ok()?) {
            return None;
        }
        let environment_id = read(&home, "environment-id")?.trim().to_owned();
        is_name(&environment_id).then_some(Self { home, environment_id })
    }

    /// Checks who is listening, since another program or environment may have the port now, and must get no credential.
    pub async fn server(&self) -> Result<Server, Unasked> {
        let installation = self.clone();
        let authority = platform::blocking(move || installation.authority()).await.map_err(|_| NOT_RUNNING)??;
        let mut server = Server { authority, has_file_scope: false };
        let descriptor = server.get("/.well-known/t3/environment", None).await?;
        if descriptor["environmentId"] != self.environment_id {
            return Err(Unasked::Foreign(format!("the t3code at {} belongs to another environment", server.authority)));
        }
        // t3code 0.1 is recognized by its protocol version.
        server.has_file_scope = descriptor["orchestrationProtocolVersion"].as_u64().is_some_and(|number| number >= 2);
        Ok(server)
    }

    /// The host and port at which t3code's files say that it listens.
    fn authority(&self) -> Result<String, Unasked> {
        if read(&self.home, "environment-id").is_none_or(|id| id.trim() != self.environment_id) {
            return Err(Unasked::Foreign(format!("{} is no longer the t3code that was linked", self.home.display())));
        }
        let text = read(&self.home, "server-runtime.json").ok_or(NOT_RUNNING)?;
        let runtime: Runtime = serde_json::from_str(&text).map_err(|_| NOT_RUNNING)?;
        process::find(runtime.pid).ok_or(NOT_RUNNING)?;
        let origin = runtime.origin.parse::<Uri>().ok().filter(|origin| origin.scheme_str() == Some("http"));
        let authority = origin.as_ref().and_then(Uri::authority).ok_or(NOT_RUNNING)?.as_str();
        Ok(match authority.rsplit_once(':') {
            Some(("0.0.0.0", port)) => format!("127.0.0.1:{port}"),
            Some(("[::]", port)) => format!("[::1]:{port}"),
            _ => authority.to_owned(),
        })
    }
}

#[derive(serde::Deserialize)]
struct Runtime {
    pid: u32,
    origin: String,
}

impl Server {
    /// Returns null unless the response is 200 with JSON. t3code answers an unknown path with 200 and HTML.
    pub async fn get(&self, path: &str, credential: Option<(header::HeaderName, String)>) -> Result<Value, Unasked> {
        let mut request =
            Request::get(path).header(header::HOST, &self.authority).header(header::ACCEPT, "application/json");
        if let Some((name, value)) = credential {
            request = request.header(name, value);
        }
        let Ok(request) = request.body(Empty::new()) else { return Ok(Value::Null) };
        tokio::time::timeout(TIMEOUT, self.exchange(request)).await.ok().flatten().ok_or(NOT_ANSWERING)
    }

    /// Uses hyper's bare client, which follows no redirect and uses no proxy, so that a credential goes nowhere else.
    async fn exchange(&self, request: Request<Empty<Bytes>>) -> Option<Value> {
        let stream = TokioIo::new(TcpStream::connect(&self.authority).await.ok()?);
        let (mut sender, connection) = hyper::client::conn::http1::handshake(stream).await.ok()?;
        let _connection = tokio_util::task::AbortOnDropHandle::new(tokio::spawn(connection));
        let response = sender.send_request(request).await.ok()?;
        if response.status().is_server_error() {
            return None;
        }
        if response.status() != 200 {
            return Some(Value::Null);
        }
        let body = Limited::new(response.into_body(), MAX_BYTES).collect().await.ok()?;
        Some(serde_json::from_slice(&body.to_bytes()).unwrap_or_default())
    }
}
