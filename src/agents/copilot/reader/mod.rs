//! GitHub Copilot CLI: `session-state/<id>/events.jsonl`, with a lock file for each process that holds it.

mod approvals;
mod content;
mod events;
pub mod extensions;
mod permission;
mod state;

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
    time::{Duration, Instant, SystemTime},
};

use yaml_rust2::parser::{Event, Parser};

use self::events::CopilotFormat;
pub use self::permission::{field_lines, permission_details};
use crate::{
    model::{ApprovalMode, Reason, RequestKind, Status, Time},
    observation::{Activity, ExpectedTitle, FileFacts},
    platform::{
        FACTS_OF, System,
        files::{self, FileStamp},
        process,
    },
    providers::{
        home::{Home, modified_at},
        provider::{Provider, RunningAgent, build_activity, is_valid_id},
        resume_flags::flag_value,
        running_work::running_work,
        setup::ReaderSetup,
    },
    transcript::{
        digest::{Digest, set_if_some},
        history::History,
        log::{self, Unpacker},
        record::JsonRecord,
        turn::OpenCall,
    },
};

/// Up to this many sessions, every one is checked for locks each time.
const MAX_FULL_SCAN_SESSIONS: usize = 100;
/// With more sessions, only the likely ones are checked each time, and all of them this often.
const FULL_SCAN_INTERVAL: Duration = Duration::from_secs(30);
/// A directory this young may be about to get its lock.
const NEW_SESSION_AGE: Duration = Duration::from_secs(60);
/// File times and process start times are both coarse.
const CLOCK_SLACK: Duration = Duration::from_secs(2);

pub fn reader(setup: &ReaderSetup) -> Box<dyn Provider> {
    let home = setup.home(setup.vars.path("COPILOT_HOME"), ".copilot");
    Box::new(CopilotReader {
        sessions: home.join("session-state"),
        home,
        unpacker: setup.unpacker.clone(),
        last_scan: Mutex::default(),
    })
}

struct CopilotReader {
    home: Home,
    sessions: PathBuf,
    unpacker: Unpacker,
    last_scan: Mutex<Option<FullScan>>,
}

struct FullScan {
    at: Instant,
    folder_modified_at: Option<SystemTime>,
    /// The sessions that were held or young.
    likely_ids: Vec<String>,
}

/// macOS does not say who holds a lock, but Copilot keeps the locked file open.
fn is_held_by(pid: u32, file_identity: u64) -> bool {
    match FACTS_OF {
        System::Macos => process::open_files(pid).contains(&file_identity),
        System::Linux | System::Windows => process::holds_lock(pid, file_identity),
    }
}

impl CopilotReader {
    fn read_open_sessions(&self) -> String {
        self.home.read_small(&self.home.join("open-sessions-state.json")).unwrap_or_default()
    }

    fn live_locks(&self, id: &str) -> Vec<(String, u32)> {
        let directory = self.sessions.join(id);
        let names = self.home.names_in(&directory);
        let pids = names.filter_map(|name| name.strip_prefix("inuse.")?.strip_suffix(".lock")?.parse().ok());
        let is_holder = |pid: &u32| {
            let Some(process) = process::find(*pid) else { return false };
            let file = |kind| directory.join(format!("inuse.{pid}.{kind}"));
            // A process younger than the lock has only inherited the pid, unless the clock has jumped since.
            let is_older =
                modified_at(&file("lock")).is_some_and(|at| process.started <= Time::from(at).plus(CLOCK_SLACK));
            let hold_stamp = || FileStamp::of(&files::open_regular(&file("hold"))?);
            is_older || hold_stamp().is_ok_and(|hold| is_held_by(*pid, hold.identity))
        };
        pids.filter(is_holder).map(|pid| (id.to_owned(), pid)).collect()
    }

    fn has_background_work(&self, id: &str, digest: &Digest) -> bool {
        let started = digest.turn.background_last_seen_at();
        if started.is_none() && !digest.has_skipped {
            return false;
        }
        let text = self.read_open_sessions();
        let state = JsonRecord::parse(&text).unwrap_or_default().child(id);
        match started {
            // The log misses some endings, so a newer state file that says that nothing runs is believed.
            Some(started) => state.raw("working") != Some("false") || state.time("refreshedAt") < Some(started),
            None => state.flag("working") && digest.turn.status == Some(Status::Idle),
        }
    }
}

impl Provider for CopilotReader {
    fn home(&self) -> &Home {
        &self.home
    }

    fn home_variable(&self) -> &'static str {
        "COPILOT_HOME"
    }

    fn herdr_integration_path(&self) -> PathBuf {
        self.home.join("hooks").join(crate::platform::HERDR_HOOK_SCRIPT)
    }

    fn resume_command(&self, id: &str) -> String {
        format!("copilot --resume={id}")
    }

    fn resumed_session<'a>(&self, arguments: &[&'a str]) -> Option<&'a str> {
        flag_value(arguments, &["--resume", "-r", "--session-id"])
    }

    fn locate(&self, id: &str) -> Result<PathBuf, Reason> {
        match self.home.resolve_file(&self.sessions.join(id).join("events.jsonl")) {
            // Older versions kept one flat file.
            Err(Reason::NotFound) => self.home.resolve_file(&self.sessions.join(format!("{id}.jsonl"))),
            outcome => outcome,
        }
    }

    fn open(&self, _id: &str, path: &Path) -> io::Result<Box<dyn History>> {
        Ok(log::history(self.unpacker.open(path)?, CopilotFormat))
    }

    fn update_digest(&self, _id: &str, path: &Path, digest: &mut Digest) -> io::Result<()> {
        log::catch_up(digest, self.unpacker.open(path)?, &CopilotFormat)
    }

    fn approval_mode(&self, transcript: Option<&Path>, agent: &RunningAgent) -> io::Result<Option<ApprovalMode>> {
        match transcript {
            Some(path) => approvals::recorded_mode(self.unpacker.open(path)?),
            None => Ok(Some(approvals::mode_before_first_prompt(self.home.path(), agent))),
        }
    }

    fn holders(&self, open: &[&str]) -> Vec<(String, u32)> {
        let mut scan = self.last_scan.lock().unwrap_or_else(PoisonError::into_inner);
        let listed = modified_at(&self.sessions);
        if let Some(recent) =
            scan.as_ref().filter(|scan| scan.folder_modified_at == listed && scan.at.elapsed() < FULL_SCAN_INTERVAL)
        {
            let announced = self.listed_open_ids();
            let likely = recent.likely_ids.iter().map(String::as_str).chain(open.iter().copied());
            let ids: BTreeSet<&str> = likely.chain(announced.iter().map(String::as_str)).collect();
            return ids.into_iter().flat_map(|id| self.live_locks(id)).collect();
        }
        let all: Vec<String> = self.home.names_in(&self.sessions).collect();
        let held: Vec<_> = all.iter().flat_map(|id| self.live_locks(id)).collect();
        let is_young = |id: &String| {
            modified_at(&self.sessions.join(id)).is_some_and(|at| at.elapsed().unwrap_or_default() < NEW_SESSION_AGE)
        };
        *scan = (all.len() > MAX_FULL_SCAN_SESSIONS).then(|| {
            let likely = all.into_iter().filter(is_young).chain(held.iter().map(|(id, _)| id.clone())).collect();
            FullScan { at: Instant::now(), folder_modified_at: listed, likely_ids: likely }
        });
        held
    }

    fn listed_open_ids(&self) -> Vec<String> {
        let text = self.read_open_sessions();
        let listed = JsonRecord::parse(&text).unwrap_or_default();
        let mut ids: Vec<&str> = listed.keys().filter(|id| is_valid_id(id)).collect();
        // A killed process leaves its entries there for good.
        ids.sort_by_cached_key(|id| std::cmp::Reverse(listed.child(id).time("refreshedAt")));
        ids.into_iter().take(MAX_FULL_SCAN_SESSIONS).map(str::to_owned).collect()
    }

    fn listed_as_open_since(&self, id: &str) -> Option<Time> {
        JsonRecord::parse(&self.read_open_sessions())?.child(id).time("openedAt")
    }

    fn add_facts(&self, id: &str, holders: &[u32], digest: &Digest, facts: &mut FileFacts) {
        let yaml = self.home.read_small(&self.sessions.join(id).join("workspace.yaml"));
        let mut workspace = top_level_scalars(&yaml.unwrap_or_default());
        let name = workspace.remove("name").or(workspace.remove("summary"));
        facts.expected_title = Some(ExpectedTitle { name: name.clone(), program: "GitHub Copilot" });
        set_if_some(&mut facts.title, name);
        set_if_some(&mut facts.cwd, workspace.remove("cwd"));
        set_if_some(&mut facts.git_branch, workspace.remove("branch"));
        let Some(holder) = holders.first() else { return };
        if let Some(cwd) = &facts.cwd {
            facts.notes.extend(extensions::warning_note(
                self.home.path(),
                Path::new(cwd),
                &process::command_line(*holder),
            ));
        }
        let background_work = self.has_background_work(id, digest);
        facts.work = running_work(&digest.turn, &state::TOOL_ROLES, None);
        // A call's time is moved to when it was allowed.
        facts.work.is_step_start_exact = true;
        if !background_work {
            facts.work.background_tasks.clear();
        }
        let is_waiting = |call: &&OpenCall| call.request_id.is_some() || call.details.kind != RequestKind::Approval;
        let waiting: Vec<&OpenCall> = digest.turn.calls.iter().filter(is_waiting).collect();
        let status = match waiting.first() {
            Some(_) => Some(Status::Blocked),
            None => digest.turn.status,
        };
        facts.activity =
            status.map(|status| Activity { background_work, ..build_activity(id, status, &digest.turn, waiting) });
    }

    fn watched_dirs(&self, id: &str) -> Vec<PathBuf> {
        vec![self.home.path().to_owned(), self.sessions.clone(), self.sessions.join(id)]
    }
}

/// Uses the YAML event stream, which does not expand aliases and keeps `name: 41` a string.
fn top_level_scalars(yaml: &str) -> BTreeMap<String, String> {
    let mut parser = Parser::new_from_str(yaml);
    let mut scalars = BTreeMap::new();
    let mut depth = 0;
    let mut key = None;
    while let Ok((event, _)) = parser.next_token() {
        match event {
            Event::StreamEnd => break,
            Event::MappingStart(..) | Event::SequenceStart(..) => {
                depth += 1;
                key = None;
            }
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
