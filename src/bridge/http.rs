//! The bridge socket's other language, for Claude Code's mod, which can only make HTTP requests.

use std::time::Duration;

use axum::{
    Json, Router,
    body::{Body, to_bytes},
    extract::State,
    http::StatusCode,
    response::{IntoResponse, Response},
    routing::post,
};
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use serde_json::{Value, json};
use tokio::{io::AsyncReadExt, time::timeout};

use super::{
    claude::{Agents, Snapshot},
    link::MAX_SESSION_ID_BYTES,
};
use crate::{model::Code, platform::ipc::Stream};

/// The mod's state is bounded, and far smaller.
const MAX_BODY_BYTES: usize = 4 << 20;
const MAX_HEAD_BYTES: usize = 16 << 10;
/// For a request's head, which is also how long a connection may be idle, and again for its body.
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Clone)]
struct Caller {
    /// As the system names it.
    pid: Option<u32>,
    agents: Agents,
}

struct Refusal(StatusCode, &'static str, String);

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let Self(status, reason, message) = self;
        tracing::debug!(reason, message, "refusing a bridge");
        (status, Json(json!({ "error": Code::InvalidRequest.because(reason, message) }))).into_response()
    }
}

/// `first` is the byte that has been read from `stream` already.
pub async fn serve(first: u8, stream: Stream, pid: Option<u32>, agents: Agents) {
    let router = Router::new()
        .route("/claude/report", post(report))
        .route("/claude/poll", post(poll))
        .fallback(unknown)
        .method_not_allowed_fallback(unknown)
        .with_state(Caller { pid, agents });
    let (reader, writer) = tokio::io::split(stream);
    let whole = tokio::io::join(std::io::Cursor::new([first]).chain(reader), writer);
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(PATIENCE).max_buf_size(MAX_HEAD_BYTES);
    let _ = builder.serve_connection(TokioIo::new(whole), TowerToHyperService::new(router)).await;
}

async fn report(State(caller): State<Caller>, body: Body) -> Result<Json<Value>, Refusal> {
    caller.agents.report(caller.pid()?, read(body).await?).await;
    Ok(Json(json!({})))
}

async fn poll(State(caller): State<Caller>, body: Body) -> Result<Json<Value>, Refusal> {
    let order = caller.agents.poll(caller.pid()?, read(body).await?).await;
    Ok(Json(json!({ "order": order })))
}

async fn unknown() -> Refusal {
    let message = "this socket is for the agents' bridges, which POST to /claude/report and /claude/poll";
    Refusal(StatusCode::NOT_FOUND, "unknown_method", message.to_owned())
}

impl Caller {
    fn pid(&self) -> Result<u32, Refusal> {
        let message = "the system does not name the process that has dialled";
        self.pid.ok_or_else(|| Refusal(StatusCode::FORBIDDEN, "unknown_process", message.to_owned()))
    }
}

async fn read(body: Body) -> Result<Snapshot, Refusal> {
    let Ok(Ok(bytes)) = timeout(PATIENCE, to_bytes(body, MAX_BODY_BYTES)).await else {
        let message =
            format!("a body must come within {} s, and have at most {MAX_BODY_BYTES} bytes", PATIENCE.as_secs());
        return Err(Refusal(StatusCode::PAYLOAD_TOO_LARGE, "too_large", message));
    };
    let malformed =
        |fault: String| Refusal(StatusCode::BAD_REQUEST, "malformed", format!("that is no mod's state: {fault}"));
    let snapshot: Snapshot = serde_json::from_slice(&bytes).map_err(|error| malformed(error.to_string()))?;
    if snapshot.session.len() > MAX_SESSION_ID_BYTES {
        return Err(malformed(format!("its session id is longer than {MAX_SESSION_ID_BYTES} bytes")));
    }
    Ok(snapshot)
}
