//! Finding this environment's t3code, and asking it things.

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
    config::is_name,
    model::EnvironmentKind,
    platform::{self, Vars, files, process},
};

const TIMEOUT: Duration = Duration::from_secs(3);
const MAX_BYTES: usize = 64 << 10;

/// A t3code home directory that has an environment id.
#[derive(Clone, Debug)]
pub struct Installation {
    pub home: PathBuf,
    pub environment_id: String,
}

/// A running t3code that has shown itself to be this environment's.
pub struct Server {
    authority: String,
}

fn read(home: &Path, name: &str) -> Option<String> {
    files::read_text(&home.join("userdata").join(name), MAX_BYTES as u64).ok()
}

impl Installation {
    pub fn default_home(vars: &Vars, user_home: &Path) -> PathBuf {
        vars.path("T3CODE_HOME").unwrap_or_else(|| user_home.join(".t3"))
    }

    /// WSL has a t3code of its own; the one under `/mnt/c` is Windows'.
    pub fn at(home: PathBuf, kind: EnvironmentKind) -> Option<Self> {
        let is_ours =
            !platform::is_other_side(kind, &home) && !platform::is_other_side(kind, &home.canonicalize().ok()?);
        let environment_id = is_ours.then(|| read(&home, "environment-id"))??.trim().to_owned();
        is_name(&environment_id).then_some(Self { home, environment_id })
    }

    /// The port may since have passed to another program or environment, which must not be sent a credential.
    pub async fn server(&self) -> Result<Server, String> {
        if read(&self.home, "environment-id").is_none_or(|id| id.trim() != self.environment_id) {
            return Err(format!("{} is no longer the t3code that was linked", self.home.display()));
        }
        let runtime: Value = read(&self.home, "server-runtime.json")
            .and_then(|text| serde_json::from_str(&text).ok())
            .unwrap_or_default();
        let is_alive = runtime["pid"].as_u64().and_then(|pid| process::find(pid.try_into().ok()?)).is_some();
        let origin = runtime["origin"]
            .as_str()
            .and_then(|origin| origin.parse::<Uri>().ok())
            .filter(|origin| origin.scheme_str() == Some("http") && is_alive);
        let authority =
            origin.and_then(|origin| Some(origin.authority()?.to_string())).ok_or("t3code is not running")?;
        let server = Server {
            authority: match authority.rsplit_once(':') {
                Some(("0.0.0.0", port)) => format!("127.0.0.1:{port}"),
                Some(("[::]", port)) => format!("[::1]:{port}"),
                _ => authority,
            },
        };
        let descriptor = server.get("/.well-known/t3/environment", None).await.ok_or("t3code is not answering")?;
        match descriptor["environmentId"] == self.environment_id {
            true => Ok(server),
            false => Err(format!("the t3code at {} belongs to another environment", server.authority)),
        }
    }
}

impl Server {
    /// `None` unless the answer is 200 with JSON. Unknown paths answer 200 with HTML.
    pub async fn get(&self, path: &str, credential: Option<(header::HeaderName, String)>) -> Option<Value> {
        let exchange = async {
            let mut request =
                Request::get(path).header(header::HOST, &self.authority).header(header::ACCEPT, "application/json");
            if let Some((name, value)) = credential {
                request = request.header(name, value);
            }
            let (mut sender, connection) =
                hyper::client::conn::http1::handshake(TokioIo::new(TcpStream::connect(&self.authority).await.ok()?))
                    .await
                    .ok()?;
            let _connection = tokio_util::task::AbortOnDropHandle::new(tokio::spawn(connection));
            let response = sender
                .send_request(request.body(Empty::<Bytes>::new()).ok()?)
                .await
                .ok()
                .filter(|response| response.status() == 200)?;
            serde_json::from_slice(&Limited::new(response.into_body(), MAX_BYTES).collect().await.ok()?.to_bytes()).ok()
        };
        tokio::time::timeout(TIMEOUT, exchange).await.ok()?
    }
}
