//! The adapter for a bridge script that runs inside an agent and exchanges lines of JSON with the sidecar.

use std::{collections::HashMap, marker::PhantomData, time::Duration};

use futures_util::{FutureExt, future::BoxFuture};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use tokio::{
    sync::oneshot,
    time::{Instant, sleep_until},
};

use crate::{
    bridge::{
        agent_bridge::{AgentBridge, Hello},
        hub::{Bridges, Command, Order, Port, Response, Word},
        link::{Link, PROTOCOL, Peer},
        steering::{self, OnInterrupt},
    },
    model::{
        Action, Key, LastTurn, NativeId, Obstacle, RequestId, Status, Time, TurnId, TurnOutcome, text::inert_line,
    },
    observation::{Activity, Witness},
    platform::{Dirs, ipc::Address},
    transcript::turn::{self, Call},
};

/// Two heartbeat intervals. After this much silence, the script's last state is no longer trusted.
const SILENCE_LIMIT: Duration = Duration::from_secs(12);

/// An open dialog, in the form in which one agent's script reports it.
pub trait Dialog: DeserializeOwned + Send + Sync + 'static {
    const AGENT: &'static str;
    const STEERING_ON_INTERRUPT: OnInterrupt;
    /// The agent starts the script as a child, and does not run it in its own process.
    const IS_CHILD_PROCESS: bool = false;

    /// The string from which our `RequestId` is derived.
    fn own_id(&self) -> String;
    fn call(&self) -> Call;
    fn is_answerable(&self) -> bool;
    fn answer(&self, response: Response) -> Result<Answer, Obstacle>;
}

pub struct Answer {
    pub request: String,
    pub value: Value,
    pub note: Option<String>,
}

/// A line from the script: its state, or the outcome of a call.
#[derive(Deserialize)]
struct Line<D> {
    state: Option<State<D>>,
    id: Option<u64>,
    #[serde(rename = "word")]
    word: Option<String>,
    error: Option<String>,
}

#[derive(Deserialize)]
struct State<D> {
    turn: Option<TurnId>,
    #[serde(rename = "mishap")]
    mishap: Option<Mishap>,
    #[serde(default)]
    background: bool,
    foreground: Option<bool>,
    unsupported: Option<String>,
    #[serde(default = "Vec::new")]
    requests: Vec<D>,
}

impl<D> Default for State<D> {
    fn default() -> Self {
        Self { turn: None, mishap: None, background: false, foreground: None, unsupported: None, requests: Vec::new() }
    }
}

#[derive(Deserialize)]
struct Mishap {
    /// `None` for an interrupt.
    error: Option<String>,
    at: Time,
}

/// A call that awaits its outcome. `note` goes on the receipt if the call is applied.
struct Pending {
    reply: oneshot::Sender<Word>,
    note: Option<String>,
}

struct Adapter<D> {
    session: NativeId,
    peer: Peer,
    state: State<D>,
    pending: HashMap<u64, Pending>,
    last_call: u64,
}

/// Makes one file of a script and the dialling code that it imports.
pub fn bundle(script: &str, dirs: &Dirs) -> String {
    // An agent may take each export of the file for a plugin.
    let link = with_socket(include_str!("sidecar_link.js"), dirs).replace("\nexport ", "\n");
    let imports_link = |line: &str| line.starts_with("import ") && line.contains("/sidecar_link.js");
    script.split_inclusive('\n').map(|line| if imports_link(line) { &link } else { line }).collect()
}

/// Puts the address of this sidecar's bridge socket into a script.
pub fn with_socket(script: &str, dirs: &Dirs) -> String {
    let socket = Value::from(Address::bridge(dirs).dialled_as());
    script.replace("\"SPYGLASS_BRIDGE_SOCKET\"", &socket.to_string())
}

struct ScriptBridge<D>(Bridges, PhantomData<D>);

pub fn bridge<D: Dialog>(bridges: Bridges) -> Box<dyn AgentBridge> {
    Box::new(ScriptBridge::<D>(bridges, PhantomData))
}

impl<D: Dialog> AgentBridge for ScriptBridge<D> {
    fn serve_lines(&self, connection: Link, hello: Hello) -> BoxFuture<'_, ()> {
        accept::<D>(&self.0, connection, hello).boxed()
    }
}

async fn accept<D: Dialog>(bridges: &Bridges, mut connection: Link, hello: Hello) {
    let process = if D::IS_CHILD_PROCESS { hello.pid.and_then(Peer::parent_of) } else { hello.pid.map(Peer::of) };
    let Some(process) = process else {
        return connection.refuse("unknown_process", "the process that has dialled cannot be found").await;
    };
    let handle = bridges.attach(Key::new(&hello.provider, &hello.session));
    if hello.bridge > PROTOCOL {
        let too_new = Obstacle::new("bridge_too_new", "this agent's bridge is newer than the sidecar; upgrade");
        handle.report(process.lacking(too_new));
        while connection.next().await.is_some() {}
        return;
    }
    run::<D>(connection, handle, hello.session, process).await;
}

async fn run<D: Dialog>(mut connection: Link, mut handle: Port, session: NativeId, process: Peer) {
    let mut adapter = Adapter::<D>::new(session, process);
    let mut silence_deadline = Some(Instant::now() + SILENCE_LIMIT);
    loop {
        tokio::select! {
            line = connection.next() => {
                let Some(line) = line else { return };
                let was_silent = silence_deadline.replace(Instant::now() + SILENCE_LIMIT).is_none();
                match adapter.hear(&line) {
                    Ok(has_changed) if has_changed || was_silent => handle.report(adapter.witness()),
                    Ok(_) => {}
                    Err(error) => return connection.refuse("malformed", &format!("that line cannot be understood: {error}")).await,
                }
            }
            Some(command) = handle.orders.recv() => {
                if let Some(call) = adapter.call_for(command) && connection.write(&call).await.is_err() {
                    return;
                }
            }
            () = sleep_until(silence_deadline.unwrap_or_else(Instant::now)), if silence_deadline.is_some() => {
                silence_deadline = None;
                handle.report(adapter.peer.lacking(Obstacle::new("bridge_silent", "this agent's bridge is not answering")));
            }
        }
    }
}

impl<D: Dialog> Adapter<D> {
    fn new(session: NativeId, process: Peer) -> Self {
        Self { session, peer: process, state: State::default(), pending: HashMap::new(), last_call: 0 }
    }

    /// Returns whether the line held a new state. A blank line is a heartbeat.
    fn hear(&mut self, line: &str) -> serde_json::Result<bool> {
        if line.trim().is_empty() {
            return Ok(false);
        }
        let line: Line<D> = serde_json::from_str(line)?;
        if let Some(pending) = line.id.and_then(|id| self.pending.remove(&id)) {
            tracing::debug!(agent = D::AGENT, outcome = line.word, error = line.error, "the agent has answered");
            if let Some(reply) = line.word.and_then(|outcome| word_for::<D>(&outcome, pending.note)) {
                let _ = pending.reply.send(reply);
            }
        }
        let Some(state) = line.state else { return Ok(false) };
        self.state = state;
        Ok(true)
    }

    fn witness(&self) -> Witness {
        let state = &self.state;
        if let Some(why) = &state.unsupported {
            let explanation = format!("this version of {} cannot be controlled: {}", D::AGENT, inert_line(why, 200));
            return self.peer.lacking(Obstacle::new("unsupported_version", explanation));
        }
        let calls: Vec<_> = state.requests.iter().map(Dialog::call).collect();
        let mut requests = turn::requests(&self.session, &calls);
        for (request, dialog) in requests.iter_mut().zip(&state.requests) {
            request.answerable = dialog.is_answerable();
        }
        let status = if !requests.is_empty() {
            Status::Blocked
        } else if state.turn.is_some() || state.background {
            Status::Working
        } else {
            Status::Idle
        };
        let activity = Activity {
            status,
            waiting_for: requests.first().map(turn::waiting_for),
            background_work: state.background,
            turn: state.turn.clone(),
            requests,
        };
        Witness {
            on_screen: state.foreground,
            activity,
            last_turn: if state.turn.is_none() { state.mishap.as_ref().map(Mishap::last_turn) } else { None },
            actions: vec![Action::Prompt, Action::Interrupt, Action::Respond],
            ..self.peer.witness()
        }
    }

    /// Returns the line to send to the script, or `None` if the command has been refused here.
    fn call_for(&mut self, (command, reply): Order) -> Option<Value> {
        let mut note = None;
        let mut call = match command {
            Command::Prompt { text, steer } => json!({ "call": "prompt", "args": { "text": text, "steer": steer } }),
            Command::Interrupt { turn } => json!({ "call": "interrupt", "args": { "turn": turn } }),
            Command::Respond { request, response } => {
                let dialog =
                    self.state.requests.iter().find(|dialog| RequestId::of(&self.session, &dialog.own_id()) == request);
                let answer = dialog.ok_or_else(Obstacle::request_gone).and_then(|dialog| dialog.answer(response));
                match answer {
                    Ok(answer) => {
                        note = answer.note;
                        json!({ "call": "respond", "args": { "request": answer.request, "answer": answer.value } })
                    }
                    Err(obstacle) => {
                        let _ = reply.send(Word::Refused(obstacle));
                        return None;
                    }
                }
            }
        };
        self.last_call += 1;
        call["id"] = self.last_call.into();
        self.pending.insert(self.last_call, Pending { reply, note });
        Some(call)
    }
}

impl Mishap {
    fn last_turn(&self) -> LastTurn {
        LastTurn {
            outcome: if self.error.is_some() { TurnOutcome::Failed } else { TurnOutcome::Interrupted },
            error: self.error.as_deref().map(|error| inert_line(error, 2000)),
            ended_at: Some(self.at),
            prompt_id: None,
        }
    }
}

fn word_for<D: Dialog>(outcome: &str, note: Option<String>) -> Option<Word> {
    let obstacle = match outcome {
        "applied" => return Some(Word::Applied { note }),
        "steering" => return Some(steering::accepted(D::STEERING_ON_INTERRUPT)),
        "working" => Obstacle::working(),
        "blocked" => Obstacle::blocked(),
        "not_on_screen" => Obstacle::not_on_screen(),
        "turn_over" => Obstacle::turn_over(),
        "request_gone" => Obstacle::request_gone(),
        "unknown_call" => Obstacle::new("no_bridge", "this agent's bridge is too old for that; restart the agent"),
        _ => return None,
    };
    Some(Word::Refused(obstacle))
}

/// Checks that a response to a listed request is either sent or refused, and never refused as `request_gone`.
pub fn fuzz<D: Dialog>(lines: &str, responses: &[Response]) {
    let mut adapter = Adapter::<D>::new("session".into(), Peer::of(0));
    for line in lines.lines() {
        if !adapter.hear(line).unwrap_or(false) {
            continue;
        }
        for request in adapter.witness().activity.requests {
            for response in responses {
                let (reply, mut receiver) = oneshot::channel();
                let command = Command::Respond { request: request.id.clone(), response: response.clone() };
                let call = adapter.call_for((command, reply));
                match receiver.try_recv() {
                    Ok(Word::Refused(obstacle)) => assert!(call.is_none() && obstacle != Obstacle::request_gone()),
                    other => assert!(call.is_some() && other.is_err()),
                }
            }
        }
    }
}
