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
    config::{ResolvedConfig, is_name},
    model::EnvironmentKind,
    platform::{self, files, process},
};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(3);
const MAX_BYTES: usize = 64 << 10;

/// A t3code home directory that has an environment id.
#[derive(Clone, Debug)]
pub struct T3codeInstallation {
    pub home: PathBuf,
    pub environment_id: String,
}

/// A running t3code that has reported the expected environment id.
pub struct T3codeServer {
    authority: String,
    /// From t3code 0.1 on, reading a project's files needs a scope of its own.
    pub needs_file_scope: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum T3codeError {
    /// t3code did not answer, but may do so later.
    #[error("{0}")]
    Unreachable(&'static str),
    /// The t3code that was found is not the one that was linked.
    #[error("{0}")]
    WrongServer(String),
}

const NOT_RUNNING: T3codeError = T3codeError::Unreachable("t3code is not running");
const NOT_ANSWERING: T3codeError = T3codeError::Unreachable("t3code is not answering");

fn read_userdata(home: &Path, name: &str) -> Option<String> {
    files::read_text(&home.join("userdata").join(name), MAX_BYTES as u64).ok()
}

impl T3codeInstallation {
    /// The installation that the config or the defaults lead to, linked or not.
    pub fn discover(resolved: &ResolvedConfig) -> Option<Self> {
        Self::from_home(resolved.t3code_home(), resolved.kind)
    }

    /// The installation whose credentials are accepted.
    pub fn linked(resolved: &ResolvedConfig) -> Option<Self> {
        let home = resolved.resolve_path(&resolved.config.t3code.home)?;
        let environment_id = resolved.config.t3code.environment_id.as_ref()?.0.clone();
        (!platform::crosses_wsl_boundary(resolved.kind, &home)).then_some(Self { home, environment_id })
    }

    /// The environment id of this environment's t3code, linked or not.
    pub fn find_environment_id(resolved: &ResolvedConfig) -> Option<String> {
        Self::linked(resolved).or_else(|| Self::discover(resolved)).map(|t3code| t3code.environment_id)
    }

    /// Ignores a home on the other side of WSL: a distro has its own t3code, and the one under `/mnt/c` is Windows'.
    pub fn from_home(home: PathBuf, kind: EnvironmentKind) -> Option<Self> {
        if platform::crosses_wsl_boundary(kind, &home)
            || platform::crosses_wsl_boundary(kind, &home.canonicalize().ok()?)
        {
            return None;
        }
        let environment_id = read_userdata(&home, "environment-id")?.trim().to_owned();
        is_name(&environment_id).then_some(Self { home, environment_id })
    }

    /// Checks who is listening, since another program or environment may have the port now, and must get no credential.
    pub async fn verified_server(&self) -> Result<T3codeServer, T3codeError> {
        let installation = self.clone();
        let authority = platform::blocking(move || installation.read_authority()).await.map_err(|_| NOT_RUNNING)??;
        let mut server = T3codeServer { authority, needs_file_scope: false };
        let descriptor = server.get("/.well-known/t3/environment", None).await?;
        if descriptor["environmentId"] != self.environment_id {
            return Err(T3codeError::WrongServer(format!(
                "the t3code at {} belongs to another environment",
                server.authority
            )));
        }
        // t3code 0.1 is recognized by its protocol version.
        server.needs_file_scope = descriptor["orchestrationProtocolVersion"].as_u64().is_some_and(|number| number >= 2);
        Ok(server)
    }

    /// The host and port at which t3code's files say that it listens.
    fn read_authority(&self) -> Result<String, T3codeError> {
        if read_userdata(&self.home, "environment-id").is_none_or(|id| id.trim() != self.environment_id) {
            return Err(T3codeError::WrongServer(format!(
                "{} is no longer the t3code that was linked",
                self.home.display()
            )));
        }
        let text = read_userdata(&self.home, "server-runtime.json").ok_or(NOT_RUNNING)?;
        let runtime: ServerRuntimeFile = serde_json::from_str(&text).map_err(|_| NOT_RUNNING)?;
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
struct ServerRuntimeFile {
    pid: u32,
    origin: String,
}

impl T3codeServer {
    /// Returns null unless the response is 200 with JSON. t3code answers an unknown path with 200 and HTML.
    pub async fn get(
        &self,
        path: &str,
        credential: Option<(header::HeaderName, String)>,
    ) -> Result<Value, T3codeError> {
        let mut request =
            Request::get(path).header(header::HOST, &self.authority).header(header::ACCEPT, "application/json");
        if let Some((name, value)) = credential {
            request = request.header(name, value);
        }
        let Ok(request) = request.body(Empty::new()) else { return Ok(Value::Null) };
        tokio::time::timeout(REQUEST_TIMEOUT, self.send(request)).await.ok().flatten().ok_or(NOT_ANSWERING)
    }

    /// Uses hyper's bare client, which follows no redirect and uses no proxy, so that a credential goes nowhere else.
    async fn send(&self, request: Request<Empty<Bytes>>) -> Option<Value> {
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
