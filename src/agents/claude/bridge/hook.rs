//! The process that Claude Code runs beside each permission dialog. It prints our decision, or nothing.
//!
//! It lives until its dialog closes or we are uninstalled, whatever happens to the sidecar.
//! Its own failures never count as an answer.

use std::{
    io::{Read, Write},
    path::{Path, PathBuf},
    process::ExitCode,
    time::{Duration, SystemTime},
};

use serde::Deserialize;
use serde_json::{Value, json};
use tokio::{
    sync::watch,
    time::{Instant, sleep},
};

use super::{
    file_change, other_hooks, symlinks,
    tool_calls::{LOOKBACK_BYTES, ToolCallTracker},
    wire::{self, HookRequest, MAX_HOOK_DEPTH, ToHook},
};
use crate::{
    bridge::connection::{BridgeConnection, PROTOCOL_VERSION},
    client::stable_binary,
    model::Time,
    platform::{files, ipc::Address, process},
};

const RECONNECT_DELAY: Duration = Duration::from_millis(250);
const FILE_POLL_INTERVAL: Duration = Duration::from_millis(100);
/// For this long, the transcript may still show an earlier, identical call as waiting.
const TRANSCRIPT_LAG: Duration = Duration::from_millis(300);
/// A dialog that has not been visible for this long has closed, or Claude Code is waiting for this hook to end.
const NO_DIALOG_TIMEOUT: Duration = Duration::from_millis(1500);
/// If the dialog's tool call is not found in this time, the dialog is left to the terminal.
const FIND_CALL_TIMEOUT: Duration = Duration::from_secs(10);
/// This is half of the longest line that the sidecar accepts.
const MAX_INPUT_BYTES: u64 = 8 << 20;
const MAX_PID_FILE_BYTES: u64 = 1 << 20;
/// While the mod turns plan mode off, this variable has the random token that the mod has put in its own call.
const PLAN_EXIT_VARIABLE: &str = "SPYGLASS_PLAN_EXIT";

#[derive(Deserialize)]
struct HookInput {
    session_id: String,
    transcript_path: PathBuf,
    tool_name: String,
    tool_input: Value,
    agent_id: Option<String>,
    cwd: Option<String>,
    #[serde(default)]
    mcp_server: Value,
    #[serde(default)]
    permission_suggestions: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PidFile {
    session_id: String,
    version: String,
    entrypoint: String,
    status: String,
}

/// Keeps the request's diff true if the file changes while the dialog is open.
#[derive(Default)]
struct EditedFile {
    /// The file's time and length at the last comparison, or `None` if it was missing.
    compared: Option<(SystemTime, u64)>,
}

impl EditedFile {
    fn compare_if_changed(&mut self, request: &watch::Sender<HookRequest>) {
        let Some(path) = file_change::target(&request.borrow()) else { return };
        let version = path.metadata().and_then(|file| Ok((file.modified()?, file.len()))).ok();
        if request.borrow().change.is_none() || version != self.compared {
            self.compared = version;
            request.send_modify(|request| {
                let change = file_change::predict(&request.tool, &request.input, &path);
                if request.change.as_ref().is_some_and(|shown| *shown != change) {
                    request.revision += 1;
                }
                request.change = Some(change);
            });
        }
    }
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
    let input = serde_json::from_slice::<HookInput>(&bytes).ok().filter(|input| input.agent_id.is_none())?;
    if is_mods_plan_exit(&input, &std::env::var(PLAN_EXIT_VARIABLE).unwrap_or_default()) {
        return Some(json!({ "behavior": "allow", "updatedInput": {} }));
    }
    let home = input.transcript_path.ancestors().nth(3)?;
    if other_hooks::would_wait(home, &input.tool_name) {
        return None;
    }
    let (agent_pid, pid_file) = find_agent(home, &input)?;
    let link_warning = link_warning(&input);
    let request = watch::Sender::new(HookRequest {
        agent_pid,
        transcript: input.transcript_path,
        tool: input.tool_name,
        input: input.tool_input,
        asked_at: Time::now(),
        call: None,
        cwd: input.cwd,
        server: input.mcp_server["name"].as_str().map(str::to_owned),
        suggestions: input.permission_suggestions.as_array().cloned(),
        change: None,
        revision: 0,
        link_warning,
    });
    let mut edited_file = EditedFile::default();
    edited_file.compare_if_changed(&request);
    let address = Address::from_path(socket);
    let program = std::env::current_exe().ok()?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().ok()?;
    runtime.block_on(async {
        tokio::select! {
            decision = wait_for_decision(&address, &input.session_id, &request) => Some(decision),
            () = wait_for_dialog_to_close(agent_pid, &pid_file, &request, edited_file) => None,
            () = stable_binary::wait_until_removed(&program) => None,
        }
    })
}

/// Claude Code asks before a mod leaves plan mode. A person has already asked for that, and no plan is approved by it.
fn is_mods_plan_exit(input: &HookInput, token: &str) -> bool {
    !token.is_empty() && input.tool_name == "ExitPlanMode" && input.tool_input["spyglass_token"] == token
}

/// An MCP tool's path is left alone, because it may be one on another machine.
fn link_warning(input: &HookInput) -> Option<String> {
    let path = ["file_path", "notebook_path", "path"].iter().find_map(|key| input.tool_input[key].as_str())?;
    let cwd = Path::new(input.cwd.as_ref().filter(|_| !input.tool_name.starts_with("mcp__"))?);
    symlinks::warning(&cwd.join(path), cwd)
}

/// Finds the Claude Code that started us, and its pid file. One without a terminal is skipped: it would wait for ever.
fn find_agent(home: &Path, input: &HookInput) -> Option<(u32, PathBuf)> {
    let sessions = home.join("sessions");
    let has_terminal = |file: PidFile| {
        file.session_id == input.session_id && file.entrypoint == "cli" && wire::is_supported_version(&file.version)
    };
    let ancestors = process::ancestors(std::process::id()).into_iter().take(MAX_HOOK_DEPTH);
    let mut candidates = ancestors.map(|pid| (pid, sessions.join(format!("{pid}.json"))));
    candidates.find(|(_, path)| read_pid_file(path).is_some_and(has_terminal))
}

/// A file that does not parse is read once more, because Claude Code may have been writing it.
fn read_pid_file(path: &Path) -> Option<PidFile> {
    let read = || files::read_text(path, MAX_PID_FILE_BYTES).ok();
    serde_json::from_str(&read()?).ok().or_else(|| {
        std::thread::sleep(FILE_POLL_INTERVAL);
        serde_json::from_str(&read()?).ok()
    })
}

async fn wait_for_decision(address: &Address, session: &str, request: &watch::Sender<HookRequest>) -> Value {
    loop {
        if let Some(decision) = request_decision(address, session, request).await {
            return decision;
        }
        sleep(RECONNECT_DELAY).await;
    }
}

async fn request_decision(address: &Address, session: &str, request: &watch::Sender<HookRequest>) -> Option<Value> {
    let mut connection = BridgeConnection::new(address.connect().await.ok()?);
    let hello =
        json!({ "bridge": PROTOCOL_VERSION, "provider": "claude", "session": session, "pid": std::process::id() });
    connection.write(&hello).await.ok()?;
    let mut changes = request.subscribe();
    changes.mark_changed();
    loop {
        tokio::select! {
            _ = changes.changed() => {
                let line = json!(*changes.borrow_and_update());
                connection.write(&line).await.ok()?;
            }
            line = connection.next_line() => match serde_json::from_str(&line?).ok()? {
                ToHook::Call(call) => set_call_once(request, &call),
                ToHook::Decision(decision) => return Some(decision),
            },
        }
    }
}

/// The first id is final, so that the request keeps its id when the sidecar restarts.
fn set_call_once(request: &watch::Sender<HookRequest>, call: &str) {
    if request.borrow().call.is_none() {
        request.send_modify(|request| request.call = Some(call.to_owned()));
    }
}

/// This has to poll, because Claude Code does not tell a hook when the user approves in the terminal.
async fn wait_for_dialog_to_close(
    agent_pid: u32,
    pid_file: &Path,
    request: &watch::Sender<HookRequest>,
    mut edited_file: EditedFile,
) {
    let began = Instant::now();
    let mut shown_at = began;
    let mut calls = ToolCallTracker::new(&request.borrow().transcript, LOOKBACK_BYTES);
    sleep(TRANSCRIPT_LAG).await;
    while process::find(agent_pid).is_some() {
        let is_shown = read_pid_file(pid_file).is_some_and(|file| file.status == "waiting");
        if is_shown {
            shown_at = Instant::now();
        }
        calls.catch_up();
        let found = calls.find_waiting(&request.borrow().tool, &request.borrow().input);
        if let Some(call) = found {
            set_call_once(request, call);
        }
        let is_over = match &request.borrow().call {
            Some(call) => calls.is_settled(call),
            None => began.elapsed() > FIND_CALL_TIMEOUT,
        };
        if is_over || shown_at.elapsed() > NO_DIALOG_TIMEOUT {
            return;
        }
        if is_shown {
            edited_file.compare_if_changed(request);
        }
        sleep(FILE_POLL_INTERVAL).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_mods_own_call_to_leave_plan_mode_is_allowed_unasked() {
        let is_allowed = |tool: &str, given: Value, token: &str| {
            let tool_input = json!({ "spyglass_token": given });
            let input = json!({ "session_id": "", "transcript_path": "", "tool_name": tool, "tool_input": tool_input });
            is_mods_plan_exit(&serde_json::from_value(input).unwrap(), token)
        };
        assert!(is_allowed("ExitPlanMode", json!("secret"), "secret"));
        assert!(!is_allowed("ExitPlanMode", json!("guess"), "secret"));
        assert!(!is_allowed("ExitPlanMode", Value::Null, "secret"));
        assert!(!is_allowed("ExitPlanMode", json!(""), ""));
        assert!(!is_allowed("Bash", json!("secret"), "secret"));
    }
}
