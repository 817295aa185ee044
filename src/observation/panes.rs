//! What herdr says of its panes.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

use super::{Caption, PaneQuirks, Place};
use crate::model::{Availability, Key, Location, Problem, TerminalId, Time};

/// News of one herdr session.
#[derive(Clone, Debug)]
pub enum SessionReport {
    /// A watcher has started on this socket.
    Found(PathBuf),
    /// Its panes, before their processes have been asked for. Good only for reading their transcripts meanwhile.
    Glimpsed(Vec<Sighting>),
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
    pub sightings: Vec<Sighting>,
}

/// A pane with an agent, as herdr reports it.
#[derive(Clone, Debug, Default)]
pub struct Sighting {
    pub location: Location,
    pub provider: String,
    /// Whether we can read this agent's files. The observer sets it.
    pub has_reader: bool,
    pub reported: Option<Reported>,
    /// herdr's own word.
    pub status: String,
    /// herdr has only a session on record here, restored or reported, and has not observed an agent.
    pub unobserved: bool,
    /// The status comes from the agent's hook, not from its screen.
    pub hook_reported: bool,
    pub title: Option<String>,
    /// The title taken apart, once the observer has seen it.
    pub caption: Option<Caption>,
    /// The id that the command line resumes, likewise. There may be no such conversation.
    pub resumed: Option<String>,
    /// The observer fills these in too.
    pub quirks: PaneQuirks,
    pub cwd: Option<String>,
    /// The foreground pids; `None` if herdr could not say.
    pub foreground: Option<Vec<u32>>,
    /// The command line of each foreground process for which herdr gave one, by pid.
    pub argv: BTreeMap<u32, Vec<String>>,
    pub shell_pid: Option<u32>,
}

impl Sighting {
    pub fn place(&self) -> Place {
        (self.location.herdr_session.clone(), self.location.terminal_id.clone())
    }

    /// The processes that make this one run of the agent. The shell is left out: it is there before and after.
    pub fn run(&self) -> Vec<u32> {
        self.foreground.iter().flatten().copied().filter(|pid| Some(*pid) != self.shell_pid).collect()
    }

    pub fn resumed_key(&self) -> Option<Key> {
        Some(Key::new(&self.provider, self.resumed.as_deref()?))
    }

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
    /// The transcript, where that is what was reported. `value` then becomes the id in its name.
    pub path: Option<String>,
}
