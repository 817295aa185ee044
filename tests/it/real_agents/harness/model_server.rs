//! The scripted model's server, on a free loopback port. It streams each reply in the dialect of the agent that asks.

use std::{
    convert::Infallible,
    sync::{Arc, Mutex, atomic::AtomicUsize},
    time::Duration,
};

use axum::{
    Extension, Json, Router,
    body::Body,
    extract::{DefaultBodyLimit, Request, State},
    http::{StatusCode, header::CONTENT_TYPE},
    middleware::{self, Next},
    response::{AppendHeaders, IntoResponse, Response},
    routing::{MethodRouter, get, post},
};
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use tokio::sync::{RwLock, watch};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{
    model_formats::{EncodedReply, Encoder, chat_completions, messages, responses},
    model_script::{self, ModelReply},
    model_settings::{DEFAULT_INPUT_TOKENS, ModelSettings},
};

/// This makes each word of a streamed answer a write of its own.
const WORD_GAP: Duration = Duration::from_millis(5);

type LastRequest = Arc<Mutex<Value>>;

/// Serves until it is dropped.
pub struct ModelServer {
    pub url: String,
    /// How many slow replies the server has begun.
    pub slow_replies: Arc<AtomicUsize>,
    /// No request is answered while this is locked for writing.
    pub pause: Arc<RwLock<()>>,
    /// The newest request that offered tools, which one for a title does not.
    pub last_request: LastRequest,
    pub settings: watch::Sender<ModelSettings>,
    _serving: DropGuard,
}

impl ModelServer {
    pub fn start() -> Self {
        let slow_replies = Arc::new(AtomicUsize::new(0));
        let pause = Arc::new(RwLock::new(()));
        let last_request = LastRequest::default();
        let settings = watch::Sender::new(ModelSettings::default());
        let routes = Router::new()
            .route("/v1/chat/completions", route_for(chat_completions))
            .route("/v1/messages", route_for(messages))
            .route("/v1/responses", route_for(responses))
            .route("/v1/messages/count_tokens", post(async || Json(json!({ "input_tokens": DEFAULT_INPUT_TOKENS }))))
            .route("/v1/models", get(async || Json(json!({ "data": [], "models": [] }))))
            .layer(Extension(last_request.clone()))
            .layer(Extension(settings.subscribe()))
            .layer(DefaultBodyLimit::disable())
            .layer(middleware::from_fn_with_state(pause.clone(), wait_while_paused))
            .with_state(slow_replies.clone());
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let stop = CancellationToken::new();
        let serving = stop.clone().drop_guard();
        std::thread::spawn(move || {
            runtime.block_on(stop.run_until_cancelled(axum::serve(listener, routes).into_future()))
        });
        Self { url, slow_replies, pause, last_request, settings, _serving: serving }
    }
}

async fn wait_while_paused(State(pause): State<Arc<RwLock<()>>>, request: Request, next: Next) -> Response {
    drop(pause.read().await);
    next.run(request).await
}

fn route_for(encode: Encoder) -> MethodRouter<Arc<AtomicUsize>> {
    post(
        move |State(slow_replies),
              Extension(last): Extension<LastRequest>,
              Extension(settings),
              Json(request): Json<Value>| {
            if request["tools"].as_array().is_some_and(|tools| !tools.is_empty()) {
                last.lock().unwrap().clone_from(&request);
            }
            answer(encode, request, slow_replies, settings)
        },
    )
}

async fn answer(
    encode: Encoder,
    request: Value,
    slow_replies: Arc<AtomicUsize>,
    settings: watch::Receiver<ModelSettings>,
) -> Response {
    let reply = model_script::reply_to(&request, &slow_replies).await;
    let limit_headers = AppendHeaders(settings.borrow().limit_headers());
    if let ModelReply::Failure(status) = reply {
        let kind = if settings.borrow().has_spent_limit() { "usage_limit_reached" } else { "api_error" };
        let error = json!({ "type": kind, "message": format!("Scripted failure {status}") });
        let body = Json(json!({ "type": "error", "error": error }));
        return (StatusCode::from_u16(status).unwrap(), limit_headers, body).into_response();
    }
    let key = uuid::Uuid::new_v4().simple().to_string();
    let encoded = encode(&reply, &key, settings.borrow().input_tokens);
    let body = if matches!(reply, ModelReply::Words(_)) {
        word_by_word(encoded, settings)
    } else {
        all_at_once(encoded, settings)
    };
    ([(CONTENT_TYPE, "text/event-stream")], limit_headers, body).into_response()
}

/// The closing events go in the same packet, unless the test holds them.
fn all_at_once(reply: EncodedReply, mut settings: watch::Receiver<ModelSettings>) -> Body {
    let content = [reply.opening, reply.pieces.concat(), reply.ending].concat();
    if !settings.borrow().holds_closing_events {
        return (content + &reply.closing_events).into();
    }
    let closing_events = stream::once(async move {
        let _ = settings.wait_for(|settings| !settings.holds_closing_events).await;
        reply.closing_events
    });
    Body::from_stream(stream::iter([content]).chain(closing_events).map(Ok::<_, Infallible>))
}

fn word_by_word(reply: EncodedReply, settings: watch::Receiver<ModelSettings>) -> Body {
    let rest = reply.pieces.into_iter().chain([reply.ending + &reply.closing_events]).enumerate();
    let rest = stream::iter(rest).then(move |(words_sent, chunk)| {
        let mut settings = settings.clone();
        async move {
            tokio::time::sleep(WORD_GAP).await;
            let _ = settings.wait_for(|settings| settings.held_after.is_none_or(|words| words_sent < words)).await;
            chunk
        }
    });
    Body::from_stream(stream::iter([reply.opening]).chain(rest).map(Ok::<_, Infallible>))
}
