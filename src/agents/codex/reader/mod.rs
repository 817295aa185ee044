//! Codex: `sessions/Y/M/D/rollout-<time>-<id>[_<segment>].jsonl[.zst]`. A rewind or fork starts a new file
//! that names the part of an older one on which it builds.

mod approvals;
mod content;
pub mod daemon;
mod header;
mod hooks;
mod loaded;
mod names;
mod openings;
mod rollout;
mod state;
mod terminals;
mod writers;

use std::{
    io,
    path::{Path, PathBuf},
    rc::Rc,
    sync::Mutex,
    time::Instant,
};

use self::{
    header::Header,
    loaded::{Files, Loaded},
    names::Names,
    rollout::Rollout,
};
use crate::{
    model::{ApprovalMode, Integration, Reason, Status},
    observation::{Caption, Facts, PaneQuirks, Sighting},
    platform::locked,
    providers::{
        home::Home,
        provider::{Provider, RunningAgent, activity_without_dialogs, is_valid_id},
        setup::Setup,
        threads::Threads,
    },
    transcript::{
        digest::{Digest, update},
        history::History,
        log::{self, Lines, Log, Unpacker},
    },
};

/// How many files one history may span. The limit also ends a cycle.
const MAX_FILES: usize = 200;
/// Year, month and day.
const FOLDER_DEPTH: u8 = 3;

pub fn reader(setup: &Setup) -> Box<dyn Provider> {
    Box::new(Codex {
        home: setup.home(setup.vars.path("CODEX_HOME"), ".codex"),
        unpacker: setup.unpacker.clone(),
        names: Names::default(),
        loaded: Mutex::default(),
    })
}

struct Codex {
    home: Home,
    unpacker: Unpacker,
    names: Names,
    loaded: Mutex<Loaded>,
}

/// The part of a rollout's name between `rollout-` and the extension.
fn stem(name: &str) -> Option<&str> {
    name.strip_suffix(".zst").unwrap_or(name).strip_suffix(".jsonl")?.strip_prefix("rollout-")
}

fn ends_with_id(text: &str, id: &str) -> bool {
    text.strip_suffix(id).is_some_and(|rest| rest.ends_with(['-', '_']))
}

impl Codex {
    fn find(&self, is_wanted: &dyn Fn(&str) -> bool) -> Result<PathBuf, Reason> {
        let found = ["sessions", "archived_sessions"]
            .iter()
            .find_map(|root| self.newest_in(&self.home.join(root), FOLDER_DEPTH, is_wanted));
        self.home.file(&found.ok_or(Reason::NotFound)?)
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
        let wanted = files.iter().filter(|name| stem(name).is_some_and(is_wanted));
        wanted.max_by_key(|name| (stem(name), !name.ends_with(".zst"))).map(|name| folder.join(name))
    }

    /// Opens `path` together with all the older files on which it builds, as one log.
    fn chain(&self, path: &Path, deadline: Option<Instant>) -> io::Result<(Log, Rollout)> {
        let mut header = Header::of(&mut Lines::new(Rc::new(self.unpacker.open_until(path, deadline)?)))?;
        let mut log = self.unpacker.open(path)?;
        let mut format = Rollout { prompts_are_events: header.is_paginated, lacks_start: false };
        let mut seen = vec![path.to_owned()];
        while let Some(base) = header.base {
            let found = self.find(&|stem| is_valid_id(&base.thread_id) && ends_with_id(stem, &base.thread_id)).ok();
            let older = found.filter(|path| !seen.contains(path) && seen.len() < MAX_FILES).and_then(|path| {
                seen.push(path.clone());
                self.unpacker.open_until(&path, deadline).ok()
            });
            let Some(older) = older else {
                format.lacks_start = true;
                break;
            };
            let mut lines = Lines::new(Rc::new(older));
            // An editor may have dropped the last newline.
            format.lacks_start |= lines.len() + 1 < base.end_offset;
            let end = base.end_in(&mut lines)?;
            log.prepend(lines.log(), end);
            header = Header::of(&mut lines)?;
            format.prompts_are_events &= header.is_paginated;
        }
        Ok((log, format))
    }
}

impl Provider for Codex {
    fn home(&self) -> &Home {
        &self.home
    }

    fn pane_quirks(&self) -> PaneQuirks {
        let advice = "Codex's daemon does not tell herdr which thread a pane shows, and the pane's title fits none or several; \
                      give the thread a name of its own with /rename, or start Codex with --no-daemon";
        PaneQuirks { unclear_binding_advice: advice, ..PaneQuirks::default() }
    }

    fn home_variable(&self) -> &'static str {
        "CODEX_HOME"
    }

    fn herdr_integration(&self) -> PathBuf {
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
    fn parse_title(&self, title: &str, _cwd: Option<&str>) -> Option<Caption> {
        let title = title.trim_start_matches(|glyph| matches!(glyph, '⠀'..='⣿' | ' '));
        let unmarked =
            ["[ ! ]", "[ . ]"].iter().find_map(|mark| title.strip_prefix(mark)?.strip_prefix(" Action Required"));
        let rest = unmarked.map_or(title, |rest| rest.trim_start_matches(" | "));
        Some(Caption { name: rest.rsplit_once(" | ").map(|(name, _)| name.to_owned()), is_blocked: unmarked.is_some() })
    }

    fn has_threads(&self) -> bool {
        true
    }

    fn locate(&self, id: &str) -> Result<PathBuf, Reason> {
        self.find(&|stem| {
            ends_with_id(stem, id) && !stem.contains('_')
                || stem.rsplit_once('_').is_some_and(|(first, _)| ends_with_id(first, id))
        })
    }

    fn open(&self, id: &str, path: &Path) -> io::Result<Box<dyn History>> {
        self.open_until(id, path, None)
    }

    fn open_until(&self, _id: &str, path: &Path, deadline: Option<Instant>) -> io::Result<Box<dyn History>> {
        self.chain(path, deadline).map(|(log, format)| log::history(log, format))
    }

    fn digest(&self, _id: &str, path: &Path, digest: &mut Digest) -> io::Result<()> {
        let (log, format) = self.chain(path, None)?;
        log::catch_up(digest, log, &format)
    }

    fn approval_mode(&self, transcript: Option<&Path>, agent: &RunningAgent) -> io::Result<Option<ApprovalMode>> {
        let recorded = match transcript {
            Some(path) => approvals::recorded_mode(self.chain(path, None)?.0)?,
            None => None,
        };
        Ok(Some(recorded.unwrap_or_else(|| approvals::mode_before_first_prompt(self.home.path(), agent))))
    }

    fn id_in<'a>(&self, file_stem: &'a str) -> &'a str {
        let after_time = file_stem.get("rollout-2026-01-01T00-00-00-".len()..).unwrap_or(file_stem);
        after_time.split('_').next().unwrap_or(after_time)
    }

    fn threads(&self, panes: &[&Sighting]) -> Threads {
        let locate = |id: &str| self.locate(id).ok();
        let sources = Files { home: &self.home, names: &self.names, unpacker: &self.unpacker, locate: &locate };
        sources.open_threads(&mut locked(&self.loaded), panes)
    }

    fn describe(&self, id: &str, _holders: &[u32], digest: &Digest, facts: &mut Facts) {
        // The writer may be a daemon, which keeps a thread for a while after its terminal has gone.
        facts.shared_writer = true;
        let name = self.names.of(&self.home, id);
        facts.is_named |= name.is_some();
        update(&mut facts.title, name);
        // A turn that was open when its writer died stays open in the rollout.
        let writers = &locked(&self.loaded).writers;
        let is_writers_turn =
            !writers.has_died(id) && digest.turn.stirred_at >= writers.of(id).map(|writer| writer.since);
        let is_current = |status: Status| status == Status::Idle || is_writers_turn;
        facts.activity = activity_without_dialogs(id, &digest.turn, &digest.turn.calls)
            .filter(|activity| is_current(activity.status));
    }

    fn watched_dirs(&self, _id: &str) -> Vec<PathBuf> {
        vec![self.home.join(writers::LOCKS)]
    }

    fn diagnose(&self, integration: &mut Integration) {
        integration.shared_daemon = loaded::daemon_pid(&self.home).is_some();
        integration.hook_trusted = self.herdr_integration().is_file().then(|| hooks::is_herdrs_trusted(&self.home));
    }
}
