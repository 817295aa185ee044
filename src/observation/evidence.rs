//! What the index asks of the agents' own files, and what they say.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

use super::{AgentPane, BackgroundJobs, PaneBinding, RunningWork, TerminalKey};
use crate::{
    model::{
        ConversationKey, LastTurn, Note, Reason, Request, Status, Time, TurnId, Usage, WaitingFor, WorkKind,
        text::one_line,
    },
    platform::process::Process,
};

/// What the index wants its sources to watch.
#[derive(Clone, Debug, Default)]
pub struct WatchList {
    /// The herdr sessions in which a conversation may still be open.
    pub sessions: BTreeSet<String>,
    /// Conversations that are, or may be, open.
    pub open: BTreeSet<ConversationKey>,
    /// Ended conversations whose files should be looked for again.
    pub recheck: Vec<ConversationKey>,
    /// The panes' foreground pids. A conversation that one of them or a descendant holds is open too.
    pub foreground: Vec<u32>,
    /// The panes that have an agent.
    pub panes: Vec<AgentPane>,
    /// The agents in panes, each of which may keep its files in a home directory of its own.
    pub agents: Vec<PaneHomeHint>,
    /// Processes that may have gone.
    pub pids: BTreeSet<u32>,
}

#[derive(Clone, Debug, Default)]
pub struct PaneHomeHint {
    pub provider: String,
    pub shell_pid: Option<u32>,
    pub foreground: Vec<u32>,
    /// The path of the agent's transcript, if the agent reported that in place of an id.
    pub reported_path: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub struct FileEvidence {
    pub holders: Vec<Holder>,
    pub jobs: BackgroundJobs,
    pub bindings: BTreeMap<TerminalKey, PaneBinding>,
    /// For each thread that is open, the socket of the server that runs it, unless its terminal does.
    pub servers: BTreeMap<ConversationKey, Option<PathBuf>>,
    /// Conversations that nothing holds, but that the agent lists as open and a pane's title names.
    pub named_by_title: Vec<ConversationKey>,
    pub facts: BTreeMap<ConversationKey, FileFacts>,
    /// For each rechecked conversation, why its transcript cannot be found.
    pub rechecked: BTreeMap<ConversationKey, Option<Reason>>,
    /// Which of the pids asked about are running.
    pub alive: BTreeMap<u32, Process>,
    /// Since when the files have not answered at all. The other fields are then older, and cannot prove an absence.
    pub overdue_since: Option<Time>,
}

/// A live process that has a conversation open, according to the agent's own lock or pid file.
#[derive(Clone, Debug, PartialEq)]
pub struct Holder {
    pub key: ConversationKey,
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
pub struct FileFacts {
    /// `None` if the transcript can be read.
    pub no_transcript: Option<Reason>,
    pub revision: Option<String>,
    pub title: Option<String>,
    /// The conversation was given its title; the title is not just its first prompt.
    pub is_named: bool,
    pub cwd: Option<String>,
    pub git_branch: Option<String>,
    pub model: Option<String>,
    pub last_message: Option<String>,
    /// Since when the transcript has had a change that is not read yet. The other facts are from before it.
    pub unread_since: Option<Time>,
    /// This counts only while the agent's process is alive: a killed agent's record says `blocked` forever.
    pub activity: Option<Activity>,
    pub work: RunningWork,
    pub usage: Usage,
    /// When its newest prompt or step was recorded, for an agent that may have no holder.
    pub last_activity_at: Option<Time>,
    /// This is set only once the turn's answer can be read from the transcript.
    pub last_turn: Option<LastTurn>,
    pub resume_command: Option<String>,
    /// The terminal title while this conversation is displayed.
    pub expected_title: Option<ExpectedTitle>,
    /// A process outside the pane writes this agent's files, so the pane's end proves nothing about the owner.
    pub has_shared_writer: bool,
    /// Notes that the row shows while a pane has the conversation.
    pub notes: Vec<Note>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Activity {
    pub status: Status,
    pub waiting_for: Option<WaitingFor>,
    /// This counts only while the status is `Working`.
    pub work_kind: Option<WorkKind>,
    pub background_work: bool,
    pub turn: Option<TurnId>,
    /// Oldest first.
    pub requests: Vec<Request>,
}

/// A title of the form `<name> - … - <program>`, or `<program>` alone while there is no name.
#[derive(Clone, Debug, PartialEq)]
pub struct ExpectedTitle {
    pub name: Option<String>,
    pub program: &'static str,
}

impl ExpectedTitle {
    /// herdr cuts a title at 256 characters, which can take the program's name with it.
    const CUT_TITLE_CHARS: usize = 250;

    /// How much of a terminal title this conversation's name explains; `None` if it is not this one's title.
    pub fn match_length(&self, title: &str) -> Option<usize> {
        let Some(name) = &self.name else { return (title.trim() == self.program).then_some(0) };
        let is_cut = title.chars().count() >= Self::CUT_TITLE_CHARS;
        let name = one_line(name, 1024);
        let title = one_line(title, 1024);
        let has_name = title.strip_prefix(&name).is_some_and(|rest| rest.starts_with(" -"));
        if has_name && (is_cut || title.ends_with(self.program)) {
            Some(name.len() + 1)
        } else {
            (is_cut && format!("{name} -").starts_with(&title)).then_some(title.len())
        }
    }
}
