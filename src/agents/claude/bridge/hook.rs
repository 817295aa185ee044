//! The process that Claude Code runs beside each permission dialog. It prints our decision, or nothing.
//!
//! It lives only as long as its dialog, whatever happens to the sidecar. Its own failures never count as an answer.

use std::{
    io::{Read, Write},
    path::{Path, PathBuf},
    process::ExitCode,
    time::Duration,
};

use serde::Deserialize;
use serde_json::{Value, json};
use tokio::{
    sync::watch,
    time::{Instant, sleep},
};

use super::{
    calls::{CALL_REACH, Calls},
    other_hooks,
    wire::{self, Asking, MAX_HOOK_DEPTH, ToHook},
};
use crate::{
    bridge::link::{Link, PROTOCOL},
    model::Time,
    platform::{files, ipc::Address, process},
};

const REDIAL: Duration = Duration::from_millis(250);
const LOOK_AGAIN: Duration = Duration::from_millis(100);
/// For this long, the transcript may still show an earlier, identical call as waiting.
const TRANSCRIPT_LAG: Duration = Duration::from_millis(300);
/// A dialog that has not been visible for this long has closed, or Claude Code is waiting for this hook to end.
const NO_DIALOG: Duration = Duration::from_millis(1500);
/// If the dialog's tool call is not found in this time, the dialog is left to the terminal.
const NO_CALL: Duration = Duration::from_secs(10);
/// This is half of the longest line that the sidecar accepts.
const MAX_INPUT_BYTES: u64 = 8 << 20;
const MAX_PID_FILE_BYTES: u64 = 1 << 20;

#[derive(Deserialize)]
struct Input {
    session_id: String,
    transcript_path: PathBuf,
    tool_name: String,
    tool_input: Value,
    agent_id: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PidFile {
    session_id: String,
    version: String,
    entrypoint: String,
    status: String,
}

pub fn run(socket: &Path) -> ExitCode {
    if let Some(decision) = decide(socket) {
        let output = json!({ "hookSpecificOutput": { "hookEventName": "PermissionRequest", "decision": decision } });
        let _ = writeln!(std::io::stdout(), "{output}");
    }
    ExitCode::SUCCESS
}

fn decide(socket: &Path) -> Option<Value> {
    let mut bytes = Vec::new();
    std::io::stdin().take(MAX_INPUT_BYTES).read_to_end(&mut bytes).ok()?;
    // A subagent's dialog does not appear until its hooks have ended.
    let input = serde_json::from_slice::<Input>(&bytes).ok().filter(|input| input.agent_id.is_none())?;
    let home = input.transcript_path.ancestors().nth(3)?;
    if other_hooks::would_wait(home, &input.tool_name) {
        return None;
    }
    let (agent_pid, pid_file) = find_agent(home, &input)?;
    let request = watch::Sender::new(Asking {
        agent_pid,
        transcript: input.transcript_path,
        tool: input.tool_name,
        input: input.tool_input,
        asked_at: Time::now(),
        call: None,
    });
    let address = Address::at(socket);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().ok()?;
    runtime.block_on(async {
        tokio::select! {
            decision = ask(&address, &input.session_id, &request) => Some(decision),
            () = outlive_dialog(agent_pid, &pid_file, &request) => None,
        }
    })
}

/// Finds the Claude Code that started us, and its pid file. One without a terminal is skipped: it would wait for ever.
fn find_agent(home: &Path, input: &Input) -> Option<(u32, PathBuf)> {
    let sessions = home.join("sessions");
    let has_terminal = |file: PidFile| {
        file.session_id == input.session_id && file.entrypoint == "cli" && wire::understands(&file.version)
    };
    let ancestors = process::ancestors(std::process::id()).into_iter().take(MAX_HOOK_DEPTH);
    let mut candidates = ancestors.map(|pid| (pid, sessions.join(format!("{pid}.json"))));
    candidates.find(|(_, path)| read_pid_file(path).is_some_and(has_terminal))
}

/// A file that does not parse is read once more, because Claude Code may have been writing it.
fn read_pid_file(path: &Path) -> Option<PidFile> {
    let read = || files::read_text(path, MAX_PID_FILE_BYTES).ok();
    serde_json::from_str(&read()?).ok().or_else(|| {
        std::thread::sleep(LOOK_AGAIN);
        serde_json::from_str(&read()?).ok()
    })
}

async fn ask(address: &Address, session: &str, request: &watch::Sender<Asking>) -> Value {
    loop {
        if let Some(decision) = converse(address, session, request).await {
            return decision;
        }
        sleep(REDIAL).await;
    }
}

async fn converse(address: &Address, session: &str, request: &watch::Sender<Asking>) -> Option<Value> {
    let mut connection = Link::new(address.connect().await.ok()?);
    let hello = json!({ "bridge": PROTOCOL, "provider": "claude", "session": session, "pid": std::process::id() });
    connection.write(&hello).await.ok()?;
    let mut changes = request.subscribe();
    changes.mark_changed();
    loop {
        tokio::select! {
            _ = changes.changed() => {
                let line = json!(*changes.borrow_and_update());
                connection.write(&line).await.ok()?;
            }
            line = connection.next() => match serde_json::from_str(&line?).ok()? {
                ToHook::Call(call) => settle_on(request, &call),
                ToHook::Decision(decision) => return Some(decision),
            },
        }
    }
}

/// The first id is final, so that the request keeps its id when the sidecar restarts.
fn settle_on(request: &watch::Sender<Asking>, call: &str) {
    if request.borrow().call.is_none() {
        request.send_modify(|request| request.call = Some(call.to_owned()));
    }
}

/// This has to poll, because Claude Code does not tell a hook when the user approves in the terminal.
async fn outlive_dialog(agent_pid: u32, pid_file: &Path, request: &watch::Sender<Asking>) {
    let began = Instant::now();
    let mut shown_at = began;
    let mut calls = Calls::new(&request.borrow().transcript, CALL_REACH);
    sleep(TRANSCRIPT_LAG).await;
    while process::find(agent_pid).is_some() {
        if read_pid_file(pid_file).is_some_and(|file| file.status == "waiting") {
            shown_at = Instant::now();
        }
        calls.catch_up();
        let found = calls.waiting(&request.borrow().tool, &request.borrow().input);
        if let Some(call) = found {
            settle_on(request, call);
        }
        let is_over = match &request.borrow().call {
            Some(call) => calls.is_settled(call),
            None => began.elapsed() > NO_CALL,
        };
        if is_over || shown_at.elapsed() > NO_DIALOG {
            return;
        }
        sleep(LOOK_AGAIN).await;
    }
}
