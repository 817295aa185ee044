//! The method table as GET routes, with server-sent events.

use std::{convert::Infallible, sync::Arc, time::Duration};

use axum::{
    Extension, Router,
    extract::{Path, Query, Request, State, rejection::PathRejection},
    http::{StatusCode, Uri, header},
    middleware::{self, Next},
    response::{IntoResponse, Response, Sse, sse},
    routing::{MethodRouter, get},
};
use futures_util::StreamExt;
use serde_json::{Map, Value};
use tokio::time::sleep;
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use crate::{
    access::{Authenticator, Caller, Credential},
    api::{Api, ApiResponse, EventLines, READ_PARSER},
    model::{
        Call, ChangedImageParams, ChangesParams, Code, EnvironmentParams, Error, FileDiffParams, GetParams, ListParams,
        LiveParams, Read, Result, SearchParams, SubscribeParams, TerminalParams, TranscriptParams,
    },
    server::{ConnectionSlot, parse_credential},
};

/// After a stream has been ended, its client has this long to read the last bytes before the connection closes.
const STREAM_CLOSE_DELAY: Duration = Duration::from_secs(5);

struct ReadServices {
    api: Arc<Api>,
    authenticator: Authenticator,
}

/// This must never be logged, since it may hold a full t3code credential.
#[derive(Clone)]
struct SignedInRequest {
    caller: Caller,
    credential: Option<Credential>,
    slot: Arc<ConnectionSlot>,
}

/// Every request to this router needs a credential, even one for a route that does not exist.
pub fn router(api: Arc<Api>, authenticator: Authenticator) -> Router {
    let services = Arc::new(ReadServices { api, authenticator });
    let plain = |method| -> MethodRouter<Arc<ReadServices>> {
        get(move |State(services), Extension(signed_in), uri| call(services, signed_in, method, None, uri))
    };
    Router::new()
        .route("/environment", plain(EnvironmentParams::NAME))
        .route("/conversations", plain(ListParams::NAME))
        .route("/conversations/{*target}", get(handle_conversation))
        .route("/search", plain(SearchParams::NAME))
        .route("/events", plain(SubscribeParams::NAME))
        .fallback(unknown_route)
        .method_not_allowed_fallback(read_only)
        .layer(middleware::from_fn_with_state(services.clone(), sign_in))
        .with_state(services)
}

pub async fn unknown_route() -> Error {
    Code::UnknownMethod.because("unknown_route", "there is no such route; see docs/api.md")
}

pub async fn read_only() -> (StatusCode, Error) {
    let error = Code::UnknownMethod.because("read_only", "only GET is served: nothing here changes anything");
    (StatusCode::METHOD_NOT_ALLOWED, error)
}

async fn sign_in(
    State(services): State<Arc<ReadServices>>,
    Extension(slot): Extension<Arc<ConnectionSlot>>,
    mut request: Request,
    next: Next,
) -> Result<Response> {
    let credential = parse_credential(request.headers());
    let caller = services.authenticator.authenticate(credential.as_ref()).await?;
    slot.sign_in(caller)?;
    tracing::debug!(identity = ?caller.identity(), "admitting a request");
    request.extensions_mut().insert(SignedInRequest { caller, credential, slot });
    Ok(next.run(request).await)
}

/// A target may be a path, whose slashes need not be escaped.
async fn handle_conversation(
    State(services): State<Arc<ReadServices>>,
    Extension(signed_in): Extension<SignedInRequest>,
    rest: Result<Path<String>, PathRejection>,
    uri: Uri,
) -> Result<Response> {
    let Path(rest) = rest.map_err(|rejection| Code::InvalidRequest.because("invalid_params", rejection.body_text()))?;
    let is_whole_target = |start: &str| {
        let is_escaped = !uri.path().contains(&format!("/{start}/"));
        is_escaped || (start.starts_with("unmanaged/") && start.matches('/').count() == 1)
    };
    let (target, method) = match rest.rsplit_once('/') {
        // A managed agent may be named like a view.
        Some((_, "live" | "changes")) if services.api.has_managed_path(&rest) => (rest.as_str(), GetParams::NAME),
        Some((target, "terminal")) => (target, TerminalParams::NAME),
        Some((target, "transcript")) => (target, TranscriptParams::NAME),
        Some((target, "live")) => (target, LiveParams::NAME),
        Some((target, "changes")) => (target, ChangesParams::NAME),
        Some((start, "diff")) if let Some(target) = start.strip_suffix("/changes") => (target, FileDiffParams::NAME),
        Some((start, "image")) if let Some(target) = start.strip_suffix("/changes") => {
            (target, ChangedImageParams::NAME)
        }
        Some((start, _)) if !is_whole_target(start) => {
            // A managed path may have any number of segments.
            let message = "a conversation has only the views `terminal`, `transcript`, `live` and `changes`";
            return match call(services, signed_in, GetParams::NAME, Some(&rest), uri).await {
                Err(error) if error.code == Code::NotFound => {
                    Err(Code::UnknownMethod.because("unknown_route", message))
                }
                answer => answer,
            };
        }
        _ => (rest.as_str(), GetParams::NAME),
    };
    call(services, signed_in, method, Some(target), uri).await
}

async fn call(
    services: Arc<ReadServices>,
    signed_in: SignedInRequest,
    method: &str,
    target: Option<&str>,
    uri: Uri,
) -> Result<Response> {
    let mut params = parse_query(&uri)?;
    if let Some(target) = target {
        params.insert("target".to_owned(), target.into());
    }
    let read = READ_PARSER.parse_call(method, params.into())?;
    if let Read::ChangedImage(params) = read {
        let image = services.api.changed_image(signed_in.caller, params).await?;
        return Ok(([(header::CONTENT_TYPE, image.media_type)], image.bytes).into_response());
    }
    Ok(match services.api.call(signed_in.caller, read).await? {
        ApiResponse::Result(json) => ([(header::CONTENT_TYPE, "application/json")], json).into_response(),
        ApiResponse::Stream(subscription) => event_stream(services, signed_in, subscription),
        // No route leads here, since a client ends a stream by closing it.
        ApiResponse::EndStream(_) => unknown_route().await.into_response(),
    })
}

/// A typed `Query` would not do: an empty value counts as absent, `1` is true, and errors come from the schema.
fn parse_query(uri: &Uri) -> Result<Map<String, Value>> {
    let Query(pairs) = Query::<Vec<(String, String)>>::try_from_uri(uri)
        .map_err(|rejection| Code::InvalidRequest.because("invalid_params", rejection.body_text()))?;
    let mut params = Map::new();
    for (name, text) in pairs {
        let value = match (name.as_str(), text.as_str()) {
            (_, "") => continue,
            ("all" | "markdown", "true" | "1") => true.into(),
            ("all" | "markdown", "false" | "0") => false.into(),
            ("limit", _) => text.parse::<i64>().map_or_else(|_| text.clone().into(), Value::from),
            _ => text.into(),
        };
        params.insert(name, value);
    }
    Ok(params)
}

struct OpenStream {
    subscription: EventLines,
    revoked: CancellationToken,
    /// The credential is watched in a separate task, because the stream is not polled while the client is not reading.
    _watchdog: AbortOnDropHandle<()>,
}

fn event_stream(services: Arc<ReadServices>, signed_in: SignedInRequest, subscription: EventLines) -> Response {
    let revoked = CancellationToken::new();
    let watchdog = tokio::spawn(watch_credential(services, signed_in, revoked.clone()));
    let stream = OpenStream { subscription, revoked, _watchdog: AbortOnDropHandle::new(watchdog) };
    let events = futures_util::stream::unfold(stream, async |mut stream| {
        let event = stream.revoked.run_until_cancelled(stream.subscription.next()).await??;
        Some((Ok::<_, Infallible>(sse::Event::default().data(event)), stream))
    });
    // The header asks a proxy not to hold events back.
    ([("x-accel-buffering", "no")], Sse::new(events)).into_response()
}

async fn watch_credential(services: Arc<ReadServices>, signed_in: SignedInRequest, revoked: CancellationToken) {
    services.authenticator.wait_until_rejected(signed_in.credential.as_ref()).await;
    tracing::debug!(identity = ?signed_in.caller.identity(), "ending a stream whose credential is no longer confirmed");
    revoked.cancel();
    sleep(STREAM_CLOSE_DELAY).await;
    signed_in.slot.closed.cancel();
}
