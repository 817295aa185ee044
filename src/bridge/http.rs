//! HTTP on the bridge socket, for a bridge that cannot keep a connection open.

use std::time::Duration;

use axum::{
    Extension, Json, Router,
    body::{Body, to_bytes},
    http::StatusCode,
    response::{IntoResponse, Response},
};
use bytes::Bytes;
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use serde_json::json;
use tokio::{io::AsyncReadExt, time::timeout};

use crate::{model::Code, platform::ipc::Stream};

/// A bridge's state is bounded, and far smaller than this.
const MAX_BODY_BYTES: usize = 4 << 20;
const MAX_HEAD_BYTES: usize = 16 << 10;
/// How long a request's head may take, and again its body. It is also how long a connection may be idle.
const READ_TIMEOUT: Duration = Duration::from_secs(30);

/// The process that has dialled, as the system names it. Every request has it as an extension.
#[derive(Clone)]
pub struct ClientPid(Option<u32>);

impl ClientPid {
    pub fn get(&self) -> Result<u32, HttpError> {
        let message = "the system does not name the process that has dialled";
        self.0.ok_or_else(|| HttpError(StatusCode::FORBIDDEN, "unknown_process", message.to_owned()))
    }
}

/// A status, a reason and a message.
pub struct HttpError(pub StatusCode, pub &'static str, pub String);

impl IntoResponse for HttpError {
    fn into_response(self) -> Response {
        let Self(status, reason, message) = self;
        tracing::debug!(reason, message, "refusing a bridge");
        (status, Json(json!({ "error": Code::InvalidRequest.because(reason, message) }))).into_response()
    }
}

/// `first` is the byte that has been read from `stream` already.
pub async fn serve(first: u8, stream: Stream, pid: Option<u32>, routes: Router) {
    let router = routes.fallback(unknown).method_not_allowed_fallback(unknown).layer(Extension(ClientPid(pid)));
    let (reader, writer) = tokio::io::split(stream);
    let whole = tokio::io::join(std::io::Cursor::new([first]).chain(reader), writer);
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(READ_TIMEOUT).max_buf_size(MAX_HEAD_BYTES);
    let _ = builder.serve_connection(TokioIo::new(whole), TowerToHyperService::new(router)).await;
}

async fn unknown() -> HttpError {
    let message = "this socket is for the agents' bridges, and none of them makes that request";
    HttpError(StatusCode::NOT_FOUND, "unknown_method", message.to_owned())
}

pub async fn read_body(body: Body) -> Result<Bytes, HttpError> {
    let Ok(Ok(bytes)) = timeout(READ_TIMEOUT, to_bytes(body, MAX_BODY_BYTES)).await else {
        let message =
            format!("a body must come within {} s, and have at most {MAX_BODY_BYTES} bytes", READ_TIMEOUT.as_secs());
        return Err(HttpError(StatusCode::PAYLOAD_TOO_LARGE, "too_large", message));
    };
    Ok(bytes)
}
