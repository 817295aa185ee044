//! GitHub Copilot CLI: `session-state/<id>/events.jsonl`, with a lock file for each process that holds it.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs, io,
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
    time::{Duration, Instant, SystemTime},
};

use yaml_rust2::parser::{Event, Parser};

use super::{
    Provider, Setup,
    digest::{Digest, Turn, update},
    entries::{COMPACTED, INTERRUPTED, Sink, subject_of},
    history::History,
    home::Home,
    log::{self, Context, Format, Unpacker},
    record::Record,
};
use crate::{
    model::{Activity, Facts, Reason, Role, ScreenTitle, Status, Time, WaitKind},
    platform::{
        files::{self, Stamp},
        process,
    },
};

/// Up to this many sessions, every one is checked for locks each time.
const FEW_SESSIONS: usize = 100;
/// With more, only the likely ones are, and all of them this often.
const FULL_SCAN_INTERVAL: Duration = Duration::from_secs(30);
/// A directory this young may be about to get its lock.
const YOUNG_SESSION: Duration = Duration::from_secs(60);
/// File times and process start times are both coarse.
const CLOCK_SLACK: Duration = Duration::from_secs(2);

pub fn reader(setup: &Setup) -> Box<dyn Provider> {
    let home = setup.home(setup.vars.path("COPILOT_HOME"), ".copilot");
    Box::new(Copilot {
        sessions: home.join("session-state"),
        home,
        unpacker: setup.unpacker.clone(),
        scan: Mutex::default(),
    })
}

struct Copilot {
    home: Home,
    sessions: PathBuf,
    unpacker: Unpacker,
    scan: Mutex<Option<FullScan>>,
}

struct FullScan {
    at: Instant,
    listed: Option<SystemTime>,
    /// The sessions that were held or young.
    likely: Vec<String>,
}

fn modified(path: &Path) -> Option<SystemTime> {
    fs::metadata(path).ok()?.modified().ok()
}

impl Copilot {
    fn open_sessions(&self) -> String {
        self.home.read_small(&self.home.join("open-sessions-state.json")).unwrap_or_default()
    }

    fn live_locks(&self, id: &str) -> Vec<(String, u32)> {
        let directory = self.sessions.join(id);
        let pids = self
            .home
            .names_in(&directory)
            .filter_map(|name| name.strip_prefix("inuse.")?.strip_suffix(".lock")?.parse().ok());
        let is_holder = |pid: &u32| {
            let Some(process) = process::find(*pid) else { return false };
            let file = |kind| directory.join(format!("inuse.{pid}.{kind}"));
            // A process younger than the lock has only inherited the pid, unless the clock has jumped since.
            let is_older =
                modified(&file("lock")).is_some_and(|at| process.started <= Time::from(at).plus(CLOCK_SLACK));
            is_older
                || files::open_regular(&file("hold"))
                    .and_then(|hold| Stamp::of(&hold))
                    .is_ok_and(|hold| process::holds_lock(*pid, hold.identity))
        };
        pids.filter(is_holder).map(|pid| (id.to_owned(), pid)).collect()
    }

    fn has_background_work(&self, id: &str, digest: &Digest) -> bool {
        let started = digest.turn.newest_background();
        if started.is_none() && !digest.has_skipped {
            return false;
        }
        let text = self.open_sessions();
        let state = Record::parse(&text).unwrap_or_default().child(id);
        match started {
            // The log misses some endings; a later word that nothing runs is believed.
            Some(started) => state.raw("working") != Some("false") || state.time("refreshedAt") < Some(started),
            None => state.flag("working") && digest.turn.status == Some(Status::Idle),
        }
    }
}

impl Provider for Copilot {
    fn home(&self) -> &Home {
        &self.home
    }

    fn herdr_integration(&self) -> PathBuf {
        self.home.join("hooks").join(crate::platform::HERDR_HOOK_SCRIPT)
    }

    fn resume_command(&self, id: &str) -> String {
        format!("copilot --resume={id}")
    }

    fn locate(&self, id: &str) -> Result<PathBuf, Reason> {
        match self.home.file(&self.sessions.join(id).join("events.jsonl")) {
            // Older versions kept one flat file.
            Err(Reason::NotFound) => self.home.file(&self.sessions.join(format!("{id}.jsonl"))),
            outcome => outcome,
        }
    }

    fn open(&self, _id: &str, path: &Path) -> io::Result<Box<dyn History>> {
        Ok(log::history(self.unpacker.open(path)?, Events))
    }

    fn digest(&self, _id: &str, path: &Path, digest: &mut Digest) -> io::Result<()> {
        digest.catch_up(self.unpacker.open(path)?, absorb)
    }

    fn holders(&self, open: &[&str]) -> Vec<(String, u32)> {
        let mut scan = self.scan.lock().unwrap_or_else(PoisonError::into_inner);
        let listed = modified(&self.sessions);
        if let Some(recent) =
            scan.as_ref().filter(|scan| scan.listed == listed && scan.at.elapsed() < FULL_SCAN_INTERVAL)
        {
            let announced = self.announced();
            let likely = recent.likely.iter().map(String::as_str).chain(open.iter().copied());
            let ids: BTreeSet<&str> = likely.chain(announced.iter().map(String::as_str)).collect();
            return ids.into_iter().flat_map(|id| self.live_locks(id)).collect();
        }
        let all: Vec<String> = self.home.names_in(&self.sessions).collect();
        let held: Vec<_> = all.iter().flat_map(|id| self.live_locks(id)).collect();
        let is_young = |id: &String| {
            modified(&self.sessions.join(id)).is_some_and(|at| at.elapsed().unwrap_or_default() < YOUNG_SESSION)
        };
        *scan = (all.len() > FEW_SESSIONS).then(|| {
            let likely = all.into_iter().filter(is_young).chain(held.iter().map(|(id, _)| id.clone())).collect();
            FullScan { at: Instant::now(), listed, likely }
        });
        held
    }

    fn announced(&self) -> Vec<String> {
        let text = self.open_sessions();
        let listed = Record::parse(&text).unwrap_or_default();
        let mut ids: Vec<&str> = listed.keys().filter(|id| super::is_valid_id(id)).collect();
        // A killed process leaves its entries there for good.
        ids.sort_by_cached_key(|id| std::cmp::Reverse(listed.child(id).time("refreshedAt")));
        ids.into_iter().take(FEW_SESSIONS).map(str::to_owned).collect()
    }

    fn describe(&self, id: &str, holders: &[u32], digest: &Digest, facts: &mut Facts) {
        let yaml = self.home.read_small(&self.sessions.join(id).join("workspace.yaml"));
        let mut workspace = top_level_scalars(&yaml.unwrap_or_default());
        let name = workspace.remove("name").or(workspace.remove("summary"));
        facts.screen_title = Some(ScreenTitle { name: name.clone(), program: "GitHub Copilot" });
        update(&mut facts.title, name);
        update(&mut facts.cwd, workspace.remove("cwd"));
        update(&mut facts.git_branch, workspace.remove("branch"));
        if holders.is_empty() {
            return;
        }
        let background_work = self.has_background_work(id, digest);
        let waiting =
            digest.turn.calls.iter().find(|call| call.request.is_some() || call.asks.kind == WaitKind::Question);
        let status =
            waiting.map(|_| Status::Blocked).or(background_work.then_some(Status::Working)).or(digest.turn.status);
        facts.activity = status.map(|status| Activity {
            status,
            waiting_for: waiting.map(|call| call.asks.clone()),
            background_work,
        });
    }

    fn watched_dirs(&self, id: &str) -> Vec<PathBuf> {
        vec![self.home.path().to_owned(), self.sessions.clone(), self.sessions.join(id)]
    }
}

/// Read from the event stream, which does not expand aliases and keeps `name: 41` a string.
fn top_level_scalars(yaml: &str) -> BTreeMap<String, String> {
    let (mut parser, mut depth, mut key, mut scalars) = (Parser::new_from_str(yaml), 0, None, BTreeMap::new());
    while let Ok((event, _)) = parser.next_token() {
        match event {
            Event::StreamEnd => break,
            Event::MappingStart(..) | Event::SequenceStart(..) => (depth, key) = (depth + 1, None),
            Event::MappingEnd | Event::SequenceEnd => depth -= 1,
            Event::Scalar(text, ..) if depth == 1 => match key.take() {
                None => key = Some(text),
                Some(_) if matches!(text.trim(), "" | "~" | "null") => {}
                Some(key) => drop(scalars.insert(key, text)),
            },
            _ => {}
        }
    }
    scalars
}

struct Events;

impl Format for Events {
    const ID: &str = "id";
    const IS_LINEAR: bool = true;

    fn knows(&self, record: &Record) -> bool {
        let kind = record.str("type");
        let family = kind.split('.').next().unwrap_or_default();
        record.has("data")
            && matches!(
                family,
                "session"
                    | "user"
                    | "assistant"
                    | "tool"
                    | "permission"
                    | "abort"
                    | "system"
                    | "model"
                    | "hook"
                    | "subagent"
            )
    }

    fn entries(&self, record: &Record, _: &mut Context, sink: &mut Sink) -> io::Result<()> {
        let kind = record.str("type");
        if kind.starts_with("model.") || kind == "system.message" {
            return Ok(());
        }
        let data = record.child("data");
        match &*kind {
            // A subagent's request blocks the terminal too.
            "permission.requested" => {
                let request = data.child("permissionRequest");
                let subject = subject_of(&request).unwrap_or_else(|| request.str("kind").into_owned());
                sink.approval(&request.str("toolCallId"), &format!("Approval requested: {subject}"));
            }
            "permission.completed" => {
                let result = data.child("result");
                let feedback = result.first(&["feedback"]).map(|text| format!(" ({text})")).unwrap_or_default();
                sink.approval(
                    &data.str("toolCallId"),
                    &format!("Answer: {}{feedback}", result.str("kind").replace('-', " ")),
                );
            }
            _ if is_from_subagent(record, &data) => {}
            "user.message" if is_typed(&data) => sink.message(Role::User, &data.content("content")),
            "assistant.reasoning" => sink.reasoning(&data.str("content")),
            "assistant.message" => {
                sink.reasoning(&data.str("reasoningText"));
                sink.message(Role::Assistant, &data.content("content"));
                for call in data.items("toolRequests") {
                    let arguments =
                        call.text("arguments").or(call.raw("arguments").map(Into::into)).unwrap_or_default();
                    sink.tool_call(&call.str("name"), &call.str("toolCallId"), &arguments);
                }
            }
            "tool.execution_complete" if !data.flag("isUserRequested") => {
                let text = data
                    .child("result")
                    .text("content")
                    .or_else(|| data.child("error").text("message"))
                    .or_else(|| data.text("error"));
                sink.tool_result(&data.str("toolName"), &data.str("toolCallId"), &text.unwrap_or_default());
            }
            "tool.user_requested" => sink.shell_escape(&data.child("arguments").str("command")),
            "abort" => sink.notice(INTERRUPTED),
            "session.error" => sink.error(&data.str("message")),
            "session.compaction_complete" if data.flag("success") => sink.notice(COMPACTED),
            "session.task_complete" => sink.notice(&format!("Task complete: {}", data.str("summary"))),
            "session.info" if matches!(&*data.str("infoType"), "rewind" | "fork") => sink.notice(&data.str("message")),
            _ => {}
        }
        Ok(())
    }
}

/// Older versions mark a subagent's events by their parent call.
fn is_from_subagent(record: &Record, data: &Record) -> bool {
    record.has("agentId") || data.has("parentToolCallId")
}

fn is_typed(message: &Record) -> bool {
    matches!(&*message.str("source"), "" | "user") && !message.flag("isAutopilotContinuation")
}

fn absorb(digest: &mut Digest, record: &Record) {
    let kind = record.str("type");
    if kind.starts_with("model.") || kind == "system.message" {
        return;
    }
    let data = record.child("data");
    absorb_tools(&mut digest.turn, &kind, &data, record.time("timestamp"));
    if is_from_subagent(record, &data) {
        return;
    }
    let turn = &mut digest.turn;
    match &*kind {
        // A client that attaches to the live session cancels nothing.
        "session.resume" if data.flag("sessionWasActive") => {}
        "session.start" | "session.resume" | "session.shutdown" => {
            // A process that is shutting down still holds its lock, and has not finished a turn.
            *turn = Turn { status: (kind != "session.shutdown").then_some(Status::Idle), ..Turn::default() };
            update(&mut digest.model, data.first(&["selectedModel"]));
            update(&mut digest.cwd, data.child("context").first(&["cwd"]));
            update(&mut digest.git_branch, data.child("context").first(&["branch"]));
        }
        "session.model_change" => update(&mut digest.model, data.first(&["newModel"])),
        "user.message" => {
            turn.status = Some(Status::Working);
            if is_typed(&data) {
                digest.note_prompt(&data.str("content"));
            }
        }
        "assistant.turn_start" => {
            (turn.status, turn.in_model_call, turn.continues) = (Some(Status::Working), true, false)
        }
        "assistant.message" | "assistant.turn_end" => {
            if kind == "assistant.turn_end" {
                turn.in_model_call = false;
            } else {
                let tools: Vec<_> = data.items("toolRequests").map(|call| call.str("name")).collect();
                turn.continues = !tools.is_empty() && !tools.contains(&"task_complete".into());
                update(&mut digest.model, data.first(&["model"]));
            }
            turn.status = Some(if turn.in_model_call || turn.continues { Status::Working } else { Status::Idle });
        }
        "abort" | "session.error" => {
            *turn =
                Turn { status: Some(Status::Idle), background: std::mem::take(&mut turn.background), ..Turn::default() }
        }
        "session.compaction_start" if turn.status == Some(Status::Idle) => turn.status = Some(Status::Working),
        "session.compaction_complete" if !turn.in_model_call && !turn.continues => turn.status = Some(Status::Idle),
        _ => {}
    }
}

/// Open calls, dialogs and background work, of the main agent and its subagents alike.
fn absorb_tools(turn: &mut Turn, kind: &str, data: &Record, at: Option<Time>) {
    let call_id = data.str("toolCallId");
    match kind {
        "tool.execution_start" => {
            let (tool, arguments) = (data.first(&["toolName"]), data.child("arguments"));
            match tool.as_deref().unwrap_or_default() {
                "ask_user" | "exit_plan_mode" => turn.call(&call_id).describe(
                    WaitKind::Question,
                    tool,
                    arguments.first(&["message", "question", "summary"]),
                ),
                "stop_bash" | "stop_powershell" => _ = turn.background.remove(&*arguments.str("shellId")),
                _ => turn.call(&call_id).describe(WaitKind::Approval, tool, subject_of(&arguments)),
            }
        }
        "permission.requested" => {
            let (request, request_id) = (data.child("permissionRequest"), data.str("requestId").into_owned());
            // Dialogs open in the order of their requests, which is not that of the calls.
            let call = turn.requeue(&request.first(&["toolCallId"]).unwrap_or_else(|| request_id.clone()));
            let (tool, subject) = (
                call.asks.tool.take().or(request.first(&["toolName", "kind"])),
                subject_of(&request).or(call.asks.command.take()),
            );
            call.describe(WaitKind::Approval, tool, subject);
            call.request = Some(request_id);
        }
        "permission.completed" => {
            let request_id = data.str("requestId");
            turn.calls.iter_mut().for_each(|call| drop(call.request.take_if(|open| *open == request_id)));
        }
        "tool.execution_complete" => {
            turn.finish_call(&call_id);
            match shell_report(&data.child("result").str("content")) {
                Some((shell, true)) => turn.start_background(shell, at),
                Some((shell, false)) => _ = turn.background.remove(&shell),
                None => {}
            }
        }
        "system.notification" if data.child("kind").str("type").starts_with("shell") => {
            _ = turn.background.remove(&*data.child("kind").str("shellId"))
        }
        "subagent.started" if data.str("executionMode") != "sync" => turn.start_background(call_id.into_owned(), at),
        "subagent.completed" | "subagent.failed" => _ = turn.background.remove(&*call_id),
        _ => {}
    }
}

/// A shell's result ends with a line such as `<command started in background with shellId: 0>`.
/// Returns the shell, and whether it still runs.
fn shell_report(result: &str) -> Option<(String, bool)> {
    let report = result.trim_end().lines().next_back()?.strip_prefix('<')?;
    let id = report.split_once("shellId: ")?.1.split([' ', '>', '.', ',']).next()?;
    Some((
        id.to_owned(),
        ["background", "still running"].iter().any(|words| report.contains(words)) && !report.contains("exit code"),
    ))
}
