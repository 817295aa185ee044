//! The scripted model's server, on a free loopback port. It streams each reply in the dialect of the agent that asks.

use std::{
    fmt::Write,
    sync::{Arc, Mutex, atomic::AtomicUsize},
};

use axum::{
    Extension, Json, Router,
    extract::{DefaultBodyLimit, Request, State},
    http::{StatusCode, header::CONTENT_TYPE},
    middleware::{self, Next},
    response::{IntoResponse, Response},
    routing::{MethodRouter, get, post},
};
use serde_json::{Value, json};
use tokio::sync::RwLock;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::model_script::{self, ModelReply};

const INPUT_TOKENS: u32 = 1200;
const OUTPUT_TOKENS: u32 = 30;

/// Turns a reply and a unique key into a stream of events.
type StreamEncoder = fn(&ModelReply, &str) -> String;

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
    _serving: DropGuard,
}

impl ModelServer {
    pub fn start() -> Self {
        let slow_replies = Arc::new(AtomicUsize::new(0));
        let pause = Arc::new(RwLock::new(()));
        let last_request = LastRequest::default();
        let routes = Router::new()
            .route("/v1/chat/completions", route_for(chat_completions))
            .route("/v1/messages", route_for(messages))
            .route("/v1/responses", route_for(responses))
            .route("/v1/messages/count_tokens", post(async || Json(json!({ "input_tokens": INPUT_TOKENS }))))
            .route("/v1/models", get(async || Json(json!({ "data": [], "models": [] }))))
            .layer(Extension(last_request.clone()))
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
        Self { url, slow_replies, pause, last_request, _serving: serving }
    }
}

async fn wait_while_paused(State(pause): State<Arc<RwLock<()>>>, request: Request, next: Next) -> Response {
    drop(pause.read().await);
    next.run(request).await
}

fn route_for(encode: StreamEncoder) -> MethodRouter<Arc<AtomicUsize>> {
    post(move |State(slow_replies), Extension(last): Extension<LastRequest>, Json(request): Json<Value>| {
        if request["tools"].as_array().is_some_and(|tools| !tools.is_empty()) {
            last.lock().unwrap().clone_from(&request);
        }
        answer(encode, request, slow_replies)
    })
}

async fn answer(encode: StreamEncoder, request: Value, slow_replies: Arc<AtomicUsize>) -> Response {
    let reply = model_script::reply_to(&request, &slow_replies).await;
    if let ModelReply::Failure(status) = reply {
        let error = json!({ "type": "api_error", "message": format!("Scripted failure {status}") });
        return (StatusCode::from_u16(status).unwrap(), Json(json!({ "type": "error", "error": error })))
            .into_response();
    }
    let key = uuid::Uuid::new_v4().simple().to_string();
    ([(CONTENT_TYPE, "text/event-stream")], encode(&reply, &key)).into_response()
}

fn stream(events: &[Value]) -> String {
    let mut text = String::new();
    for event in events {
        if let Some(kind) = event["type"].as_str() {
            writeln!(text, "event: {kind}").unwrap();
        }
        writeln!(text, "data: {event}\n").unwrap();
    }
    text
}

/// Encodes a reply for the Chat Completions API, which Copilot and OpenCode use.
fn chat_completions(reply: &ModelReply, key: &str) -> String {
    let mut delta = json!({ "role": "assistant" });
    let mut finish_reason = "stop";
    if let ModelReply::Call { tool, arguments } = reply {
        let function = json!({ "name": tool, "arguments": arguments.to_string() });
        delta["tool_calls"] =
            json!([{ "index": 0, "id": format!("call_{key}"), "type": "function", "function": function }]);
        finish_reason = "tool_calls";
    } else {
        delta["content"] = reply.text().into();
    }
    let created = jiff::Timestamp::now().as_second();
    let chunk = |choice: Value| json!({ "id": key, "object": "chat.completion.chunk", "created": created, "model": "scripted", "choices": [choice] });
    let first = chunk(json!({ "index": 0, "delta": delta, "finish_reason": null }));
    let mut last = chunk(json!({ "index": 0, "delta": {}, "finish_reason": finish_reason }));
    last["usage"] = json!({
        "prompt_tokens": INPUT_TOKENS,
        "completion_tokens": OUTPUT_TOKENS,
        "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
    });
    stream(&[first, last]) + "data: [DONE]\n\n"
}

/// Encodes a reply for the Messages API, which Claude Code uses.
fn messages(reply: &ModelReply, key: &str) -> String {
    let mut block = json!({ "type": "text", "text": "" });
    let mut delta = json!({ "type": "text_delta", "text": reply.text() });
    let mut stop_reason = "end_turn";
    if let ModelReply::Call { tool, arguments } = reply {
        block = json!({ "type": "tool_use", "id": format!("toolu_{key}"), "name": tool, "input": {} });
        delta = json!({ "type": "input_json_delta", "partial_json": arguments.to_string() });
        stop_reason = "tool_use";
    }
    let message = json!({
        "id": format!("msg_{key}"),
        "type": "message",
        "role": "assistant",
        "model": "scripted",
        "content": [],
        "stop_reason": null,
        "usage": { "input_tokens": INPUT_TOKENS, "output_tokens": 1 },
    });
    stream(&[
        json!({ "type": "message_start", "message": message }),
        json!({ "type": "content_block_start", "index": 0, "content_block": block }),
        json!({ "type": "content_block_delta", "index": 0, "delta": delta }),
        json!({ "type": "content_block_stop", "index": 0 }),
        json!({ "type": "message_delta", "delta": { "stop_reason": stop_reason }, "usage": { "output_tokens": OUTPUT_TOKENS } }),
        json!({ "type": "message_stop" }),
    ])
}

/// Encodes a reply for the Responses API, which Codex uses.
fn responses(reply: &ModelReply, key: &str) -> String {
    let mut item = if let ModelReply::Call { tool, arguments } = reply {
        let (namespace, tool) = tool.split_once('.').map_or((None, tool.as_str()), |(space, name)| (Some(space), name));
        json!({
            "namespace": namespace,
            "type": "function_call",
            "id": format!("fc_{key}"),
            "call_id": format!("call_{key}"),
            "name": tool,
            "arguments": arguments.to_string(),
        })
    } else {
        let content = json!([{ "type": "output_text", "text": reply.text() }]);
        json!({ "type": "message", "id": format!("msg_{key}"), "role": "assistant", "content": content })
    };
    // This tool takes a script in place of arguments.
    if let ModelReply::Call { tool, arguments } = reply
        && tool == "exec"
    {
        item = json!({ "type": "custom_tool_call", "call_id": item["call_id"], "name": tool, "input": arguments });
    }
    if item["name"] == "request_user_input" {
        item["namespace"] = "message_user".into();
    }
    let usage = json!({
        "input_tokens": INPUT_TOKENS,
        "output_tokens": OUTPUT_TOKENS,
        "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
    });
    stream(&[
        json!({ "type": "response.created", "response": { "id": key } }),
        json!({ "type": "response.output_item.done", "output_index": 0, "item": item }),
        json!({ "type": "response.completed", "response": { "id": key, "usage": usage } }),
    ])
}
