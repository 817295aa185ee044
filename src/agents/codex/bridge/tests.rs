//! Cases that a real daemon cannot be made to produce: lost races, odd requests and other versions.

use std::{path::Path, sync::Mutex};

use futures_util::{SinkExt, StreamExt};
use serde_json::{Value, json};
use tokio::sync::oneshot;
use tokio_tungstenite::tungstenite;

use super::{state::DaemonState, *};
use crate::{
    bridge::registry::{AgentReply, BridgeCommand, Response},
    model::{ConversationKey, EnvironmentKind, Refusal, Status},
    platform::{Vars, ipc::Listener},
};

fn notification(method: &str, mut params: Value) -> Value {
    params["threadId"] = params.get("threadId").cloned().unwrap_or("t".into());
    json!({ "method": method, "params": params })
}

fn request(rpc_id: u32, method: &str, params: Value) -> Value {
    let mut request = notification(method, params);
    request["id"] = rpc_id.into();
    request
}

fn approval(rpc_id: u32, turn: &str, command: &str) -> Value {
    let params = json!({ "kind": "command", "turnId": turn, "itemId": "call", "command": command });
    request(rpc_id, "item/commandExecution/requestApproval", params)
}

fn state_after(messages: &[Value]) -> DaemonState {
    let mut state = DaemonState::new("t");
    for message in messages {
        state.handle_message(&serde_json::from_value(message.clone()).unwrap()).unwrap();
    }
    state
}

#[test]
fn a_requests_id_is_its_own_and_does_not_depend_on_the_daemons_count() {
    let id_in = |messages: &[Value]| state_after(messages).requests().remove(0).id;
    let first = id_in(&[approval(0, "one", "ls")]);
    assert_eq!(first, id_in(&[approval(7, "one", "ls"), approval(7, "one", "ls")]));
    assert_ne!(first, id_in(&[approval(0, "two", "ls")]), "a model may use a call's id again");
    let resolved = notification("serverRequest/resolved", json!({ "requestId": 0 }));
    assert_ne!(first, id_in(&[approval(0, "one", "ls"), resolved, approval(1, "one", "ls")]));
}

#[test]
fn a_subscription_ends_a_turn_only_if_it_gives_the_time_of_the_end() {
    for (status, completed_at, expected) in
        [("active", None, Some("one")), ("idle", None, Some("one")), ("idle", Some(1), None)]
    {
        let mut state = DaemonState::new("t");
        state.thread_mut("t").apply_turn(&json!({ "id": "one", "status": "inProgress" }));
        let turn = json!({ "id": "one", "status": "interrupted", "completedAt": completed_at });
        let reply = json!({ "thread": { "status": { "type": status } }, "initialTurnsPage": { "data": [turn] } });
        state.apply_subscription("t", &reply).unwrap();
        assert_eq!(state.root_thread().turn.as_deref(), expected, "{reply}");
    }
}

#[test]
fn a_command_is_shown_as_it_will_run() {
    for (line, shown) in [
        (
            r#"/bin/bash -lc "echo \"a  b\" 'c'
ls""#,
            "echo \"a  b\" 'c'\nls",
        ),
        ("./tools/bash -lc ls", "./tools/bash -lc ls"),
        ("/bin/bash -lc ls more", "/bin/bash -lc ls more"),
    ] {
        assert_eq!(state_after(&[approval(0, "one", line)]).requests()[0].text, shown);
    }
}

#[test]
fn what_cannot_be_shown_whole_is_left_to_the_terminal() {
    let mut network = approval(0, "one", "curl a.example");
    network["params"]["networkApprovalContext"] = json!({ "host": "a.example", "protocol": "https" });
    let edit = request(1, "item/fileChange/requestApproval", json!({ "itemId": "x" }));
    let unknown = request(2, "item/novel/request", json!({ "what": "this" }));
    let unattended = request(3, "item/tool/call", json!({}));
    let state = state_after(&[network, edit, unknown, unattended]);
    assert_eq!(state.activity().status, Status::Blocked);
    let requests = state.requests();
    assert_eq!(requests.iter().map(|request| request.answerable).collect::<Vec<_>>(), [false; 3]);
    assert_eq!(requests[0].facts.warnings, ["Network access to a.example (https)"]);
    assert_eq!(requests[2].text, r#"{"what":"this","threadId":"t"}"#);
}

#[test]
fn a_request_that_names_no_thread_is_shown_and_blocks_nothing() {
    let activity = state_after(&[json!({ "id": 0, "method": "novel", "params": { "what": "this" } })]).activity();
    assert_eq!(activity.status, Status::Idle);
    assert_eq!(activity.requests[0].text, r#"{"what":"this"}"#);
}

#[test]
fn an_edit_gives_its_reason_and_the_folder_that_it_asks_for() {
    let params = json!({ "itemId": "x", "reason": "tidy up", "grantRoot": "/srv" });
    let facts = state_after(&[request(0, "item/fileChange/requestApproval", params)]).requests().remove(0).facts;
    assert_eq!(facts.reason.as_deref(), Some("tidy up"));
    assert_eq!(facts.warnings, ["Also asks to write under /srv for this session"]);
}

/// A daemon with one thread, in a turn that waits for an approval.
struct FakeDaemon {
    version: &'static str,
    status: &'static str,
    /// The messages that the daemon sends when it gets an answer or a prompt.
    after_answer: Vec<Value>,
}

impl FakeDaemon {
    fn new() -> Self {
        Self { version: "0.177.3", status: "active", after_answer: Vec::new() }
    }

    fn replies_to(&self, message: &Value) -> Vec<Value> {
        let thread = json!({ "status": { "type": self.status } });
        let turns = json!({ "data": [{ "id": "one", "status": "inProgress" }] });
        let reply = |result: Value| json!({ "id": message["id"], "result": result });
        match message["method"].as_str() {
            None => self.after_answer.clone(),
            Some("initialized") => Vec::new(),
            Some("initialize") => vec![reply(json!({ "userAgent": format!("codex-tui/{} (Linux)", self.version) }))],
            Some("thread/resume") => {
                vec![reply(json!({ "thread": thread, "initialTurnsPage": turns })), approval(0, "one", "ls")]
            }
            Some("turn/steer" | "turn/start") => {
                let mut notifications = self.after_answer.clone();
                for item in notifications.iter_mut().filter_map(|message| message["params"].get_mut("item")) {
                    item["clientId"] = message["params"]["clientUserMessageId"].clone();
                }
                [notifications, vec![reply(json!({ "turn": { "id": "one", "status": "inProgress" } }))]].concat()
            }
            Some(_) => vec![reply(json!({ "thread": thread, "data": [] }))],
        }
    }

    /// Returns the connection, and a log of the methods that it calls.
    async fn join(self, folder: &Path) -> (Result<ThreadConnection, Refusal>, Arc<Mutex<Vec<Value>>>) {
        let socket = folder.join("daemon.sock");
        let listener = Listener::bind(&socket).unwrap();
        let calls: Arc<Mutex<Vec<Value>>> = Arc::default();
        let log = calls.clone();
        tokio::spawn(async move {
            let mut stream = tokio_tungstenite::accept_async(listener.accept().await).await.unwrap();
            while let Some(Ok(frame)) = stream.next().await {
                let message: Value = serde_json::from_slice(&frame.into_data()).unwrap();
                log.lock().unwrap().push(message["method"].clone());
                for reply in self.replies_to(&message) {
                    stream.send(tungstenite::Message::text(reply.to_string())).await.unwrap();
                }
            }
        });
        let providers = Providers::new(
            crate::agents::readers(),
            &Vars::default(),
            folder,
            EnvironmentKind::Linux,
            &BTreeMap::new(),
            folder,
        );
        let thread = ShownThread {
            key: ConversationKey::new("codex", "t"),
            agent_pid: 1,
            server: Some(socket),
            is_managed: false,
        };
        (ThreadConnection::open(&Bridges::default(), &Arc::new(providers), &thread).await, calls)
    }
}

async fn outcome_of(connection: &mut ThreadConnection, command: BridgeCommand) -> &'static str {
    let (reply, receiver) = oneshot::channel();
    connection.execute((command, reply)).await.unwrap();
    match receiver.await {
        Ok(AgentReply::Applied { .. }) => "applied",
        Ok(AgentReply::Refused(refusal)) => refusal.reason,
        Err(_) => "unconfirmed",
    }
}

#[tokio::test]
async fn an_old_daemon_or_one_without_the_thread_is_never_asked_to_resume_it() {
    for (daemon, reason) in [
        (FakeDaemon { version: "0.160.0", ..FakeDaemon::new() }, "unsupported_version"),
        (FakeDaemon { status: "notLoaded", ..FakeDaemon::new() }, "no_daemon"),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let (connection, calls) = daemon.join(folder.path()).await;
        assert_eq!(connection.err().unwrap().reason, reason);
        assert!(!calls.lock().unwrap().contains(&json!("thread/resume")));
    }
}

#[tokio::test]
async fn an_answer_is_applied_only_if_codex_acted_on_that_one() {
    let resolved = notification("serverRequest/resolved", json!({ "requestId": 0 }));
    let ended = |status| {
        notification(
            "item/completed",
            json!({ "item": { "type": "commandExecution", "id": "call", "status": status } }),
        )
    };
    let deny = || Response::Deny { message: None };
    for (response, after_answer, expected) in [
        (Response::Approve, vec![resolved.clone(), ended("failed")], "applied"),
        (Response::Approve, vec![resolved.clone(), ended("declined")], "request_gone"),
        (deny(), vec![resolved.clone(), ended("completed")], "request_gone"),
        (deny(), vec![resolved.clone()], "unconfirmed"),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let mut connection = FakeDaemon { after_answer, ..FakeDaemon::new() }.join(folder.path()).await.0.unwrap();
        let request = connection.state.requests().remove(0).id;
        assert_eq!(outcome_of(&mut connection, BridgeCommand::Respond { request, response }).await, expected);
    }
}

#[tokio::test]
async fn nothing_is_sent_for_a_prompt_during_a_turn_or_for_another_turns_interrupt() {
    let folder = tempfile::tempdir().unwrap();
    let (connection, calls) = FakeDaemon::new().join(folder.path()).await;
    let mut connection = connection.unwrap();
    let prompt = |steer| BridgeCommand::Prompt { text: "go".to_owned(), steer, attachments: Vec::new() };
    assert_eq!(outcome_of(&mut connection, prompt(true)).await, "blocked");
    connection.state.dialogs.clear();
    assert_eq!(outcome_of(&mut connection, prompt(false)).await, "working");
    assert_eq!(outcome_of(&mut connection, BridgeCommand::Interrupt { turn: "zero".into() }).await, "turn_over");
    assert!(calls.lock().unwrap().iter().all(|method| !method.to_string().contains("turn/")));
}

#[tokio::test]
async fn a_steering_prompt_is_applied_once_the_daemon_has_accepted_it() {
    let folder = tempfile::tempdir().unwrap();
    let mut connection = FakeDaemon::new().join(folder.path()).await.0.unwrap();
    connection.state.dialogs.clear();
    let (reply, mut receiver) = oneshot::channel();
    connection
        .execute((BridgeCommand::Prompt { text: "go".to_owned(), steer: true, attachments: Vec::new() }, reply))
        .await
        .unwrap();
    assert!(matches!(receiver.try_recv(), Ok(AgentReply::Applied { note: Some(note) }) if note.contains("discards")));
}

#[tokio::test]
async fn a_prompt_that_begins_a_turn_is_applied_only_once_the_turn_has_recorded_it() {
    let taken_up = notification("item/started", json!({ "item": { "type": "userMessage" } }));
    let ended = |status| notification("turn/completed", json!({ "turn": { "id": "one", "status": status } }));
    for (after_answer, expected) in [
        (vec![taken_up, ended("interrupted")], "applied"),
        (vec![ended("interrupted")], "turn_over"),
        (vec![ended("failed")], "unconfirmed"),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let mut connection =
            FakeDaemon { after_answer, status: "idle", ..FakeDaemon::new() }.join(folder.path()).await.0.unwrap();
        connection.state.dialogs.clear();
        assert_eq!(
            outcome_of(
                &mut connection,
                BridgeCommand::Prompt { text: "go".to_owned(), steer: false, attachments: Vec::new() }
            )
            .await,
            expected
        );
    }
}
