//! Claude Code: `projects/*/<id>.jsonl`, with a `sessions/<pid>.json` for each running process.

mod approvals;
mod content;
mod pid_files;
mod recorded_change;
mod records;
mod state;

use std::{
    io,
    path::{Path, PathBuf},
    rc::Rc,
};

use memchr::memmem::Finder;

use self::records::ClaudeFormat;
use crate::{
    model::{ApprovalMode, Reason, Status, Time},
    observation::{Activity, BackgroundJobs, FileFacts, JobViewer, PaneQuirks},
    providers::{
        home::{Home, modified_at},
        provider::{Provider, RunningAgent},
        resume_flags::flag_value,
        setup::ReaderSetup,
    },
    transcript::{
        digest::{Digest, set_if_some},
        history::History,
        log::{self, Lines, Unpacker},
        record::JsonRecord,
        turn::OpenCall,
    },
};

/// Only this many of the most recently active subagents are checked for a pending approval.
const MAX_SUBAGENTS: usize = 16;

pub fn reader(setup: &ReaderSetup) -> Box<dyn Provider> {
    Box::new(ClaudeReader {
        home: setup.home(setup.vars.path("CLAUDE_CONFIG_DIR"), ".claude"),
        unpacker: setup.unpacker.clone(),
    })
}

struct ClaudeReader {
    home: Home,
    unpacker: Unpacker,
}

impl ClaudeReader {
    /// Whether the file holds only bookkeeping, like the one that Claude Code creates in a worktree's folder.
    fn is_stub(&self, path: &Path) -> bool {
        let has_message = || {
            let mut lines = Lines::new(Rc::new(self.unpacker.open(path)?));
            let message = lines.last_containing(&Finder::new(r#""role""#), 0..lines.len())?;
            io::Result::Ok(message.is_some())
        };
        !has_message().unwrap_or(false)
    }

    /// The next open call of each subagent that has written since `started`.
    fn subagent_calls(&self, id: &str, started: Option<Time>) -> Vec<OpenCall> {
        let Ok(transcript) = self.locate(id) else { return Vec::new() };
        let files = self.home.paths_in(transcript.with_extension("").join("subagents"));
        let mut logs: Vec<(Time, PathBuf)> = files
            .filter(|path| path.extension().is_some_and(|extension| extension == "jsonl"))
            .filter_map(|path| Some((modified_at(&path)?.into(), self.home.resolve_file(&path).ok()?)))
            .filter(|(written, _)| Some(*written) >= started)
            .collect();
        logs.sort();
        let next_call = |(_, path): &(Time, PathBuf)| {
            let mut digest = Digest::default();
            log::catch_up(&mut digest, self.unpacker.open(path).ok()?, &ClaudeFormat { is_subagent: true }).ok()?;
            Some(OpenCall { subagent: true, ..state::next_call(&digest.turn)?.clone() })
        };
        logs.iter().rev().take(MAX_SUBAGENTS).filter_map(next_call).collect()
    }
}

impl Provider for ClaudeReader {
    fn home(&self) -> &Home {
        &self.home
    }

    fn home_variable(&self) -> &'static str {
        "CLAUDE_CONFIG_DIR"
    }

    fn herdr_integration_path(&self) -> PathBuf {
        self.home.join("hooks").join(crate::platform::HERDR_HOOK_SCRIPT)
    }

    fn resume_command(&self, id: &str) -> String {
        format!("claude --resume {id}")
    }

    fn resumed_session<'a>(&self, arguments: &[&'a str]) -> Option<&'a str> {
        flag_value(arguments, &["--resume", "-r", "--session-id"])
    }

    /// Searches every project, because the rule that names a project's folder has changed between versions.
    fn locate(&self, id: &str) -> Result<PathBuf, Reason> {
        let name = format!("{id}.jsonl");
        let candidates = self.home.paths_in(self.home.join("projects")).map(|project| project.join(&name));
        let found: Vec<PathBuf> =
            candidates.filter(|path| self.home.resolve_file(path) != Err(Reason::NotFound)).collect();
        let is_real =
            |path: &&PathBuf| found.len() == 1 || self.home.resolve_file(path).is_ok_and(|real| !self.is_stub(&real));
        self.home.newest_file(found.iter().filter(is_real).cloned()).or_else(|_| self.home.newest_file(found.clone()))
    }

    fn open(&self, _id: &str, path: &Path) -> io::Result<Box<dyn History>> {
        Ok(log::history(self.unpacker.open(path)?, ClaudeFormat { is_subagent: false }))
    }

    fn update_digest(&self, _id: &str, path: &Path, digest: &mut Digest) -> io::Result<()> {
        log::catch_up(digest, self.unpacker.open(path)?, &ClaudeFormat { is_subagent: false })
    }

    fn approval_mode(&self, transcript: Option<&Path>, agent: &RunningAgent) -> io::Result<Option<ApprovalMode>> {
        match (approvals::shown_mode(&agent.footer), transcript) {
            (None, Some(path)) => approvals::recorded_mode(self.unpacker.open(path)?),
            (shown, _) => Ok(shown),
        }
    }

    fn holders(&self, _open: &[&str]) -> Vec<(String, u32)> {
        pid_files::holders(&self.home)
    }

    fn pane_quirks(&self) -> PaneQuirks {
        let viewer = &JobViewer {
            attach_subcommand: "attach",
            list_subcommand: "agents",
            list_title: "claude agents",
            unnamed_job_titles: &["Claude Code", "claude"],
        };
        PaneQuirks { job_viewer: Some(viewer), ..PaneQuirks::default() }
    }

    fn jobs(&self) -> BackgroundJobs {
        pid_files::jobs(&self.home)
    }

    fn add_facts(&self, id: &str, holders: &[u32], digest: &Digest, facts: &mut FileFacts) {
        let texts: Vec<String> = holders
            .iter()
            .filter_map(|pid| self.home.read_small(&pid_files::pid_file_path(&self.home, *pid)))
            .collect();
        let pid_files: Vec<JsonRecord> = texts.iter().filter_map(|text| JsonRecord::parse(text)).collect();
        set_if_some(&mut facts.cwd, pid_files.first().and_then(|pid_file| pid_file.first_text(&["cwd"])));
        let urgency = |activity: &Activity| (activity.status == Status::Blocked, activity.status == Status::Working);
        let of_process = |pid_file: &JsonRecord| {
            state::process_activity(id, pid_file, digest, || self.subagent_calls(id, pid_file.time("startedAt")))
        };
        facts.activity = pid_files.iter().filter_map(of_process).max_by_key(urgency);
        // The transcript does not say which of several processes runs a call.
        if let [pid_file] = &pid_files[..] {
            facts.work = state::process_work(pid_file, digest);
        }
    }

    fn watched_dirs(&self, _id: &str) -> Vec<PathBuf> {
        vec![self.home.join("sessions")]
    }
}
