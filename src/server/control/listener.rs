//! The routes of the devices' listener: the page that can act, the routes that read, and POST routes for the rest.

use std::{
    sync::{Arc, LazyLock},
    time::Duration,
};

use axum::{
    Extension, Router,
    body::Body,
    extract::{Path, State},
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Response},
    routing::post,
};
use serde_json::{Value, json};
use tokio::{net::TcpListener, sync::mpsc, time::timeout};

use super::table::{self, Acting};
use crate::{
    access::{Caller, Doorkeeper, Paired},
    api::{Api, MAX_REQUEST_BYTES, Parser},
    model::{Call, Code, DeviceCall, Error, MAX_ACT_BYTES, PairParams, Pairing, Result, text::json_line},
    server::{Ticket, credential_in, http, page, read},
};

const BODY_PATIENCE: Duration = Duration::from_secs(30);

pub static PAIRING: LazyLock<Parser<Pairing>> = LazyLock::new(Parser::default);
pub static DEVICE_CALLS: LazyLock<Parser<DeviceCall>> = LazyLock::new(Parser::default);

/// Does nothing until the listener arrives on `opened`.
pub async fn serve(mut opened: mpsc::Receiver<TcpListener>, api: Arc<Api>, services: Acting) {
    let Some(listener) = opened.recv().await else { return };
    let deps = &services.devices.parts;
    let posts = Router::new()
        .route("/v1/pair", post(pair))
        .route("/v1/control/{method}", post(control))
        .route("/v1/device/{method}", post(device))
        .method_not_allowed_fallback(post_only)
        .with_state(services.clone());
    let reads = read::with_reads(page::for_devices(), api, Doorkeeper::Devices(deps.roster.clone()));
    http::serve(listener, reads.merge(posts), deps.door.hosts.clone()).await;
}

async fn post_only() -> (StatusCode, Error) {
    (StatusCode::METHOD_NOT_ALLOWED, Code::UnknownMethod.because("post_only", "this route takes only POST"))
}

async fn pair(State(services): State<Acting>, body: Body) -> Result<Response> {
    let Pairing::Pair(params) = PAIRING.call(PairParams::NAME, params_in(body, MAX_REQUEST_BYTES).await?)?;
    Ok(reply(json_line(&services.devices.pair(params).await?)))
}

async fn control(
    State(services): State<Acting>,
    Extension(slot): Extension<Arc<Ticket>>,
    Path(method): Path<String>,
    headers: HeaderMap,
    body: Body,
) -> Result<Response> {
    let (paired, params) = admit(&services, &slot, &headers, body, MAX_ACT_BYTES).await?;
    Ok(reply(table::call_as_device(&services, &paired.describe(), &method, params).await?))
}

async fn device(
    State(services): State<Acting>,
    Extension(slot): Extension<Arc<Ticket>>,
    Path(method): Path<String>,
    headers: HeaderMap,
    body: Body,
) -> Result<Response> {
    let (paired, params) = admit(&services, &slot, &headers, body, MAX_REQUEST_BYTES).await?;
    let call = DEVICE_CALLS.call(&method, params)?;
    // Unpairing waits for the device's calls, so it cannot be one of them.
    let _active_call = if matches!(call, DeviceCall::Unpair(_)) { None } else { Some(paired.calls.token()) };
    Ok(reply(json_line(&services.devices.call(&paired, call).await?)))
}

/// The key is checked before the body is read, and again after it, since a slow body must not outlast a revocation.
async fn admit(
    services: &Acting,
    slot: &Ticket,
    headers: &HeaderMap,
    body: Body,
    limit: usize,
) -> Result<(Arc<Paired>, Value)> {
    let devices = &services.devices.parts.roster;
    let credential = credential_in(headers);
    slot.sign_in(Caller::device(&devices.admit(credential.as_ref())?.id))?;
    let params = params_in(body, limit).await?;
    Ok((devices.admit(credential.as_ref())?, params))
}

async fn params_in(body: Body, limit: usize) -> Result<Value> {
    let invalid = |reason, message: String| Code::InvalidRequest.because(reason, message);
    let late = |_| invalid("malformed", format!("the body did not arrive within {BODY_PATIENCE:?}; send it again"));
    let too_large = |_| invalid("too_large", format!("the body was cut off, or is longer than {limit} bytes"));
    let bytes = timeout(BODY_PATIENCE, axum::body::to_bytes(body, limit)).await.map_err(late)?.map_err(too_large)?;
    let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).trim_ascii();
    if text.is_empty() {
        return Ok(json!({}));
    }
    let not_json =
        |error| invalid("malformed", format!("the body is not JSON ({error}); send the parameters as one object"));
    serde_json::from_slice(text).map_err(not_json)
}

fn reply(json: String) -> Response {
    ([(header::CONTENT_TYPE, "application/json")], json).into_response()
}
