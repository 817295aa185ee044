//! What each agent's reader does.

use std::{
    io,
    path::{Path, PathBuf},
    time::Instant,
};

use super::{home::Home, threads::OpenThreads};
use crate::{
    model::{ApprovalMode, Integration, Reason, RequestKind, Status, Time, TurnId},
    observation::{Activity, AgentPane, BackgroundJobs, FileFacts, PaneQuirks, ParsedTitle},
    platform::files::{self, FileStamp},
    transcript::{
        digest::Digest,
        history::History,
        turn::{self, OpenCall, TurnState},
    },
};

/// What is known of a running agent besides its files.
#[derive(Default)]
pub struct RunningAgent {
    pub cwd: Option<PathBuf>,
    /// The arguments of its processes, with each `--flag=value` split in two.
    pub arguments: Vec<String>,
    /// We started the agent with `--permissions ask`, and its bridge has had the chance to enforce that.
    pub was_made_to_ask: bool,
    /// The lines of its screen above its input box. There are none while the box is not in sight.
    pub above_input: Vec<String>,
    /// The lines below its input box.
    pub footer: Vec<String>,
}

/// One agent's way of keeping conversations. Every `id` has passed [`is_valid_id`].
pub trait Provider: Send + Sync {
    fn home(&self) -> &Home;

    /// The one variable that moves the agent's home.
    fn home_variable(&self) -> &'static str;

    /// The file that `herdr integration install` writes.
    fn herdr_integration_path(&self) -> PathBuf;

    fn resume_command(&self, id: &str) -> String;

    /// The conversation that these arguments resume. It counts only if a transcript has that id.
    fn resumed_session<'a>(&self, arguments: &[&'a str]) -> Option<&'a str>;

    /// Parses the title that the agent gives its terminal. `None` if the title is not in the agent's form.
    fn parse_title(&self, _title: &str, _cwd: Option<&str>) -> Option<ParsedTitle> {
        None
    }

    /// For an agent that can keep a session anywhere: whether the file says itself that it is the session `id`.
    fn is_session_file(&self, _path: &Path, _id: &str) -> bool {
        false
    }

    /// The file that holds the newest part of a conversation.
    fn locate(&self, id: &str) -> Result<PathBuf, Reason>;

    /// Checks that the conversation exists. Where many share one file, finding the file does not prove that.
    fn check_exists(&self, id: &str) -> Result<(), Reason> {
        self.locate(id).map(drop)
    }

    fn open(&self, id: &str, path: &Path) -> io::Result<Box<dyn History>>;

    /// Like `open`, but fails with `TimedOut` if unpacking a compressed log runs past the deadline.
    fn open_until(&self, id: &str, path: &Path, _deadline: Option<Instant>) -> io::Result<Box<dyn History>> {
        self.open(id, path)
    }

    /// Brings `digest` up to date after the file has changed.
    fn update_digest(&self, id: &str, path: &Path, digest: &mut Digest) -> io::Result<()>;

    /// A value that changes whenever the conversation may have changed.
    fn revision(&self, path: &Path) -> io::Result<String> {
        Ok(format!("{:?}", FileStamp::of(&files::open_regular(path)?)?))
    }

    /// The session id in a transcript's path, which some herdr integrations report instead of the id.
    fn id_in_file_stem<'a>(&self, file_stem: &'a str) -> &'a str {
        file_stem
    }

    /// Each session id that a live process holds, with that pid. `open` are the ids that we expect.
    fn holders(&self, _open: &[&str]) -> Vec<(String, u32)> {
        Vec::new()
    }

    fn pane_quirks(&self) -> PaneQuirks {
        PaneQuirks::default()
    }

    /// What the agent's own daemon runs, outside any pane.
    fn jobs(&self) -> BackgroundJobs {
        BackgroundJobs::default()
    }

    /// Whether the agent's terminals are clients of a daemon.
    fn has_threads(&self) -> bool {
        false
    }

    /// In place of [`Self::holders`], for an agent whose terminals are clients of a daemon. `panes` are this agent's.
    fn threads(&self, _panes: &[&AgentPane]) -> OpenThreads {
        OpenThreads::default()
    }

    /// Adds the checks of its setup that apply only to this agent.
    fn diagnose(&self, _integration: &mut Integration) {}

    /// The ids that the agent lists as open without saying who has them.
    fn listed_open_ids(&self) -> Vec<String> {
        Vec::new()
    }

    /// When the conversation was opened, if it is among [`Self::listed_open_ids`].
    fn listed_as_open_since(&self, _id: &str) -> Option<Time> {
        None
    }

    /// Adds the facts from the small files beside the transcript. `holders` are the conversation's live pids.
    fn add_facts(&self, _id: &str, _holders: &[u32], _digest: &Digest, _facts: &mut FileFacts) {}

    /// The mode that the agent is in now, if it shows or records one. A new conversation has no `transcript`.
    fn approval_mode(&self, _transcript: Option<&Path>, _agent: &RunningAgent) -> io::Result<Option<ApprovalMode>> {
        Ok(None)
    }

    /// The directories with lock or pid files, which are watched in addition to the transcript's own.
    fn watched_dirs(&self, _id: &str) -> Vec<PathBuf> {
        Vec::new()
    }
}

/// Ids come from herdr as any text, and end up in paths and in a command shown to the user.
pub fn is_valid_id(id: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
    id.len() <= 128 && id.starts_with(|c: char| c.is_ascii_alphanumeric()) && id.bytes().all(is_plain)
}

/// What the conversation `id` is doing, given its status and the calls that wait for the person.
pub fn build_activity<'a>(
    id: &str,
    status: Status,
    turn: &TurnState,
    waiting: impl IntoIterator<Item = &'a OpenCall>,
) -> Activity {
    let requests = turn::requests(id, waiting);
    Activity {
        status,
        waiting_for: requests.first().map(turn::waiting_for),
        work_kind: turn.work_kind,
        background_work: false,
        turn: if status == Status::Idle { None } else { turn.id.as_deref().map(TurnId::from) },
        requests,
    }
}

/// Some agents record a call that waits for approval just like one that runs. The oldest of `calls` is then a request
/// only if the screen says that the agent is blocked. A question always waits.
pub fn activity_from_open_calls(id: &str, turn: &TurnState, calls: &[OpenCall]) -> Option<Activity> {
    let question = calls.iter().find(|call| call.details.kind == RequestKind::Question);
    let status = if question.is_some() { Status::Blocked } else { turn.status? };
    Some(build_activity(id, status, turn, question.or(calls.first())))
}
