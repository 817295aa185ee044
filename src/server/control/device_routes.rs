//! The routes of the devices' listener: the page that can act, the routes that read, and POST routes for the rest.

use std::{
    sync::{Arc, LazyLock},
    time::Duration,
};

use axum::{
    Extension, Router,
    body::Body,
    extract::{Path, Query, State, rejection::QueryRejection},
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Response},
    routing::post,
};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::{net::TcpListener, sync::mpsc, time::timeout};

use super::dispatch::{self, ControlServices};
use crate::{
    access::{Authenticator, Caller, PairedDevice},
    api::{Api, MAX_REQUEST_BYTES, RequestParser},
    model::{
        Call, Code, DeviceCall, Error, MAX_ACT_BYTES, MAX_UPLOAD_BYTES, PairParams, Pairing, Result, Upload,
        text::json_line,
    },
    server::{ConnectionSlot, http, page, parse_credential, read},
    store::Actor,
};

const BODY_TIMEOUT: Duration = Duration::from_secs(30);
/// The largest file arrives within this time at about 0.5 Mbit/s.
const UPLOAD_TIMEOUT: Duration = Duration::from_secs(300);

pub static PAIRING_PARSER: LazyLock<RequestParser<Pairing>> = LazyLock::new(RequestParser::default);
pub static DEVICE_CALL_PARSER: LazyLock<RequestParser<DeviceCall>> = LazyLock::new(RequestParser::default);

/// Does nothing until the listener arrives on `opened`.
pub async fn serve(mut opened: mpsc::Receiver<TcpListener>, api: Arc<Api>, services: ControlServices) {
    let Some(listener) = opened.recv().await else { return };
    let deps = &services.devices.deps;
    let posts = Router::new()
        .route("/v1/pair", post(handle_pair))
        .route("/v1/control/{method}", post(handle_control_call))
        .route("/v1/device/{method}", post(handle_device_call))
        .route("/v1/uploads", post(handle_upload))
        .method_not_allowed_fallback(post_only)
        .with_state(services.clone());
    let reads = read::with_read_routes(page::for_devices(), api, Authenticator::Devices(deps.store.clone()));
    http::serve(listener, reads.merge(posts), deps.listener.hosts.clone()).await;
}

async fn post_only() -> (StatusCode, Error) {
    (StatusCode::METHOD_NOT_ALLOWED, Code::UnknownMethod.because("post_only", "this route takes only POST"))
}

async fn handle_pair(State(services): State<ControlServices>, body: Body) -> Result<Response> {
    let Pairing::Pair(params) =
        PAIRING_PARSER.parse_call(PairParams::NAME, read_params(body, MAX_REQUEST_BYTES).await?)?;
    Ok(json_response(json_line(&services.devices.pair(params).await?)))
}

async fn handle_control_call(
    State(services): State<ControlServices>,
    Extension(slot): Extension<Arc<ConnectionSlot>>,
    Path(method): Path<String>,
    headers: HeaderMap,
    body: Body,
) -> Result<Response> {
    let (paired, params) = authenticate_and_read(&services, &slot, &headers, body, MAX_ACT_BYTES).await?;
    Ok(json_response(dispatch::call_as_device(&services, &paired.describe(), &method, params).await?))
}

async fn handle_device_call(
    State(services): State<ControlServices>,
    Extension(slot): Extension<Arc<ConnectionSlot>>,
    Path(method): Path<String>,
    headers: HeaderMap,
    body: Body,
) -> Result<Response> {
    let (paired, params) = authenticate_and_read(&services, &slot, &headers, body, MAX_REQUEST_BYTES).await?;
    let call = DEVICE_CALL_PARSER.parse_call(&method, params)?;
    // Unpairing waits for the device's calls, so it cannot be one of them.
    let _active_call = if matches!(call, DeviceCall::Unpair(_)) { None } else { Some(paired.active_calls.token()) };
    Ok(json_response(json_line(&services.devices.call(&paired, call).await?)))
}

#[derive(Deserialize)]
struct UploadQuery {
    name: String,
}

async fn handle_upload(
    State(services): State<ControlServices>,
    Extension(slot): Extension<Arc<ConnectionSlot>>,
    query: Result<Query<UploadQuery>, QueryRejection>,
    headers: HeaderMap,
    body: Body,
) -> Result<Response> {
    let paired = services.devices.deps.store.authenticate(parse_credential(&headers).as_ref())?;
    slot.sign_in(Caller::device(&paired.id))?;
    let actor = Actor::device(&paired.describe());
    let _upload_lock = services.controller.begin_upload(&actor).await?;
    let invalid = |reason, message| Code::InvalidRequest.because(reason, message);
    let Query(UploadQuery { name }) =
        query.map_err(|_| invalid("invalid_params", "give the file's name as `?name=`"))?;
    let reading = timeout(UPLOAD_TIMEOUT, Limited::new(body, MAX_UPLOAD_BYTES).collect());
    let bytes = match reading.await {
        Ok(Ok(collected)) => collected.to_bytes(),
        Ok(Err(error)) if error.is::<LengthLimitError>() => return Err(Upload::too_large()),
        _ => return Err(invalid("malformed", "the file did not arrive whole; send it again")),
    };
    Ok(json_response(json_line(&services.controller.finish_upload(&actor, name, bytes.into()).await?)))
}

/// The key is checked before the body is read, and again after it, since a slow body must not outlast a revocation.
async fn authenticate_and_read(
    services: &ControlServices,
    slot: &ConnectionSlot,
    headers: &HeaderMap,
    body: Body,
    limit: usize,
) -> Result<(Arc<PairedDevice>, Value)> {
    let devices = &services.devices.deps.store;
    let credential = parse_credential(headers);
    slot.sign_in(Caller::device(&devices.authenticate(credential.as_ref())?.id))?;
    let params = read_params(body, limit).await?;
    Ok((devices.authenticate(credential.as_ref())?, params))
}

async fn read_params(body: Body, limit: usize) -> Result<Value> {
    let invalid = |reason, message: String| Code::InvalidRequest.because(reason, message);
    let late = |_| invalid("malformed", format!("the body did not arrive within {BODY_TIMEOUT:?}; send it again"));
    let too_large = |_| invalid("too_large", format!("the body was cut off, or is longer than {limit} bytes"));
    let bytes = timeout(BODY_TIMEOUT, axum::body::to_bytes(body, limit)).await.map_err(late)?.map_err(too_large)?;
    let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).trim_ascii();
    if text.is_empty() {
        return Ok(json!({}));
    }
    let not_json =
        |error| invalid("malformed", format!("the body is not JSON ({error}); send the parameters as one object"));
    serde_json::from_slice(text).map_err(not_json)
}

fn json_response(json: String) -> Response {
    ([(header::CONTENT_TYPE, "application/json")], json).into_response()
}
