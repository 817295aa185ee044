//! The method table as GET routes, with server-sent events.

use std::{convert::Infallible, sync::Arc, time::Duration};

use axum::{
    Extension, Router,
    body::Body,
    extract::{Path, Query, Request, State, rejection::PathRejection},
    http::{HeaderValue, StatusCode, Uri, header},
    middleware::{self, Next},
    response::{IntoResponse, Response},
    routing::{MethodRouter, get},
};
use bytes::Bytes;
use hyper::{server::conn::http1, service::Service};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use serde_json::{Map, Value, json};
use tokio::{net::TcpListener, task::JoinSet, time::sleep};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

pub use super::auth::Auth;
use super::{
    auth::credential_in,
    gate::{Gate, Ticket},
    impatient, page,
};
use crate::{
    api::{Answer, Api, MAX_REQUEST_BYTES, Scope, Subscription},
    model::{Code, Error, Method, Result, text::json_line},
    t3code::Credential,
};

/// Also how long an idle connection is kept.
const HEADER_TIMEOUT: Duration = Duration::from_secs(10);
/// How often an open stream's credential is checked again.
const RECHECK: Duration = Duration::from_secs(5);
const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    manifest-src 'self'; worker-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

struct App {
    api: Arc<Api>,
    auth: Auth,
}

/// Who is asking. Never logged: it may hold a full t3code credential.
#[derive(Clone)]
struct Caller {
    scope: Scope,
    credential: Credential,
    ticket: Arc<Ticket>,
}

pub async fn serve(listener: TcpListener, api: Arc<Api>, auth: Auth) {
    let (service, gate) = (TowerToHyperService::new(router(Arc::new(App { api, auth }))), Gate::default());
    let mut connections = JoinSet::new();
    loop {
        let accepted = tokio::select! {
            Some(_) = connections.join_next() => continue,
            accepted = listener.accept() => accepted,
        };
        let Ok((stream, _)) = accepted else {
            // Usually a lack of descriptors, which a busy loop would not mend.
            sleep(Duration::from_millis(50)).await;
            continue;
        };
        let _ = stream.set_nodelay(true);
        let (ticket, service) = (Arc::new(gate.enter()), service.clone());
        let closed = ticket.closed.clone();
        let service = hyper::service::service_fn(move |mut request: hyper::Request<_>| {
            request.extensions_mut().insert(ticket.clone());
            service.call(request)
        });
        let mut builder = http1::Builder::new();
        builder.timer(TokioTimer::new()).header_read_timeout(HEADER_TIMEOUT).max_buf_size(MAX_REQUEST_BYTES);
        connections.spawn(
            closed.run_until_cancelled_owned(builder.serve_connection(TokioIo::new(impatient(stream)), service)),
        );
        // Lets the new connection speak before a flood of others can push it out.
        tokio::task::yield_now().await;
    }
}

fn router(app: Arc<App>) -> Router {
    let plain = |method| -> MethodRouter<Arc<App>> {
        get(move |State(app), Extension(caller), uri| call(app, caller, method, None, uri))
    };
    Router::new()
        .route("/v1/environment", plain(Method::Environment))
        .route("/v1/conversations", plain(Method::List))
        .route("/v1/conversations/{*target}", get(on_conversation))
        .route("/v1/search", plain(Method::Search))
        .route("/v1/events", plain(Method::Subscribe))
        .merge(page::routes())
        .fallback(async || Code::UnknownMethod.because("unknown_route", "there is no such route; see docs/api.md"))
        .method_not_allowed_fallback(async || {
            (
                StatusCode::METHOD_NOT_ALLOWED,
                Code::UnknownMethod.because("read_only", "only GET is served: nothing here changes anything"),
            )
        })
        .layer(middleware::from_fn_with_state(app.clone(), guard))
        .with_state(app)
}

/// Runs before any route is looked at.
async fn guard(
    State(app): State<Arc<App>>,
    Extension(ticket): Extension<Arc<Ticket>>,
    mut request: Request,
    next: Next,
) -> Response {
    let admit = async {
        app.auth.check_names(request.headers())?;
        if request.uri().path().split('/').nth(1) == Some("v1") {
            let unauthorized = || {
                Code::Unauthorized.because(
                    "unauthorized",
                    "send `Authorization: Bearer` with the token that `herdr-spyglass token` prints",
                )
            };
            let credential = credential_in(request.headers()).ok_or_else(unauthorized)?;
            let scope = app.auth.scope_of(&credential).await.ok_or_else(unauthorized)?;
            ticket.sign_in()?;
            request.extensions_mut().insert(Caller { scope, credential, ticket });
        }
        Ok::<_, Error>(request)
    };
    let mut response = match admit.await {
        Ok(request) => next.run(request).await,
        Err(error) => error.into_response(),
    };
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, CONTENT_SECURITY_POLICY),
        (header::CACHE_CONTROL, "no-store"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

/// A target may be a path, whose slashes need not be escaped.
async fn on_conversation(
    State(app): State<Arc<App>>,
    Extension(caller): Extension<Caller>,
    rest: Result<Path<String>, PathRejection>,
    uri: Uri,
) -> Result<Response> {
    let Path(rest) = rest.map_err(|rejection| Code::InvalidRequest.because("invalid_params", rejection.body_text()))?;
    let (target, method) = match rest.rsplit_once('/') {
        Some((target, "terminal")) => (target, Method::Terminal),
        Some((target, "transcript")) => (target, Method::Transcript),
        Some((target, _))
            if uri.path().contains(&format!("/{target}/"))
                && !(target.starts_with("unmanaged/") && target.matches('/').count() == 1) =>
        {
            return Err(Code::UnknownMethod
                .because("unknown_route", "a conversation has only the views `terminal` and `transcript`"));
        }
        _ => (rest.as_str(), Method::Get),
    };
    call(app, caller, method, Some(target.to_owned()), uri).await
}

async fn call(app: Arc<App>, caller: Caller, method: Method, target: Option<String>, uri: Uri) -> Result<Response> {
    let mut params = params_in(&uri)?;
    params.extend(target.map(|target| ("target".to_owned(), target.into())));
    Ok(match app.api.call(caller.scope, method, params.into()).await? {
        Answer::Result(json) => ([(header::CONTENT_TYPE, "application/json")], json).into_response(),
        Answer::Stream(subscription) => event_stream(app, caller, subscription),
    })
}

/// An empty value counts as left out.
fn params_in(uri: &Uri) -> Result<Map<String, Value>> {
    let Query(pairs) = Query::<Vec<(String, String)>>::try_from_uri(uri)
        .map_err(|rejection| Code::InvalidRequest.because("invalid_params", rejection.body_text()))?;
    let typed = |(name, text): (String, String)| {
        let value = match (name.as_str(), text.as_str()) {
            ("all" | "markdown", "true" | "1") => true.into(),
            ("all" | "markdown", "false" | "0") => false.into(),
            ("limit", _) => text.parse::<i64>().map_or_else(|_| text.clone().into(), Value::from),
            _ => text.into(),
        };
        (name, value)
    };
    Ok(pairs.into_iter().filter(|(_, text)| !text.is_empty()).map(typed).collect())
}

fn event_stream(app: Arc<App>, caller: Caller, subscription: Box<Subscription>) -> Response {
    let revoked = CancellationToken::new();
    let end = revoked.clone();
    // Its own task, because the stream is not polled while the client is not reading.
    let watchdog = AbortOnDropHandle::new(tokio::spawn(async move {
        sleep(RECHECK).await;
        while app.auth.scope_of(&caller.credential).await.is_some() {
            sleep(RECHECK).await;
        }
        end.cancel();
        sleep(RECHECK).await;
        caller.ticket.closed.cancel();
    }));
    let frames = futures_util::stream::unfold((subscription, revoked, watchdog), async |mut state| {
        let event = state.1.run_until_cancelled(state.0.next()).await??;
        Some((Ok::<_, Infallible>(Bytes::from(format!("data: {}\n\n", json_line(&event)))), state))
    });
    // The second header asks a proxy not to hold events back.
    ([("content-type", "text/event-stream"), ("x-accel-buffering", "no")], Body::from_stream(frames)).into_response()
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let status = match (self.code, self.reason()) {
            (_, Some("busy")) => StatusCode::SERVICE_UNAVAILABLE,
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
        let mut response = (status, [(header::CONTENT_TYPE, "application/json")], json_line(&json!({ "error": self })))
            .into_response();
        let extra = match status {
            StatusCode::UNAUTHORIZED => Some((header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))),
            StatusCode::SERVICE_UNAVAILABLE => Some((header::RETRY_AFTER, HeaderValue::from_static("1"))),
            _ => None,
        };
        response.headers_mut().extend(extra);
        response
    }
}
