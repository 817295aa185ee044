//! Works out which thread each pane shows, for an agent whose terminals are clients of a daemon.
//!
//! One daemon runs every terminal's threads and reports them all to the pane that started it, so herdr's id says
//! nothing. A terminal also keeps a thread for a minute after it has left it, and can join another terminal's.
//! The title says which name is shown, and the threads' own times decide among equal names.

use std::{collections::BTreeMap, path::PathBuf};

use crate::{
    model::{ConversationKey, Time},
    observation::{AgentPane, PaneBinding, TerminalKey},
};

/// What one of an agent's homes has open.
#[derive(Debug, Default)]
pub struct OpenThreads {
    pub list: Vec<Thread>,
    pub has_daemon: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Thread {
    pub id: String,
    pub name: Option<String>,
    pub terminal: ThreadTerminal,
    /// The thread runs in the daemon, so any terminal can show it.
    pub is_shared: bool,
    /// The socket of the server that runs the thread, if that is known.
    pub server: Option<PathBuf>,
    /// `None` if no writer is known, and the thread was found only by its name.
    pub loaded_at: Option<Time>,
    /// When a terminal last opened the thread, if that was after it had been loaded.
    pub joined_at: Option<Time>,
    /// When its transcript last changed. This is looked up only when needed, and is `None` before the first prompt.
    pub written_at: Option<Time>,
    /// The thread was begun with `/side`. It has the main thread's name until its first prompt.
    pub is_side_chat: bool,
}

/// The terminal that loaded a thread.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum ThreadTerminal {
    Process(u32),
    /// The terminal has exited, or is in no pane.
    Elsewhere,
    #[default]
    Unknown,
}

#[derive(Debug, Default)]
pub struct ThreadBindings {
    pub bindings: BTreeMap<TerminalKey, PaneBinding>,
    /// Each thread that a terminal has, with that terminal's process.
    pub holders: Vec<(ConversationKey, u32)>,
    pub servers: BTreeMap<ConversationKey, Option<PathBuf>>,
}

impl Thread {
    fn opened_at(&self) -> Option<Time> {
        self.loaded_at.max(self.joined_at)
    }

    pub fn was_loaded_by(&self, pane: &AgentPane) -> bool {
        matches!(self.terminal, ThreadTerminal::Process(pid) if pane.agent_pids().contains(&pid))
    }

    /// A pane without a title rules nothing out.
    pub fn matches_title(&self, pane: &AgentPane) -> bool {
        pane.parsed_title.as_ref().is_none_or(|caption| caption.matches_name(self.name.as_deref()))
    }
}

/// `panes` all run `provider`.
pub fn bind(provider: &str, panes: &[&AgentPane], mut threads: OpenThreads) -> ThreadBindings {
    if threads.list.iter().any(|thread| thread.loaded_at.is_some()) {
        threads.list.retain(|thread| thread.loaded_at.is_some());
    }
    let observed = panes.iter().copied().filter(|pane| !pane.unobserved);
    let shown_by_pane: Vec<(&AgentPane, Option<&Thread>)> =
        observed.map(|pane| (pane, shown_thread(pane, &threads.list))).collect();
    let shown_in = |thread: &Thread| {
        let showing = shown_by_pane.iter().filter(|(_, shown)| shown.is_some_and(|shown| shown.id == thread.id));
        showing.map(|(pane, _)| *pane).max_by_key(|pane| thread.was_loaded_by(pane))
    };
    let servers =
        threads.list.iter().map(|thread| (ConversationKey::new(provider, &thread.id), thread.server.clone())).collect();
    let mut bound = ThreadBindings { servers, ..ThreadBindings::default() };
    let mut abandoned = Vec::new();
    for (pane, shown) in &shown_by_pane {
        let mut conversations =
            Vec::from_iter(shown.map(|thread| (ConversationKey::new(provider, &thread.id), Some(true))));
        for thread in threads.list.iter().filter(|thread| thread.was_loaded_by(pane) && shown_in(thread).is_none()) {
            if shown.is_some() && thread.written_at.is_none() {
                abandoned.push(&thread.id);
            } else {
                conversations.push((ConversationKey::new(provider, &thread.id), shown.map(|_| false)));
            }
        }
        let is_herdr_usable = !threads.has_daemon || pane.argv.values().flatten().any(|word| word == "--no-daemon");
        if !conversations.is_empty() || !is_herdr_usable {
            tracing::trace!(pane = %pane.location.pane_id, ?conversations, "bound a pane");
            let title_name = pane.parsed_title.as_ref().and_then(|caption| caption.name.clone());
            bound.bindings.insert(pane.terminal_key(), PaneBinding { conversations, title_name });
        }
    }
    for thread in threads.list.iter().filter(|thread| thread.loaded_at.is_some() && !abandoned.contains(&&thread.id)) {
        let holder = match (shown_in(thread), thread.terminal) {
            (Some(pane), _) if !thread.was_loaded_by(pane) => agent_pid(pane, provider),
            (_, ThreadTerminal::Process(pid)) => Some(pid),
            _ => None,
        };
        bound.holders.extend(holder.map(|pid| (ConversationKey::new(provider, &thread.id), pid)));
    }
    bound
}

/// The agent's own process, which a launcher may have started.
fn agent_pid(pane: &AgentPane, provider: &str) -> Option<u32> {
    let is_agent =
        |pid: &u32| pane.argv.get(pid).and_then(|argv| argv.first()).is_some_and(|name| name.ends_with(provider));
    pane.agent_pids().into_iter().max_by_key(is_agent)
}

/// The thread that the pane shows, or `None` if that is uncertain.
fn shown_thread<'a>(pane: &AgentPane, threads: &'a [Thread]) -> Option<&'a Thread> {
    let own: Vec<&Thread> = threads.iter().filter(|thread| thread.was_loaded_by(pane)).collect();
    let others: Vec<&Thread> =
        threads.iter().filter(|thread| thread.is_shared && !thread.was_loaded_by(pane)).collect();
    let matching =
        |threads: &[&'a Thread]| Vec::from_iter(threads.iter().copied().filter(|thread| thread.matches_title(pane)));
    // The title names a thread from its first prompt on, but the agent saves a name only once the model has chosen one.
    let is_being_named = |thread: &&Thread| thread.name.is_none() && thread.written_at.is_some();
    let possible =
        Vec::from_iter(own.iter().copied().filter(|thread| thread.matches_title(pane) || is_being_named(thread)));
    let found = last_opened(&possible, &matching(&others));
    if found.is_some() || !matching(&own).is_empty() {
        return found;
    }
    let is_named = pane.parsed_title.as_ref().is_some_and(|caption| caption.name.is_some());
    if own.is_empty() || (is_named && !matching(&others).is_empty()) {
        return joined_thread(pane, &matching(&others), is_named);
    }
    // The title is a moment behind a renaming, or the user has set it to something else.
    last_opened(&own, &others)
}

/// The one of a terminal's own threads that it opened last, unless it may have gone on to another since.
fn last_opened<'a>(own: &[&'a Thread], others: &[&Thread]) -> Option<&'a Thread> {
    let latest = *own.iter().max_by_key(|thread| thread.opened_at())?;
    // Switching to or from a side chat leaves no trace.
    if own.len() > 1 && own.iter().any(|thread| thread.is_side_chat) {
        return None;
    }
    // Going back to a thread that is still working leaves no trace either.
    let is_at_work = |thread: &&Thread| thread.written_at > latest.opened_at().max(latest.written_at);
    let may_be_later = |thread: &&Thread| {
        let opened_at = if thread.terminal == ThreadTerminal::Unknown { thread.opened_at() } else { thread.joined_at };
        opened_at > latest.opened_at()
    };
    (!own.iter().any(is_at_work) && !others.iter().any(may_be_later)).then_some(latest)
}

/// The thread that a pane shows without being known to have loaded it.
fn joined_thread<'a>(pane: &AgentPane, matching: &[&'a Thread], is_named: bool) -> Option<&'a Thread> {
    if let Some(resumed) = matching.iter().find(|thread| pane.resumed_id.as_ref() == Some(&thread.id)) {
        return Some(resumed);
    }
    // A title outlives its process, so a name counts only if the thread was joined or its terminal is unknown.
    let mut possible =
        matching.iter().filter(|thread| thread.terminal == ThreadTerminal::Unknown || thread.joined_at.is_some());
    let first = possible.next()?;
    (is_named && possible.next().is_none()).then_some(first)
}
