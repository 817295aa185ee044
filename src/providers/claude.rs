//! Claude Code: `projects/*/<id>.jsonl`, with a `sessions/<pid>.json` for each running process.

use std::{
    io,
    path::{Path, PathBuf},
    time::Duration,
};

use super::{
    Provider, Setup,
    digest::{Digest, update},
    entries::{COMPACTED, INTERRUPTED, Sink, subject_of},
    history::History,
    home::Home,
    log::{
        self, Context, Format, Standing, Unpacker,
        tree::{self, Link, Parent, Part},
    },
    record::Record,
};
use crate::{
    model::{Activity, Facts, Reason, Role, Status, Time, WaitKind, WaitingFor},
    platform::process,
};

/// File times and process start times are both coarse.
const CLOCK_SLACK: Duration = Duration::from_secs(2);
/// How the text starts that Claude Code itself writes as the user.
const INJECTED: &[&str] = &[
    "<local-command-",
    "<task-notification>",
    "<system-reminder>",
    "<ide_",
    "<user-prompt-submit-hook>",
    "Caveat: The messages below",
];
const INTERRUPTION: &str = "[Request interrupted by user";

pub fn reader(setup: &Setup) -> Box<dyn Provider> {
    Box::new(Claude {
        home: setup.home(setup.vars.path("CLAUDE_CONFIG_DIR"), ".claude"),
        unpacker: setup.unpacker.clone(),
    })
}

struct Claude {
    home: Home,
    unpacker: Unpacker,
}

impl Claude {
    fn pid_file(&self, pid: u32) -> PathBuf {
        self.home.join("sessions").join(format!("{pid}.json"))
    }

    /// The session that a live process holds. A file that outlived its process, whose pid is reused, holds none.
    fn held_by(&self, pid: u32) -> Option<String> {
        let process = process::find(pid)?;
        let text = self.home.read_small(&self.pid_file(pid))?;
        let session = Record::parse(&text)?;
        let is_same_process = match session.number("procStart").zip(process.start_ticks) {
            Some((recorded, actual)) => recorded == actual,
            None => {
                process.started <= Time::from(self.pid_file(pid).metadata().ok()?.modified().ok()?).plus(CLOCK_SLACK)
            }
        };
        session.first(&["sessionId"]).filter(|_| is_same_process)
    }
}

impl Provider for Claude {
    fn home(&self) -> &Home {
        &self.home
    }

    fn herdr_integration(&self) -> PathBuf {
        self.home.join("hooks").join(crate::platform::HERDR_HOOK_SCRIPT)
    }

    fn resume_command(&self, id: &str) -> String {
        format!("claude --resume {id}")
    }

    /// By id in every project, because the rule that names a project's folder has changed between versions.
    fn locate(&self, id: &str) -> Result<PathBuf, Reason> {
        let name = format!("{id}.jsonl");
        self.home.newest(self.home.paths_in(self.home.join("projects")).map(|project| project.join(&name)))
    }

    fn open(&self, _id: &str, path: &Path) -> io::Result<Box<dyn History>> {
        Ok(log::history(self.unpacker.open(path)?, Records))
    }

    fn digest(&self, _id: &str, path: &Path, digest: &mut Digest) -> io::Result<()> {
        digest.catch_up(self.unpacker.open(path)?, absorb)
    }

    fn holders(&self, _open: &[&str]) -> Vec<(String, u32)> {
        let pids =
            self.home.names_in(&self.home.join("sessions")).filter_map(|name| name.strip_suffix(".json")?.parse().ok());
        pids.filter_map(|pid| Some((self.held_by(pid)?, pid))).collect()
    }

    fn describe(&self, _id: &str, holders: &[u32], digest: &Digest, facts: &mut Facts) {
        let texts: Vec<String> = holders.iter().filter_map(|pid| self.home.read_small(&self.pid_file(*pid))).collect();
        let sessions: Vec<Record> = texts.iter().filter_map(|text| Record::parse(text)).collect();
        update(&mut facts.cwd, sessions.first().and_then(|session| session.first(&["cwd"])));
        let urgency = |activity: &Activity| (activity.status == Status::Blocked, activity.status == Status::Working);
        facts.activity = sessions.iter().filter_map(|session| activity(session, digest)).max_by_key(urgency);
    }

    fn watched_dirs(&self, _id: &str) -> Vec<PathBuf> {
        vec![self.home.join("sessions")]
    }
}

fn activity(session: &Record, digest: &Digest) -> Option<Activity> {
    // Tasks that an earlier process started ended with it.
    let background_work =
        digest.turn.newest_background().is_some_and(|started| Some(started) >= session.time("startedAt"));
    let (status, background_work) = match &*session.str("status") {
        "waiting" => (Status::Blocked, background_work),
        "busy" => (Status::Working, background_work),
        "shell" => (Status::Working, true),
        "idle" if background_work => (Status::Working, true),
        "idle" => (Status::Idle, false),
        _ => return None,
    };
    let waiting_for = (status == Status::Blocked).then(|| {
        let kind =
            if session.str("waitingFor").contains("permission") { WaitKind::Approval } else { WaitKind::Question };
        let unnamed = WaitingFor { kind, tool: None, command: None, question: None };
        // A menu that the person opened waits too, and has nothing to do with a tool that is running.
        let mut asked = digest.turn.calls.iter().map(|call| &call.asks);
        asked.find(|asks| kind == WaitKind::Approval || asks.kind == kind).cloned().unwrap_or(unnamed)
    });
    Some(Activity { status, waiting_for, background_work })
}

struct Records;

impl Format for Records {
    const ID: &str = "uuid";

    fn knows(&self, record: &Record) -> bool {
        let kind = record.str("type");
        let is_bookkeeping = matches!(
            &*kind,
            "summary" | "mode" | "permission-mode" | "file-history-snapshot" | "queue-operation" | "last-prompt"
        );
        is_bookkeeping
            || matches!(
                &*kind,
                "user" | "assistant" | "attachment" | "system" | "progress" | "custom-title" | "ai-title"
            )
            || kind.starts_with("api-request")
    }

    fn standing(&self, record: &Record, context: &mut Context) -> io::Result<Standing> {
        match link(record) {
            Some(found) => tree::standing(found, link, context),
            None if !record.has("uuid")
                && !record.flag("isSidechain")
                && matches!(&*record.str("type"), "user" | "assistant") =>
            {
                Ok(Standing::Beside)
            }
            None => Ok(Standing::Hidden),
        }
    }

    fn entries(&self, record: &Record, _: &mut Context, sink: &mut Sink) -> io::Result<()> {
        match &*record.str("type") {
            "user" => user_entries(record, sink),
            "assistant" => assistant_entries(record, sink),
            "attachment" => {
                let queued = record.child("attachment");
                if queued.str("type") == "queued_command" && matches!(&*queued.str("commandMode"), "" | "prompt") {
                    sink.message(Role::User, &typed_text(&queued, &queued, "prompt"));
                }
            }
            "system" if record.str("subtype") == "compact_boundary" => sink.notice(COMPACTED),
            _ => {}
        }
        Ok(())
    }

    fn lacks_start(&self, state: &str) -> bool {
        tree::lacks_start(state)
    }
}

fn link<'a>(record: &Record<'a>) -> Option<Link<'a>> {
    let id = record.text("uuid").filter(|_| !record.flag("isSidechain"))?;
    let parent = match Parent::in_field(record, "parentUuid") {
        Parent::Root if record.has("logicalParentUuid") => Parent::in_field(record, "logicalParentUuid"),
        Parent::Root if record.str("subtype") == "compact_boundary" => Parent::Previous,
        parent => parent,
    };
    let part = match &*record.str("type") {
        // Inside a string the quotes would be escaped, so this can only be a block's type.
        "user" if record.raw("message").is_some_and(|message| message.contains("\"tool_result\"")) => Part::ToolResult,
        "user" if !record.flag("isMeta") => Part::Prompt,
        "assistant" => Part::Reply,
        // Like a result, these hang off their own call, not off the last of several parallel ones.
        "progress" => Part::ToolResult,
        "attachment" if record.child("attachment").has("toolUseID") => Part::ToolResult,
        _ => Part::Other,
    };
    Some(Link { id, parent, part })
}

fn between<'a>(text: &'a str, tag: &str) -> Option<&'a str> {
    Some(text.split_once(&format!("<{tag}>"))?.1.split_once(&format!("</{tag}>"))?.0)
}

/// What the person typed, out of the content in `holder[field]`. Older records do not say who wrote them.
fn typed_text(record: &Record, holder: &Record, field: &str) -> String {
    let origin = record.child("origin").str("kind");
    if record.flag("isMeta")
        || record.flag("isCompactSummary")
        || record.str("promptSource") == "system"
        || !matches!(&*origin, "" | "human")
    {
        return String::new();
    }
    let mut texts = holder.texts(field);
    let is_certain = origin == "human" && texts.len() == 1;
    texts.retain(|text| {
        let starts = |prefix: &&str| text.trim_start().starts_with(prefix);
        !["<command-name>", "<command-message>", "<bash-"].iter().any(starts)
            && (is_certain || !INJECTED.iter().chain(&[INTERRUPTION]).any(starts))
    });
    texts.join("\n")
}

fn user_entries(record: &Record, sink: &mut Sink) {
    let message = record.child("message");
    for result in message.items("content").filter(|block| block.str("type") == "tool_result") {
        sink.tool_result("", &result.str("tool_use_id"), &result.content("content"));
    }
    // Text beside a tool result is context that came with it.
    if !sink.entries.is_empty() {
        return;
    }
    sink.message(Role::User, &typed_text(record, &message, "content"));
    if !sink.entries.is_empty() || record.flag("isMeta") || record.flag("isCompactSummary") {
        return;
    }
    let text = message.content("content");
    if text.starts_with(INTERRUPTION) {
        sink.notice(INTERRUPTED);
    } else if let Some(command) = between(&text, "bash-input") {
        sink.shell_escape(command);
    } else if let Some(name) = between(&text, "command-name") {
        sink.notice(format!("{name} {}", between(&text, "command-args").unwrap_or_default()).trim_end());
    }
}

fn assistant_entries(record: &Record, sink: &mut Sink) {
    let message = record.child("message");
    if record.flag("isApiErrorMessage") {
        return sink.error(&message.content("content"));
    }
    if message.str("model") == "<synthetic>" {
        return;
    }
    sink.message(Role::Assistant, &message.str("content"));
    for block in message.items("content") {
        match &*block.str("type") {
            "text" => sink.message(Role::Assistant, &block.str("text")),
            "thinking" => sink.reasoning(&block.str("thinking")),
            "tool_use" | "server_tool_use" => {
                sink.tool_call(&block.str("name"), &block.str("id"), block.raw("input").unwrap_or_default())
            }
            _ => {}
        }
    }
}

fn absorb(digest: &mut Digest, record: &Record) {
    if record.flag("isSidechain") {
        return;
    }
    update(&mut digest.cwd, record.first(&["cwd"]));
    update(&mut digest.git_branch, record.first(&["gitBranch"]));
    let mut finish_tasks = |text: &str| {
        text.split("<task-notification>")
            .skip(1)
            .filter_map(|note| between(note, "task-id"))
            .for_each(|id| _ = digest.turn.background.remove(id))
    };
    match &*record.str("type") {
        "custom-title" => update(&mut digest.chosen_title, record.first(&["customTitle"])),
        "ai-title" => update(&mut digest.title, record.first(&["aiTitle"])),
        "queue-operation" => finish_tasks(&record.str("content")),
        "attachment" => finish_tasks(&record.child("attachment").content("prompt")),
        "user" => {
            let message = record.child("message");
            let text = message.content("content");
            finish_tasks(&text);
            let typed = typed_text(record, &message, "content");
            if !typed.is_empty() || text.starts_with(INTERRUPTION) {
                digest.turn.calls.clear();
            }
            digest.note_prompt(&typed);
            message.items("content").for_each(|block| digest.turn.finish_call(&block.str("tool_use_id")));
            let result = record.child("toolUseResult");
            if let Some(task) = result.first(if result.flag("isAsync") { &["agentId"] } else { &["backgroundTaskId"] })
            {
                digest.turn.start_background(task, record.time("timestamp"));
            }
        }
        "assistant" => {
            let message = record.child("message");
            update(&mut digest.model, message.first(&["model"]).filter(|model| model != "<synthetic>"));
            for block in message.items("content").filter(|block| block.str("type") == "tool_use") {
                let (tool, input) = (block.first(&["name"]), block.child("input"));
                let (kind, subject) = match tool.as_deref().unwrap_or_default() {
                    "AskUserQuestion" => (
                        WaitKind::Question,
                        input.items("questions").find_map(|question| question.first(&["question"])),
                    ),
                    "ExitPlanMode" => (WaitKind::Question, input.first(&["plan"])),
                    "TaskStop" | "KillShell" => {
                        digest.turn.background.remove(&input.first(&["task_id", "shell_id"]).unwrap_or_default());
                        continue;
                    }
                    _ => (WaitKind::Approval, subject_of(&input)),
                };
                digest.turn.call(&block.str("id")).describe(kind, tool, subject);
            }
        }
        _ => {}
    }
}
