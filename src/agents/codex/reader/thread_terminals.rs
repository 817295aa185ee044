//! Finds which terminal loaded each of the daemon's threads. The daemon logs every call, so its replies are cached.

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
    path::Path,
    sync::mpsc,
    time::{Duration, Instant},
};

use super::{
    daemon::{self, ThreadOrigin},
    writer_locks::ThreadWriter,
};
use crate::{
    platform::{Backoff, process},
    providers::threads::ThreadTerminal,
};

/// A slower query finishes in the background, so that it delays no other agent's status.
const QUERY_TIMEOUT: Duration = Duration::from_millis(200);
/// A thread that is still starting has no terminal to name yet.
const RETRY_BACKOFF: Backoff = Backoff::new(Duration::from_millis(100), Duration::from_secs(600));

struct TrackedThread {
    /// A thread that is loaded again may have another terminal.
    writer: ThreadWriter,
    origin: ThreadOrigin,
    terminal: ThreadTerminal,
    /// The processes among which its port was last looked for.
    searched_pids: BTreeSet<u32>,
    backoff: Backoff,
    next_query_at: Instant,
}

struct PendingQuery {
    threads: Vec<(String, ThreadWriter)>,
    reply: mpsc::Receiver<io::Result<Vec<ThreadOrigin>>>,
}

#[derive(Default)]
pub struct ThreadTerminals {
    entries: BTreeMap<String, TrackedThread>,
    pending: Option<PendingQuery>,
}

impl ThreadTerminals {
    /// Returns `None` for a subagent's thread, which belongs to no terminal.
    pub fn terminal_of(&self, id: &str) -> Option<ThreadTerminal> {
        self.entries.get(id).filter(|entry| !entry.origin.is_subagent).map(|entry| entry.terminal)
    }

    /// `threads` are those of the daemon at `socket`, and `pids` the processes in Codex's panes.
    pub fn refresh(&mut self, socket: &Path, threads: &BTreeMap<&String, ThreadWriter>, pids: &BTreeSet<u32>) {
        self.entries.retain(|id, entry| threads.get(id) == Some(&entry.writer));
        for (id, writer) in threads {
            self.entries.entry((*id).clone()).or_insert_with(|| TrackedThread {
                writer: *writer,
                origin: ThreadOrigin::default(),
                terminal: ThreadTerminal::Unknown,
                searched_pids: BTreeSet::new(),
                backoff: RETRY_BACKOFF,
                next_query_at: Instant::now(),
            });
        }
        self.wait_for_reply(Duration::ZERO);
        if self.pending.is_none() && !pids.is_empty() {
            self.start_query(socket);
            self.wait_for_reply(QUERY_TIMEOUT);
        }
        self.find_listeners(pids);
    }

    fn start_query(&mut self, socket: &Path) {
        let is_due = |entry: &TrackedThread| {
            entry.origin.port.is_none() && !entry.origin.is_subagent && Instant::now() >= entry.next_query_at
        };
        let due = self.entries.iter().filter(|(_, entry)| is_due(entry));
        let threads: Vec<(String, ThreadWriter)> = due.map(|(id, entry)| (id.clone(), entry.writer)).collect();
        if threads.is_empty() {
            return;
        }
        let ids: Vec<String> = threads.iter().map(|(id, _)| id.clone()).collect();
        let socket = socket.to_owned();
        let (sender, answer) = mpsc::channel();
        // If the OS thread cannot start, its sender is dropped, which counts as a failure.
        let _ = std::thread::Builder::new().spawn(move || sender.send(daemon::origins(&socket, &ids)));
        self.pending = Some(PendingQuery { threads, reply: answer });
    }

    fn wait_for_reply(&mut self, timeout: Duration) {
        let Some(query) = self.pending.take() else { return };
        let answer = match query.reply.recv_timeout(timeout) {
            Ok(answer) => answer,
            Err(mpsc::RecvTimeoutError::Disconnected) => Ok(Vec::new()),
            Err(mpsc::RecvTimeoutError::Timeout) => {
                self.pending = Some(query);
                return;
            }
        };
        tracing::debug!(threads = ?query.threads, ?answer, "asked Codex's daemon for its threads' terminals");
        let mut origins = answer.unwrap_or_default().into_iter();
        for (id, writer) in query.threads {
            let origin = origins.next().unwrap_or_default();
            if let Some(entry) = self.entries.get_mut(&id).filter(|entry| entry.writer == writer) {
                entry.origin = origin;
                entry.next_query_at = Instant::now() + entry.backoff.next_delay();
            }
        }
    }

    /// A terminal listens before it loads a thread, so each process is searched once for each thread.
    fn find_listeners(&mut self, pids: &BTreeSet<u32>) {
        let mut ports: BTreeMap<u32, Vec<u16>> = BTreeMap::new();
        for entry in self.entries.values_mut() {
            let Some(port) = entry.origin.port else { continue };
            if matches!(entry.terminal, ThreadTerminal::Process(pid) if process::find(pid).is_some()) {
                continue;
            }
            let mut listens =
                |pid: u32| ports.entry(pid).or_insert_with(|| process::listening_ports(pid)).contains(&port);
            let listener = pids.difference(&entry.searched_pids).copied().find(|pid| listens(*pid));
            entry.terminal = listener.map_or(ThreadTerminal::Elsewhere, ThreadTerminal::Process);
            entry.searched_pids.clone_from(pids);
        }
    }
}
