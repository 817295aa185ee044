//! A made-up Copilot in a pane of the fake herdr. It answers the sidecar's calls as the real extension does.

use std::{
    io,
    path::PathBuf,
    process::Stdio,
    sync::{Arc, Mutex},
    time::Duration,
};

use serde_json::{Value, json};
use tokio::{
    process::{Child, ChildStdin, ChildStdout, Command},
    time::{Instant, timeout_at},
};
use tokio_util::task::TaskTracker;

use super::{
    answer::DemoAnswer,
    herdr_state::{FakeHerdrState, FakePane},
    process::AGENT_SUBCOMMAND,
    screen::DemoScreen,
    session_files::SessionFiles,
    settings::DemoSettings,
    usage::{self, SMALL_CONTEXT_PERCENT},
};
use crate::{
    model::Usage,
    platform::{
        ipc::Address,
        lines::{LineReader, write_line},
        locked,
    },
};

/// How often the agent sends a heartbeat to the sidecar, and checks that its pane still exists.
const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(1);
const MAX_CALL_BYTES: usize = 16 << 20;

/// The home, bridge socket and fake herdr that made-up agents run in.
#[derive(Clone)]
pub struct AgentHost {
    pub home: PathBuf,
    pub bridge: Address,
    pub herdr: Arc<Mutex<FakeHerdrState>>,
    /// The processes that are being created.
    pub spawning: TaskTracker,
}

pub struct OpenDialog {
    /// The event that opened the dialog.
    pub event: Value,
    pub subject: &'static str,
}

/// An accepted call from the sidecar that changes what the agent does next.
pub enum AgentInput {
    Prompt(String),
    Answer(Value),
    Interrupt,
    Compact,
    Clear,
}

pub struct DemoAgent {
    pub session: SessionFiles,
    pub screen: DemoScreen,
    pub dialog: Option<OpenDialog>,
    /// The steering prompts of this turn that the agent has not answered yet.
    pub steering: Vec<String>,
    pub settings: DemoSettings,
    pub answer: DemoAnswer,
    pub usage: Usage,
    last_report: Value,
    turn: Option<Value>,
    is_compacting: bool,
    abnormal_end: Option<Value>,
    herdr: Arc<Mutex<FakeHerdrState>>,
    /// The agent finds its pane by terminal id, because a pane's id changes when it is moved.
    terminal: String,
    calls: LineReader<ChildStdout>,
    to_sidecar: ChildStdin,
    _process: Child,
}

impl DemoAgent {
    /// Starts an agent in a pane that is already open.
    pub async fn start(host: &AgentHost, pane: FakePane) -> io::Result<Self> {
        let mut command = Command::new(std::env::current_exe()?);
        command
            .arg(AGENT_SUBCOMMAND)
            .arg(host.bridge.path())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        // The sidecar shares this thread, and spawning a process is slow on Windows.
        let mut process = host.spawning.spawn_blocking(move || command.spawn()).await??;
        let (Some(pid), Some(stdin), Some(stdout)) = (process.id(), process.stdin.take(), process.stdout.take()) else {
            return Err(io::Error::other("a made-up agent ended at once"));
        };
        let session = SessionFiles::start(&host.home, pane.cwd.as_deref().unwrap_or_default(), pid)?;
        let hello = json!({ "bridge": 1, "provider": "copilot", "session": session.id });
        locked(&host.herdr).update(&pane.id, |pane| {
            pane.agent = Some("copilot".to_owned());
            pane.session = Some(("copilot".to_owned(), session.id.clone()));
            pane.foreground = vec![pid];
        });
        let mut agent = Self {
            session,
            screen: DemoScreen::default(),
            dialog: None,
            steering: Vec::new(),
            settings: DemoSettings::default(),
            answer: DemoAnswer::default(),
            usage: usage::made_up(SMALL_CONTEXT_PERCENT, None),
            last_report: Value::Null,
            turn: None,
            is_compacting: false,
            abnormal_end: None,
            herdr: host.herdr.clone(),
            terminal: pane.terminal,
            calls: LineReader::new(stdout, MAX_CALL_BYTES),
            to_sidecar: stdin,
            _process: process,
        };
        write_line(&mut agent.to_sidecar, hello.to_string()).await?;
        Ok(agent)
    }

    pub fn begin_turn(&mut self, prompt: &str) -> io::Result<()> {
        let mut event = self.session.log("user.message", json!({ "content": prompt }))?;
        self.screen.add('❯', prompt);
        self.turn = Some(event["id"].take());
        self.abnormal_end = None;
        Ok(())
    }

    /// The agent's pane as it is now, which may have been moved.
    pub fn pane(&self) -> io::Result<FakePane> {
        let pane = locked(&self.herdr).panes.iter().find(|pane| pane.terminal == self.terminal).cloned();
        Ok(pane.ok_or(io::ErrorKind::NotFound)?)
    }

    pub fn end_turn(&mut self) {
        self.turn = None;
        self.is_compacting = false;
        self.dialog = None;
        self.steering.clear();
        self.answer.end(true);
    }

    /// Handles calls until one is an input, or until `deadline`. An error means that the pane or the sidecar has gone.
    pub async fn next_input(&mut self, deadline: Option<Instant>) -> io::Result<Option<AgentInput>> {
        self.report().await?;
        while deadline.is_none_or(|deadline| Instant::now() < deadline) {
            let heartbeat_at = Instant::now() + HEARTBEAT_INTERVAL;
            let wake_at = deadline.map_or(heartbeat_at, |deadline| deadline.min(heartbeat_at));
            let Ok(line) = timeout_at(wake_at, self.calls.next()).await else {
                self.update_pane()?;
                write_line(&mut self.to_sidecar, String::new()).await?;
                continue;
            };
            let line = line.ok_or(io::ErrorKind::UnexpectedEof)?.map_err(io::Error::other)?;
            let call: Value = serde_json::from_str(&line)?;
            if let Some(is_watched) = call["stream"].as_bool() {
                self.answer.set_watched(is_watched);
                self.report().await?;
                continue;
            }
            let (outcome, input) = self.handle_call(&call)?;
            self.report().await?;
            write_line(&mut self.to_sidecar, json!({ "id": call["id"], "word": outcome }).to_string()).await?;
            if input.is_some() {
                return Ok(input);
            }
        }
        Ok(None)
    }

    /// Returns "applied" or the reason for a refusal, and any input for the agent's main loop.
    fn handle_call(&mut self, call: &Value) -> io::Result<(&'static str, Option<AgentInput>)> {
        let args = &call["args"];
        let text = args["text"].as_str().unwrap_or_default();
        let name = args["name"].as_str().unwrap_or_default();
        let is_open = |dialog: &OpenDialog| dialog.event["data"]["requestId"] == args["request"];
        Ok(match call["call"].as_str().unwrap_or_default() {
            "prompt" if self.dialog.is_some() => ("blocked", None),
            "prompt" if self.turn.is_none() => {
                self.begin_turn(text)?;
                ("applied", Some(AgentInput::Prompt(text.to_owned())))
            }
            "prompt" if args["steer"] == true => {
                self.session.log("user.message", json!({ "content": text, "delivery": "steering" }))?;
                self.screen.add('❯', text);
                self.steering.push(text.to_owned());
                ("applied", None)
            }
            "prompt" => ("working", None),
            "interrupt" if self.turn.as_ref() == Some(&args["turn"]) => {
                let event = self.session.log("abort", json!({ "reason": "user_abort" }))?;
                self.screen.add('■', "Stopped");
                self.abnormal_end = Some(json!({ "error": null, "at": event["timestamp"] }));
                self.end_turn();
                ("applied", Some(AgentInput::Interrupt))
            }
            "interrupt" => ("turn_over", None),
            "respond" if self.dialog.as_ref().is_some_and(is_open) => {
                self.dialog = None;
                ("applied", Some(AgentInput::Answer(args["answer"].clone())))
            }
            "respond" => ("request_gone", None),
            "compact" | "clear" | "model" if self.turn.is_some() => ("working", None),
            "compact" => {
                let mut event = self.session.log("session.compaction_start", json!({ "trigger": "manual" }))?;
                self.turn = Some(event["id"].take());
                self.is_compacting = true;
                ("applied", Some(AgentInput::Compact))
            }
            // The real extension ends with its conversation, so it cannot confirm this either.
            "clear" => ("unsure", Some(AgentInput::Clear)),
            "model" => {
                name.clone_into(&mut self.settings.model);
                ("applied", None)
            }
            "mode" => {
                name.clone_into(&mut self.settings.mode);
                ("applied", None)
            }
            _ => ("unknown_call", None),
        })
    }

    async fn report(&mut self) -> io::Result<()> {
        self.update_pane()?;
        for event in self.answer.take_unsent() {
            write_line(&mut self.to_sidecar, json!({ "live": event }).to_string()).await?;
        }
        let requests: Vec<&Value> = self.dialog.iter().map(|dialog| &dialog.event).collect();
        let state = json!({
            "turn": self.turn,
            "activity": self.is_compacting.then_some("compacting"),
            "mishap": self.abnormal_end,
            "foreground": true,
            "requests": requests,
            "settings": self.settings.report(),
            "usage": self.usage,
        });
        if state == self.last_report {
            return Ok(());
        }
        self.last_report.clone_from(&state);
        write_line(&mut self.to_sidecar, json!({ "state": state }).to_string()).await
    }

    fn update_pane(&self) -> io::Result<()> {
        let mut herdr = locked(&self.herdr);
        let pane = herdr.panes.iter_mut().find(|pane| pane.terminal == self.terminal).ok_or(io::ErrorKind::NotFound)?;
        pane.screen = self.screen.draw(self.turn.is_some(), self.dialog.as_ref().map(|dialog| dialog.subject));
        let status = match (&self.dialog, &self.turn) {
            (Some(_), _) => "blocked",
            (None, Some(_)) => "working",
            (None, None) => "idle",
        };
        let id = pane.id.clone();
        herdr.set_status(&id, status);
        Ok(())
    }
}
