//! Where Claude Code reaches the sidecar: the mod's HTTP routes, and the hook's connection.

use axum::{Extension, Json, Router, body::Body, extract::State, http::StatusCode, routing::post};
use futures_util::{FutureExt, future::BoxFuture};
use serde_json::{Value, json};

use super::{
    router::AdapterRouter,
    wire::{AnswerUpdate, ModSnapshot},
};
use crate::bridge::{
    AgentBridge, Bridges, Hello,
    connection::{BridgeConnection, MAX_SESSION_ID_BYTES, PROTOCOL_VERSION},
    http::{ClientPid, HttpError, read_body},
};

pub fn new(bridges: Bridges) -> Box<dyn AgentBridge> {
    Box::new(AdapterRouter::new(bridges))
}

impl AgentBridge for AdapterRouter {
    fn serve_lines(&self, mut link: BridgeConnection, hello: Hello) -> BoxFuture<'_, ()> {
        let serve = async move {
            if hello.bridge > PROTOCOL_VERSION {
                return link.refuse("bridge_too_new", "this hook is newer than the sidecar; upgrade").await;
            }
            self.serve_hook(link, hello.pid.unwrap_or_default(), hello.session).await;
        };
        serve.boxed()
    }

    fn routes(&self) -> Router {
        Router::new()
            .route("/claude/report", post(report))
            .route("/claude/poll", post(poll))
            .route("/claude/answer", post(answer))
            .with_state(self.clone())
    }
}

async fn report(agents: State<AdapterRouter>, pid: Extension<ClientPid>, body: Body) -> Result<Json<Value>, HttpError> {
    agents.report(pid.get()?, read_state(body).await?).await;
    Ok(Json(json!({})))
}

async fn poll(agents: State<AdapterRouter>, pid: Extension<ClientPid>, body: Body) -> Result<Json<Value>, HttpError> {
    let reply = agents.poll(pid.get()?, read_state(body).await?).await;
    Ok(Json(reply.unwrap_or_else(|| json!({ "order": null }))))
}

async fn answer(agents: State<AdapterRouter>, pid: Extension<ClientPid>, body: Body) -> Result<Json<Value>, HttpError> {
    let malformed = |fault| HttpError(StatusCode::BAD_REQUEST, "malformed", format!("that is no answer: {fault}"));
    let update: AnswerUpdate = serde_json::from_slice(&read_body(body).await?).map_err(malformed)?;
    agents.answer(pid.get()?, update).await;
    Ok(Json(json!({})))
}

async fn read_state(body: Body) -> Result<ModSnapshot, HttpError> {
    let malformed =
        |fault: String| HttpError(StatusCode::BAD_REQUEST, "malformed", format!("that is no mod's state: {fault}"));
    let bytes = read_body(body).await?;
    let state: ModSnapshot = serde_json::from_slice(&bytes).map_err(|error| malformed(error.to_string()))?;
    if state.session.len() > MAX_SESSION_ID_BYTES {
        return Err(malformed(format!("its session id is longer than {MAX_SESSION_ID_BYTES} bytes")));
    }
    Ok(state)
}
