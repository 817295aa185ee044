//! What the connection for answers sends to the daemon, and which of the daemon's figures count as usage.

use futures_util::{SinkExt, StreamExt};
use serde_json::{Value, json};
use tokio_tungstenite::{WebSocketStream, accept_async, tungstenite::Message};
use tokio_util::task::AbortOnDropHandle;

use super::{
    answers::{self, AnswerRelay},
    state::DaemonState,
    wire::DELTA_METHOD,
};
use crate::{
    live::LiveAnswers,
    model::{ConversationKey, LiveEvent},
    platform::ipc::{Listener, Stream},
};

struct FakeDaemon(WebSocketStream<Stream>);

impl FakeDaemon {
    /// Returns null once the client has hung up.
    async fn receive(&mut self) -> Value {
        let Some(Ok(frame)) = self.0.next().await else { return Value::Null };
        serde_json::from_slice(&frame.into_data()).unwrap()
    }

    async fn send(&mut self, message: Value) {
        self.0.send(Message::text(message.to_string())).await.unwrap();
    }

    async fn reply_to(&mut self, method: &str, result: Value) {
        let call = self.receive().await;
        assert_eq!(call["method"], method);
        self.send(json!({ "id": call["id"], "result": result })).await;
    }

    async fn accept(listener: &Listener, status: &str) -> Self {
        let mut daemon = Self(accept_async(listener.accept().await).await.unwrap());
        daemon.reply_to("initialize", json!({})).await;
        assert_eq!(daemon.receive().await["method"], "initialized");
        daemon.reply_to("thread/read", json!({ "thread": { "status": { "type": status } } })).await;
        daemon
    }
}

#[tokio::test]
async fn the_listener_loads_no_thread_answers_no_request_and_leaves_with_the_last_reader() {
    let folder = tempfile::tempdir().unwrap();
    let socket = folder.path().join("daemon.sock");
    let listener = Listener::bind(&socket).unwrap();
    let live = LiveAnswers::default();
    let key = ConversationKey::new("codex", "t");
    let relay = AnswerRelay::new("t", live.writer(key.clone(), 1));
    let _task = AbortOnDropHandle::new(tokio::spawn(answers::follow(socket, relay)));
    let mut reader = live.reader(key, 1);

    assert_eq!(FakeDaemon::accept(&listener, "notLoaded").await.receive().await, Value::Null);
    let mut daemon = FakeDaemon::accept(&listener, "active").await;
    daemon.reply_to("thread/resume", json!({})).await;
    let request = json!({ "id": 0, "method": "item/commandExecution/requestApproval", "params": { "threadId": "t" } });
    daemon.send(request).await;
    daemon.send(json!({ "method": "turn/started", "params": { "threadId": "sub" } })).await;
    let call = daemon.receive().await;
    assert_eq!((&call["method"], &call["params"]["threadId"]), (&json!("thread/unsubscribe"), &json!("sub")));

    for (thread, delta) in [("sub", "below"), ("t", "above")] {
        let params = json!({ "threadId": thread, "turnId": "u", "itemId": "m", "delta": delta });
        daemon.send(json!({ "method": DELTA_METHOD, "params": params })).await;
    }
    let start = LiveEvent::Start { id: "u/m".to_owned(), text: "above".to_owned(), lacks_beginning: true };
    assert_eq!(reader.next().await, start);
    daemon.send(json!({ "method": "error", "params": { "threadId": "t", "willRetry": true } })).await;
    assert_eq!(reader.next().await, LiveEvent::End { interrupted: true });
    drop(reader);
    assert_eq!(daemon.receive().await, Value::Null);
}

/// Returns the usage after the notification.
fn notify(state: &mut DaemonState, method: &str, params: Value) -> Value {
    state.handle_message(&serde_json::from_value(json!({ "method": method, "params": params })).unwrap()).unwrap();
    json!(state.usage.usage())
}

#[test]
fn the_context_is_never_a_subagents_nor_the_summarising_calls() {
    let context_after = |state: &mut DaemonState, thread: &str, input: u64, total: u64| {
        let usage = json!({ "last": { "inputTokens": input, "totalTokens": total } });
        let params = json!({ "threadId": thread, "tokenUsage": usage });
        notify(state, "thread/tokenUsage/updated", params)["context"]["tokens"].take()
    };
    let mut state = DaemonState::new("t");
    state.thread_mut("sub");
    assert_eq!(context_after(&mut state, "t", 490, 500), 500);
    assert_eq!(context_after(&mut state, "sub", 8990, 9000), 500);
    notify(&mut state, "item/started", json!({ "threadId": "t", "item": { "type": "contextCompaction" } }));
    assert_eq!(context_after(&mut state, "t", 590, 600), 500);
    assert_eq!(context_after(&mut state, "t", 0, 40), 40);
    assert_eq!(context_after(&mut state, "t", 60, 70), 70);
}

#[test]
fn a_null_limit_shows_nothing_and_erases_nothing() {
    let mut state = DaemonState::new("t");
    let mut update = |limits: Value| notify(&mut state, "account/rateLimits/updated", json!({ "rateLimits": limits }));
    let nulls = json!({ "limitId": "codex", "primary": null, "secondary": null });
    assert_eq!(update(nulls.clone()), Value::Null);
    let known = update(json!({ "primary": { "usedPercent": 42, "windowDurationMins": 300, "resetsAt": 1 } }));
    assert_eq!(
        known["limits"],
        json!([{ "name": "5-hour", "percent": 42.0, "resets_at": "1970-01-01T00:00:01.000Z" }])
    );
    assert_eq!(update(nulls), known);
    assert_eq!(update(json!({ "limitId": "one_model", "primary": { "usedPercent": 100 } })), known);
}
