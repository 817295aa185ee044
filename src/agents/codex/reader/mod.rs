//! Codex: `sessions/Y/M/D/rollout-<time>-<id>[_<segment>].jsonl[.zst]`. A rewind or fork starts a new file
//! that names the part of an older one on which it builds.

pub mod approvals;
pub mod async_questions;
pub mod calls;
mod content;
pub mod daemon;
mod header;
mod hooks;
mod loaded_threads;
mod lock_holders;
mod rollout;
mod state;
mod tasks;
mod thread_joins;
mod thread_names;
mod thread_terminals;
mod usage;
mod writer_locks;

use std::{
    io,
    path::{Path, PathBuf},
    rc::Rc,
    sync::Mutex,
    time::Instant,
};

use self::{
    header::RolloutHeader,
    loaded_threads::{LoadedThreads, ThreadSources},
    rollout::CodexFormat,
    thread_names::ThreadNames,
};
use crate::{
    model::{ApprovalMode, Integration, Reason, Status},
    observation::{AgentPane, FileFacts, PaneQuirks, ParsedTitle},
    platform::locked,
    providers::{
        home::Home,
        provider::{Provider, RunningAgent, is_valid_id},
        running_work::running_work,
        setup::ReaderSetup,
        threads::OpenThreads,
    },
    transcript::{
        digest::{Digest, set_if_some},
        history::History,
        log::{self, Lines, Log, Unpacker},
    },
};

/// How many files one history may span. The limit also ends a cycle.
const MAX_FILES: usize = 200;
/// Year, month and day.
const FOLDER_DEPTH: u8 = 3;

pub fn reader(setup: &ReaderSetup) -> Box<dyn Provider> {
    Box::new(CodexReader {
        home: setup.home(setup.vars.path("CODEX_HOME"), ".codex"),
        unpacker: setup.unpacker.clone(),
        names: ThreadNames::default(),
        loaded: Mutex::default(),
    })
}

struct CodexReader {
    home: Home,
    unpacker: Unpacker,
    names: ThreadNames,
    loaded: Mutex<LoadedThreads>,
}

/// The part of a rollout's name between `rollout-` and the extension.
fn rollout_stem(name: &str) -> Option<&str> {
    name.strip_suffix(".zst").unwrap_or(name).strip_suffix(".jsonl")?.strip_prefix("rollout-")
}

fn ends_with_id(text: &str, id: &str) -> bool {
    text.strip_suffix(id).is_some_and(|rest| rest.ends_with(['-', '_']))
}

impl CodexReader {
    fn find_rollout(&self, is_wanted: &dyn Fn(&str) -> bool) -> Result<PathBuf, Reason> {
        let found = ["sessions", "archived_sessions"]
            .iter()
            .find_map(|root| self.newest_in(&self.home.join(root), FOLDER_DEPTH, is_wanted));
        self.home.resolve_file(&found.ok_or(Reason::NotFound)?)
    }

    /// Names sort by time, so the search usually ends in today's folder.
    fn newest_in(&self, folder: &Path, depth: u8, is_wanted: &dyn Fn(&str) -> bool) -> Option<PathBuf> {
        let (mut folders, files): (Vec<String>, Vec<String>) =
            self.home.names_in(folder).partition(|name| name.bytes().all(|byte| byte.is_ascii_digit()));
        folders.sort_unstable();
        let search = |name: &String| self.newest_in(&folder.join(name), depth - 1, is_wanted);
        if depth > 0
            && let Some(found) = folders.iter().rev().find_map(search)
        {
            return Some(found);
        }
        // While both exist, the plain file is the one that may still grow.
        let wanted = files.iter().filter(|name| rollout_stem(name).is_some_and(is_wanted));
        wanted.max_by_key(|name| (rollout_stem(name), !name.ends_with(".zst"))).map(|name| folder.join(name))
    }

    /// Opens `path` together with all the older files on which it builds, as one log.
    fn open_chain(&self, path: &Path, deadline: Option<Instant>) -> io::Result<(Log, CodexFormat)> {
        let mut header = RolloutHeader::read(&mut Lines::new(Rc::new(self.unpacker.open_until(path, deadline)?)))?;
        let mut log = self.unpacker.open(path)?;
        let mut format = CodexFormat { prompts_are_events: header.is_paginated, is_start_missing: false };
        let mut seen = vec![path.to_owned()];
        while let Some(base) = header.base {
            let found =
                self.find_rollout(&|stem| is_valid_id(&base.thread_id) && ends_with_id(stem, &base.thread_id)).ok();
            let older = found.filter(|path| !seen.contains(path) && seen.len() < MAX_FILES).and_then(|path| {
                seen.push(path.clone());
                self.unpacker.open_until(&path, deadline).ok()
            });
            let Some(older) = older else {
                format.is_start_missing = true;
                break;
            };
            let mut lines = Lines::new(Rc::new(older));
            // An editor may have dropped the last newline.
            format.is_start_missing |= lines.len() + 1 < base.end_offset;
            let end = base.end_in(&mut lines)?;
            log.prepend(lines.log(), end);
            header = RolloutHeader::read(&mut lines)?;
            format.prompts_are_events &= header.is_paginated;
        }
        Ok((log, format))
    }
}

impl Provider for CodexReader {
    fn home(&self) -> &Home {
        &self.home
    }

    fn pane_quirks(&self) -> PaneQuirks {
        let advice = "Codex's daemon does not tell herdr which thread a pane shows, and the pane's title fits none or several; \
                      give the thread a name of its own with /rename in its terminal";
        PaneQuirks { unclear_binding_advice: advice, ..PaneQuirks::default() }
    }

    fn home_variable(&self) -> &'static str {
        "CODEX_HOME"
    }

    fn herdr_integration_path(&self) -> PathBuf {
        self.home.join(crate::platform::HERDR_HOOK_SCRIPT)
    }

    fn resume_command(&self, id: &str) -> String {
        format!("codex resume {id}")
    }

    fn resumed_session<'a>(&self, arguments: &[&'a str]) -> Option<&'a str> {
        let mut after_subcommand = arguments.iter().copied().skip_while(|word| *word != "resume");
        after_subcommand.find(|word| uuid::Uuid::try_parse(word).is_ok())
    }

    /// The title is `[ ! ] Action Required | <name> | <project>`, in which only the project is always there.
    fn parse_title(&self, title: &str, _cwd: Option<&str>) -> Option<ParsedTitle> {
        let title = title.trim_start_matches(|glyph| matches!(glyph, '⠀'..='⣿' | ' '));
        let unmarked =
            ["[ ! ]", "[ . ]"].iter().find_map(|mark| title.strip_prefix(mark)?.strip_prefix(" Action Required"));
        let rest = unmarked.map_or(title, |rest| rest.trim_start_matches(" | "));
        Some(ParsedTitle {
            name: rest.rsplit_once(" | ").map(|(name, _)| name.to_owned()),
            is_blocked: unmarked.is_some(),
        })
    }

    fn has_threads(&self) -> bool {
        true
    }

    fn locate(&self, id: &str) -> Result<PathBuf, Reason> {
        self.find_rollout(&|stem| {
            ends_with_id(stem, id) && !stem.contains('_')
                || stem.rsplit_once('_').is_some_and(|(first, _)| ends_with_id(first, id))
        })
    }

    fn open(&self, id: &str, path: &Path) -> io::Result<Box<dyn History>> {
        self.open_until(id, path, None)
    }

    fn open_until(&self, _id: &str, path: &Path, deadline: Option<Instant>) -> io::Result<Box<dyn History>> {
        self.open_chain(path, deadline).map(|(log, format)| log::history(log, format))
    }

    fn update_digest(&self, _id: &str, path: &Path, digest: &mut Digest) -> io::Result<()> {
        let (log, format) = self.open_chain(path, None)?;
        log::catch_up(digest, log, &format)
    }

    fn approval_mode(&self, transcript: Option<&Path>, agent: &RunningAgent) -> io::Result<Option<ApprovalMode>> {
        let recorded = match transcript {
            Some(path) => approvals::recorded_mode(self.open_chain(path, None)?.0)?,
            None => None,
        };
        Ok(Some(recorded.unwrap_or_else(|| approvals::mode_before_first_prompt(self.home.path(), agent))))
    }

    fn id_in_file_stem<'a>(&self, file_stem: &'a str) -> &'a str {
        let after_time = file_stem.get("rollout-2026-01-01T00-00-00-".len()..).unwrap_or(file_stem);
        after_time.split('_').next().unwrap_or(after_time)
    }

    fn threads(&self, panes: &[&AgentPane]) -> OpenThreads {
        let locate = |id: &str| self.locate(id).ok();
        let sources = ThreadSources { home: &self.home, names: &self.names, unpacker: &self.unpacker, locate: &locate };
        sources.open_threads(&mut locked(&self.loaded), panes)
    }

    fn add_facts(&self, id: &str, _holders: &[u32], digest: &Digest, facts: &mut FileFacts) {
        // The writer may be a daemon, which keeps a thread for a while after its terminal has gone.
        facts.has_shared_writer = true;
        let name = self.names.name_of(&self.home, id);
        facts.is_named |= name.is_some();
        set_if_some(&mut facts.title, name);
        // A turn that was open when its writer died stays open in the rollout.
        let writers = &locked(&self.loaded).writers;
        let is_writers_turn =
            !writers.has_died(id) && digest.turn.last_activity_at >= writers.writer_of(id).map(|writer| writer.since);
        let is_current = |status: Status| status == Status::Idle || is_writers_turn;
        facts.activity = state::activity(id, &digest.turn).filter(|activity| is_current(activity.status));
        let writer = writers.writer_of(id);
        facts.work = running_work(&digest.turn, &tasks::TOOL_ROLES, writer.map(|writer| writer.since));
        if writer.is_none() {
            facts.work.background_tasks.clear();
        }
    }

    fn watched_dirs(&self, _id: &str) -> Vec<PathBuf> {
        vec![self.home.join(writer_locks::LOCKS_FOLDER)]
    }

    fn diagnose(&self, integration: &mut Integration) {
        integration.shared_daemon = loaded_threads::daemon_pid(&self.home).is_some();
        integration.hook_trusted =
            self.herdr_integration_path().is_file().then(|| hooks::is_herdr_hook_trusted(&self.home));
    }
}
