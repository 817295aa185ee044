//! The HTTP accept loop, and the checks and headers that apply to every request.

use std::{sync::Arc, time::Duration};

use axum::{
    Router,
    extract::{Request, State},
    http::{HeaderValue, StatusCode, header},
    middleware::{self, Next},
    response::{IntoResponse, Response},
};
use hyper::{server::conn::http1, service::Service};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use serde_json::json;
use tokio::{net::TcpListener, task::JoinSet, time::sleep};

use super::{auth::AllowedHosts, connection_limits::ConnectionTracker, with_write_timeout};
use crate::{
    api::MAX_REQUEST_BYTES,
    model::{Code, Error, ErrorCause, text::json_line},
};

/// This is also how long an idle connection is kept.
const HEADER_TIMEOUT: Duration = Duration::from_secs(10);
/// An image that needs a credential is fetched by a script, and so is shown from a `blob:` address.
const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; \
    img-src 'self' blob:; connect-src 'self'; manifest-src 'self'; worker-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

pub async fn serve(listener: TcpListener, router: Router, hosts: Arc<AllowedHosts>) {
    let service = TowerToHyperService::new(router.layer(middleware::from_fn_with_state(hosts, check_request)));
    let tracker = ConnectionTracker::default();
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(HEADER_TIMEOUT).max_buf_size(MAX_REQUEST_BYTES);
    let mut connections = JoinSet::new();
    loop {
        let accepted = tokio::select! {
            Some(_) = connections.join_next() => continue,
            accepted = listener.accept() => accepted,
        };
        let Ok((stream, _)) = accepted else {
            // The usual cause is a lack of file descriptors, which retrying at once would not fix.
            sleep(Duration::from_millis(50)).await;
            continue;
        };
        let _ = stream.set_nodelay(true);
        let slot = Arc::new(tracker.register());
        let closed = slot.closed.clone();
        let service = service.clone();
        let service = hyper::service::service_fn(move |mut request: hyper::Request<_>| {
            request.extensions_mut().insert(slot.clone());
            service.call(request)
        });
        let connection = builder.serve_connection(TokioIo::new(with_write_timeout(stream)), service);
        connections.spawn(closed.run_until_cancelled_owned(connection));
        // Yielding lets the new connection send its request before a flood of others can evict it.
        tokio::task::yield_now().await;
    }
}

/// Runs before routing.
async fn check_request(State(hosts): State<Arc<AllowedHosts>>, request: Request, next: Next) -> Response {
    let mut response = if head_bytes(&request) > MAX_REQUEST_BYTES {
        StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE.into_response()
    } else if let Err(error) = hosts.check(request.headers()) {
        error.into_response()
    } else {
        next.run(request).await
    };
    // Only the page's files have an ETag. A browser may keep them if it asks before each use, but never keeps data.
    let caching = if response.headers().contains_key(header::ETAG) { "no-cache" } else { "no-store" };
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, CONTENT_SECURITY_POLICY),
        (header::CACHE_CONTROL, caching),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

/// hyper checks its own limit only between reads, and so accepts a request head of nearly twice that size.
fn head_bytes(request: &Request) -> usize {
    let headers = request.headers().iter().map(|(name, value)| name.as_str().len() + value.len() + ": \r\n".len());
    headers.sum::<usize>() + request.uri().path_and_query().map_or(0, |path| path.as_str().len())
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let status = match (self.code, self.cause()) {
            (_, Some(ErrorCause::Busy | ErrorCause::T3codeUnreachable)) => StatusCode::SERVICE_UNAVAILABLE,
            (_, Some(ErrorCause::NoSuchDirectory)) => StatusCode::CONFLICT,
            (Code::InvalidRequest, _) => StatusCode::BAD_REQUEST,
            (Code::Unauthorized, _) => StatusCode::UNAUTHORIZED,
            (Code::Forbidden, _) => StatusCode::FORBIDDEN,
            (Code::UnknownMethod | Code::NotFound, _) => StatusCode::NOT_FOUND,
            (
                Code::AmbiguousTarget | Code::StateConflict | Code::TerminalUnavailable | Code::TranscriptUnavailable,
                _,
            ) => StatusCode::CONFLICT,
            (Code::CursorExpired, _) => StatusCode::GONE,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        let body = json_line(&json!({ "error": self }));
        let mut response = (status, [(header::CONTENT_TYPE, "application/json")], body).into_response();
        let extra = match status {
            StatusCode::UNAUTHORIZED => Some((header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))),
            StatusCode::SERVICE_UNAVAILABLE => Some((header::RETRY_AFTER, HeaderValue::from_static("1"))),
            _ => None,
        };
        response.headers_mut().extend(extra);
        response
    }
}
