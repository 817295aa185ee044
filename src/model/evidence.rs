//! What the watchers tell the index. None of this crosses a channel.

use std::collections::{BTreeMap, BTreeSet};

use super::{Availability, Listing, Location, Problem, Reason, Status, Time, WaitingFor, text::one_line};

/// A conversation's identity within one environment.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    pub provider: String,
    pub native_id: String,
}

impl Key {
    pub fn new(provider: &str, native_id: &str) -> Self {
        Self { provider: provider.to_owned(), native_id: native_id.to_owned() }
    }
}

/// The outcome of one attempt to read a herdr session.
#[derive(Clone, Debug)]
pub enum SessionReport {
    Read(SessionRead),
    Failed(Availability, Problem),
    /// The session no longer exists and no open row needs it.
    Forgotten,
}

#[derive(Clone, Debug, Default)]
pub struct SessionRead {
    /// When the read began: what it says is at least this fresh.
    pub at: Time,
    pub version: Option<String>,
    /// The event stream broke since the last read, so this may be another server.
    pub reconnected: bool,
    /// Every terminal, with or without an agent. All are new after a restart.
    pub terminals: BTreeSet<String>,
    pub sightings: Vec<Sighting>,
}

/// A pane with an agent, as herdr reports it.
#[derive(Clone, Debug, Default)]
pub struct Sighting {
    pub location: Location,
    pub provider: String,
    pub has_reader: bool,
    pub reported: Option<Reported>,
    /// herdr's own word.
    pub status: String,
    /// herdr has only a session on record here, restored or reported, and has not observed an agent.
    pub unobserved: bool,
    /// The status comes from the agent's hook, not from its screen.
    pub hook_reported: bool,
    pub title: Option<String>,
    pub cwd: Option<String>,
    /// The foreground pids; `None` if herdr could not say.
    pub foreground: Option<Vec<u32>>,
    pub shell_pid: Option<u32>,
}

impl Sighting {
    /// The conversation that herdr names, unless that belongs to an earlier agent of this pane.
    pub fn reported_key(&self) -> Option<Key> {
        let reported = self.reported.as_ref().filter(|reported| reported.agent == self.provider)?;
        Some(Key::new(&self.provider, &reported.value))
    }
}

/// The session that herdr has on record for a pane. It may be late, stale, or another agent's.
#[derive(Clone, Debug, PartialEq)]
pub struct Reported {
    pub agent: String,
    pub value: String,
    pub is_path: bool,
}

/// The state of the link to a peer.
#[derive(Clone, Debug)]
pub enum PeerReport {
    /// Its own environment and rows, with their times moved to our clock.
    Seen(Listing),
    Lost(Availability, Problem),
}

/// What the index wants to know from the agents' own files.
#[derive(Clone, Debug, Default)]
pub struct Questions {
    /// Conversations that are, or may be, open.
    pub open: BTreeSet<Key>,
    /// Ended conversations whose files should be looked for again.
    pub recheck: Vec<Key>,
    /// The panes' foreground pids: whatever is held under them is open too.
    pub foreground: Vec<u32>,
    /// The panes' terminal titles.
    pub titles: Vec<String>,
    /// Processes that may have gone.
    pub pids: BTreeSet<u32>,
}

#[derive(Clone, Debug, Default)]
pub struct Evidence {
    pub holders: Vec<Holder>,
    /// Conversations that nothing holds, but that the agent lists as open and a pane's title names.
    pub announced: Vec<Key>,
    pub facts: BTreeMap<Key, Facts>,
    /// For each rechecked conversation, why its transcript cannot be found.
    pub rechecked: BTreeMap<Key, Option<Reason>>,
    /// Which of the pids asked about are running.
    pub alive: BTreeSet<u32>,
}

/// A live process that has a conversation open, according to the agent's own lock or pid file.
#[derive(Clone, Debug, PartialEq)]
pub struct Holder {
    pub key: Key,
    pub pid: u32,
    /// Parent first.
    pub ancestors: Vec<u32>,
}

impl Holder {
    pub fn runs_under(&self, foreground: &[u32]) -> bool {
        foreground.iter().any(|pid| *pid == self.pid || self.ancestors.contains(pid))
    }
}

/// What a conversation's own files say.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Facts {
    /// `None` if the transcript can be read.
    pub no_transcript: Option<Reason>,
    pub revision: Option<String>,
    pub title: Option<String>,
    pub cwd: Option<String>,
    pub git_branch: Option<String>,
    pub model: Option<String>,
    pub last_message: Option<String>,
    /// Means nothing unless a holder is alive: a killed agent's record says `blocked` for ever.
    pub activity: Option<Activity>,
    pub resume_command: Option<String>,
    /// The terminal title while this conversation is displayed.
    pub screen_title: Option<ScreenTitle>,
    /// A process outside the pane writes this agent's files, so the pane's end proves nothing about the owner.
    pub shared_writer: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Activity {
    pub status: Status,
    pub waiting_for: Option<WaitingFor>,
    pub background_work: bool,
}

/// A title of the form `<name> - … - <program>`, or `<program>` alone while there is no name.
#[derive(Clone, Debug, PartialEq)]
pub struct ScreenTitle {
    pub name: Option<String>,
    pub program: &'static str,
}

impl ScreenTitle {
    /// herdr cuts a title at 256 characters, which can take the program's name with it.
    const CUT_TITLE_CHARS: usize = 250;

    /// How much of a terminal title this conversation's name explains; `None` if it is not this one's title.
    pub fn fit(&self, title: &str) -> Option<usize> {
        let Some(name) = &self.name else { return (title.trim() == self.program).then_some(0) };
        let is_cut = title.chars().count() >= Self::CUT_TITLE_CHARS;
        let (name, title) = (one_line(name, 1024), one_line(title, 1024));
        let has_name = title.strip_prefix(&name).is_some_and(|rest| rest.starts_with(" -"));
        match has_name && (is_cut || title.ends_with(self.program)) {
            true => Some(name.len() + 1),
            false => (is_cut && format!("{name} -").starts_with(&title)).then_some(title.len()),
        }
    }
}
