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
        connection::{BridgeConnection, BridgedProcess, PROTOCOL_VERSION},
        registry::{AgentReply, BridgeCommand, BridgeHandle, Bridges, PendingCommand, Response},
        script_live,
        script_settings::ScriptSettings,
        script_usage::ScriptUsage,
        steering::{self, OnInterrupt},
    },
    live::{AnswerWriter, LiveAnswers},
    model::{
        Action, ConversationKey, LastTurn, LiveEvent, NativeId, Refusal, RequestId, Status, Time, TurnId, TurnOutcome,
        WorkKind, none_if_unknown, text::inert_line,
    },
    observation::{Activity, BridgeReport},
    platform::{Dirs, ipc::Address},
    transcript::turn::{self, OpenCall},
    uploads::StoredUpload,
};

/// Two heartbeat intervals. After this much silence, the script's last state is no longer trusted.
const HEARTBEAT_TIMEOUT: Duration = Duration::from_secs(12);

/// An open dialog, in the form in which one agent's script reports it.
pub trait ScriptDialog: DeserializeOwned + Send + Sync + 'static {
    const AGENT: &'static str;
    const STEERING_ON_INTERRUPT: OnInterrupt;
    /// The agent starts the script as a child, and does not run it in its own process.
    const IS_CHILD_PROCESS: bool = false;
    /// False for an agent that tells its scripts of a dialog, but lets none of them answer it.
    const CAN_ANSWER: bool = true;

    /// The string from which our `RequestId` is derived.
    fn request_key(&self) -> String;
    fn tool_call(&self) -> OpenCall;
    fn is_answerable(&self) -> bool;
    /// Whether [`Response::ApproveAndRemember`] grants exactly the rule that `tool_call` shows.
    fn can_remember(&self) -> bool {
        false
    }
    fn answer(&self, response: Response) -> Result<DialogAnswer, Refusal>;
}

pub struct DialogAnswer {
    pub dialog_id: String,
    pub value: Value,
    pub note: Option<String>,
}

/// A line from the script: its state, a part of an answer, or the outcome of a call.
#[derive(Deserialize)]
struct ScriptMessage<D> {
    state: Option<ScriptState<D>>,
    live: Option<LiveEvent>,
    id: Option<u64>,
    #[serde(rename = "word")]
    outcome: Option<String>,
    error: Option<String>,
}

#[derive(Deserialize)]
struct ScriptState<D> {
    turn: Option<TurnId>,
    #[serde(rename = "mishap")]
    abnormal_end: Option<AbnormalTurnEnd>,
    #[serde(default, deserialize_with = "none_if_unknown")]
    activity: Option<WorkKind>,
    #[serde(default)]
    background: bool,
    foreground: Option<bool>,
    #[serde(default, rename = "broken")]
    is_broken: bool,
    unsupported: Option<String>,
    #[serde(default = "Vec::new")]
    requests: Vec<D>,
    #[serde(default)]
    settings: ScriptSettings,
    #[serde(default, deserialize_with = "none_if_unknown")]
    usage: Option<ScriptUsage>,
}

impl<D> Default for ScriptState<D> {
    fn default() -> Self {
        Self {
            turn: None,
            abnormal_end: None,
            activity: None,
            background: false,
            foreground: None,
            is_broken: false,
            unsupported: None,
            requests: Vec::new(),
            settings: ScriptSettings::default(),
            usage: None,
        }
    }
}

#[derive(Deserialize)]
struct AbnormalTurnEnd {
    /// `None` for an interrupt.
    error: Option<String>,
    at: Time,
}

/// A call that awaits its outcome. `note` goes on the receipt if the call is applied.
struct PendingCall {
    reply: oneshot::Sender<AgentReply>,
    note: Option<String>,
}

struct ScriptAdapter<D> {
    session: NativeId,
    process: BridgedProcess,
    state: ScriptState<D>,
    answers: AnswerWriter,
    pending: HashMap<u64, PendingCall>,
    last_call_id: u64,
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
    let socket = Value::from(Address::bridge(dirs).connect_path());
    script.replace("\"SPYGLASS_BRIDGE_SOCKET\"", &socket.to_string())
}

struct ScriptBridge<D>(Bridges, PhantomData<D>);

pub fn bridge<D: ScriptDialog>(bridges: Bridges) -> Box<dyn AgentBridge> {
    Box::new(ScriptBridge::<D>(bridges, PhantomData))
}

impl<D: ScriptDialog> AgentBridge for ScriptBridge<D> {
    fn serve_lines(&self, connection: BridgeConnection, hello: Hello) -> BoxFuture<'_, ()> {
        accept::<D>(&self.0, connection, hello).boxed()
    }
}

async fn accept<D: ScriptDialog>(bridges: &Bridges, mut connection: BridgeConnection, hello: Hello) {
    let process = if D::IS_CHILD_PROCESS {
        hello.pid.and_then(BridgedProcess::parent_of)
    } else {
        hello.pid.map(BridgedProcess::of)
    };
    let Some(process) = process else {
        return connection.refuse("unknown_process", "the process that has dialled cannot be found").await;
    };
    let key = ConversationKey::new(&hello.provider, &hello.session);
    let handle = bridges.register(key.clone());
    if hello.bridge > PROTOCOL_VERSION {
        let too_new = Refusal::new("bridge_too_new", "this agent's bridge is newer than the sidecar; upgrade");
        handle.report(process.unavailable_report(too_new));
        while connection.next_line().await.is_some() {}
        return;
    }
    let answers = bridges.answer_writer(key, process.pid());
    run(connection, handle, ScriptAdapter::<D>::new(hello.session, process, answers)).await;
}

async fn run<D: ScriptDialog>(
    mut connection: BridgeConnection,
    mut handle: BridgeHandle,
    mut adapter: ScriptAdapter<D>,
) {
    let mut silence_deadline = Some(Instant::now() + HEARTBEAT_TIMEOUT);
    loop {
        tokio::select! {
            line = connection.next_line() => {
                let Some(line) = line else { return };
                let was_silent = silence_deadline.replace(Instant::now() + HEARTBEAT_TIMEOUT).is_none();
                match adapter.handle_line(&line) {
                    Ok(has_changed) if has_changed || was_silent => handle.report(adapter.build_report()),
                    Ok(_) => {}
                    Err(error) => return connection.refuse("malformed", &format!("that line cannot be understood: {error}")).await,
                }
            }
            Some(command) = handle.commands.recv() => {
                if let Some(call) = adapter.encode_command(command) && connection.write(&call).await.is_err() {
                    return;
                }
            }
            is_on = adapter.answers.next_switch() => {
                if connection.write(&script_live::switch_line(is_on)).await.is_err() {
                    return;
                }
            }
            () = sleep_until(silence_deadline.unwrap_or_else(Instant::now)), if silence_deadline.is_some() => {
                silence_deadline = None;
                handle.report(adapter.process.unavailable_report(Refusal::new("bridge_silent", "this agent's bridge is not answering")));
            }
        }
    }
}

impl<D: ScriptDialog> ScriptAdapter<D> {
    fn new(session: NativeId, process: BridgedProcess, answers: AnswerWriter) -> Self {
        Self { session, process, state: ScriptState::default(), answers, pending: HashMap::new(), last_call_id: 0 }
    }

    /// Returns whether the line held a new state. A blank line is a heartbeat.
    fn handle_line(&mut self, line: &str) -> serde_json::Result<bool> {
        if line.trim().is_empty() {
            return Ok(false);
        }
        let line: ScriptMessage<D> = serde_json::from_str(line)?;
        if let Some(event) = line.live {
            script_live::write_event(&mut self.answers, event);
        }
        if let Some(pending) = line.id.and_then(|id| self.pending.remove(&id)) {
            tracing::debug!(agent = D::AGENT, outcome = line.outcome, error = line.error, "the agent has answered");
            if let Some(reply) = line.outcome.and_then(|outcome| parse_reply::<D>(&outcome, pending.note)) {
                let _ = pending.reply.send(reply);
            }
        }
        let Some(state) = line.state else { return Ok(false) };
        self.state = state;
        Ok(true)
    }

    fn build_report(&self) -> BridgeReport {
        let state = &self.state;
        if let Some(why) = &state.unsupported {
            let explanation = format!("this version of {} cannot be controlled: {}", D::AGENT, inert_line(why, 200));
            return self.process.unavailable_report(Refusal::new("unsupported_version", explanation));
        }
        let calls: Vec<_> = state.requests.iter().map(ScriptDialog::tool_call).collect();
        let mut requests = turn::requests(&self.session, &calls);
        for (request, dialog) in requests.iter_mut().zip(&state.requests) {
            request.answerable = dialog.is_answerable();
            request.can_remember = dialog.can_remember();
        }
        let status = if !requests.is_empty() {
            Status::Blocked
        } else if state.turn.is_some() {
            Status::Working
        } else {
            Status::Idle
        };
        let activity = Activity {
            status,
            waiting_for: requests.first().map(turn::waiting_for),
            work_kind: state.activity,
            background_work: state.background,
            turn: state.turn.clone(),
            requests,
        };
        let (mut actions, unavailable) = if D::CAN_ANSWER {
            (vec![Action::Prompt, Action::Interrupt, Action::Respond], None)
        } else {
            (vec![Action::Prompt, Action::Interrupt], Some(Refusal::not_answerable()))
        };
        actions.extend(state.settings.actions());
        BridgeReport {
            on_screen: state.foreground,
            activity,
            last_turn: if state.turn.is_none() {
                state.abnormal_end.as_ref().map(AbnormalTurnEnd::last_turn)
            } else {
                None
            },
            choices: state.settings.choices(),
            usage: state.usage.as_ref().map(ScriptUsage::to_usage),
            skips_approvals: state.settings.skips_approvals,
            is_broken: state.is_broken,
            actions,
            unavailable,
            ..self.process.empty_report()
        }
    }

    /// Returns the line to send to the script, or `None` if the command has been refused here.
    fn encode_command(&mut self, (command, reply): PendingCommand) -> Option<Value> {
        let mut note = None;
        let mut call = match command {
            BridgeCommand::Prompt { text, steer, attachments } => {
                let mut args = json!({ "text": text, "steer": steer });
                if !attachments.is_empty() {
                    args["attachments"] = attachments.iter().map(encode_attachment).collect();
                }
                json!({ "call": "prompt", "args": args })
            }
            BridgeCommand::AllowReading(_) => {
                let _ = reply.send(AgentReply::Refused(Refusal::not_supported()));
                return None;
            }
            BridgeCommand::Compact => json!({ "call": "compact", "args": {} }),
            BridgeCommand::Clear => json!({ "call": "clear", "args": {} }),
            BridgeCommand::SetModel(name) => json!({ "call": "model", "args": { "name": name } }),
            BridgeCommand::SetMode(name) => json!({ "call": "mode", "args": { "name": name } }),
            BridgeCommand::Interrupt { turn } => json!({ "call": "interrupt", "args": { "turn": turn } }),
            BridgeCommand::Respond { request, response } => {
                let dialog = self
                    .state
                    .requests
                    .iter()
                    .find(|dialog| RequestId::of(&self.session, &dialog.request_key()) == request);
                let answer = dialog.ok_or_else(Refusal::request_gone).and_then(|dialog| dialog.answer(response));
                match answer {
                    Ok(answer) => {
                        note = answer.note;
                        json!({ "call": "respond", "args": { "request": answer.dialog_id, "answer": answer.value } })
                    }
                    Err(refusal) => {
                        let _ = reply.send(AgentReply::Refused(refusal));
                        return None;
                    }
                }
            }
        };
        self.last_call_id += 1;
        call["id"] = self.last_call_id.into();
        self.pending.insert(self.last_call_id, PendingCall { reply, note });
        Some(call)
    }
}

impl AbnormalTurnEnd {
    fn last_turn(&self) -> LastTurn {
        LastTurn {
            outcome: if self.error.is_some() { TurnOutcome::Failed } else { TurnOutcome::Interrupted },
            error: self.error.as_deref().map(|error| inert_line(error, 2000)),
            ended_at: Some(self.at),
            prompt_id: None,
        }
    }
}

fn encode_attachment(StoredUpload { upload, path }: &StoredUpload) -> Value {
    json!({ "path": path.to_string_lossy(), "name": upload.name, "media_type": upload.media_type, "image": upload.image })
}

fn parse_reply<D: ScriptDialog>(outcome: &str, note: Option<String>) -> Option<AgentReply> {
    let refusal = match outcome {
        "applied" => return Some(AgentReply::Applied { note }),
        "command_survives" => return Some(AgentReply::command_survives()),
        "steering" => return Some(steering::accepted_reply(D::STEERING_ON_INTERRUPT)),
        "working" => Refusal::working(),
        "blocked" => Refusal::blocked(),
        "not_on_screen" => Refusal::not_on_screen(),
        "agent_broken" => Refusal::agent_broken(),
        "turn_over" => Refusal::turn_over(),
        "request_gone" => Refusal::request_gone(),
        "draft_present" => Refusal::draft_would_be_lost(),
        "background_work" => Refusal::new("background_work", "the agent has background work; ask it to end that"),
        "nothing_to_compact" => Refusal::new("nothing_to_compact", "the conversation is too short to compact"),
        "not_changed" => Refusal::new("not_changed", "the agent refused the change; its terminal may say why"),
        "upload_gone" => Refusal::new("upload_gone", "the agent could not read an attached image"),
        "no_model" => Refusal::new("no_model", "the agent has no model; sign in or choose one in its terminal"),
        "unknown_call" => Refusal::new("no_bridge", "this agent's bridge is too old for that; restart the agent"),
        _ => return None,
    };
    Some(AgentReply::Refused(refusal))
}

/// Checks that a response to a listed request is either sent or refused, and never refused as `request_gone`.
/// A reader watches meanwhile, so that the lines of an answer are taken.
pub fn fuzz<D: ScriptDialog>(lines: &str, responses: &[Response]) {
    let live_answers = LiveAnswers::default();
    let key = ConversationKey::new(D::AGENT, "session");
    let mut reader = live_answers.reader(key.clone(), 0);
    let mut adapter = ScriptAdapter::<D>::new("session".into(), BridgedProcess::of(0), live_answers.writer(key, 0));
    assert_eq!(adapter.answers.next_switch().now_or_never(), Some(true));
    for line in lines.lines() {
        let has_state = adapter.handle_line(line).unwrap_or(false);
        while reader.next().now_or_never().is_some() {}
        if !has_state {
            continue;
        }
        for request in adapter.build_report().activity.requests {
            for response in responses {
                let (reply, mut receiver) = oneshot::channel();
                let command = BridgeCommand::Respond { request: request.id.clone(), response: response.clone() };
                let call = adapter.encode_command((command, reply));
                match receiver.try_recv() {
                    Ok(AgentReply::Refused(refusal)) => assert!(call.is_none() && refusal != Refusal::request_gone()),
                    other => assert!(call.is_some() && other.is_err()),
                }
            }
        }
    }
}
