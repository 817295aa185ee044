//! What herdr says of its panes.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

use super::{PaneQuirks, ParsedTitle, TerminalKey};
use crate::model::{Availability, ConversationKey, Location, Problem, TerminalId, Time};

/// News of one herdr session.
#[derive(Clone, Debug)]
pub enum SessionReport {
    /// A watcher has started on this socket.
    Found(PathBuf),
    /// The session's panes before their processes are known. They serve only to start reading the transcripts early.
    PartialRead(Vec<AgentPane>),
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
    pub terminals: BTreeSet<TerminalId>,
    pub panes: Vec<AgentPane>,
}

/// A pane with an agent, as herdr reports it.
#[derive(Clone, Debug, Default)]
pub struct AgentPane {
    pub location: Location,
    pub provider: String,
    /// Whether we can read this agent's files. The observer sets it.
    pub has_reader: bool,
    pub reported: Option<ReportedSession>,
    /// The status exactly as herdr gave it.
    pub status: String,
    /// herdr has only a session on record here, restored or reported, and has not observed an agent.
    pub unobserved: bool,
    /// The status comes from the agent's hook, not from its screen.
    pub hook_reported: bool,
    pub title: Option<String>,
    /// The observer fills this in, if it can parse the title.
    pub parsed_title: Option<ParsedTitle>,
    /// The id that the command line resumes, which the observer fills in. There may be no such conversation.
    pub resumed_id: Option<String>,
    /// The observer fills these in too.
    pub quirks: PaneQuirks,
    pub cwd: Option<String>,
    /// The foreground pids; `None` if herdr could not say.
    pub foreground: Option<Vec<u32>>,
    /// The command line of each foreground process for which herdr gave one, by pid.
    pub argv: BTreeMap<u32, Vec<String>>,
    pub shell_pid: Option<u32>,
}

impl AgentPane {
    pub fn terminal_key(&self) -> TerminalKey {
        (self.location.herdr_session.clone(), self.location.terminal_id.clone())
    }

    /// The agent's foreground processes. The shell is left out, because it is there before and after the agent.
    pub fn agent_pids(&self) -> Vec<u32> {
        self.foreground.iter().flatten().copied().filter(|pid| Some(*pid) != self.shell_pid).collect()
    }

    pub fn resumed_key(&self) -> Option<ConversationKey> {
        Some(ConversationKey::new(&self.provider, self.resumed_id.as_deref()?))
    }

    /// The conversation that herdr names, unless that belongs to an earlier agent of this pane.
    pub fn reported_key(&self) -> Option<ConversationKey> {
        let reported = self.reported.as_ref().filter(|reported| reported.agent == self.provider)?;
        Some(ConversationKey::new(&self.provider, &reported.value))
    }
}

/// The session that herdr has on record for a pane. It may be late, stale, or another agent's.
#[derive(Clone, Debug, PartialEq)]
pub struct ReportedSession {
    pub agent: String,
    pub value: String,
    /// The transcript's path, if the agent reported a path. `value` then becomes the id in the file's name.
    pub path: Option<String>,
}
