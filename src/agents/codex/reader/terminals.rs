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
    writers::Writer,
};
use crate::{
    platform::{Backoff, process},
    providers::threads::Terminal,
};

/// A slower query finishes in the background, so that it delays no other agent's status.
const PATIENCE: Duration = Duration::from_millis(200);
/// A thread that is still starting has no terminal to name yet.
const RETRY: Backoff = Backoff::new(Duration::from_millis(100), Duration::from_secs(600));

struct Entry {
    /// A thread that is loaded again may have another terminal.
    writer: Writer,
    origin: ThreadOrigin,
    terminal: Terminal,
    /// The processes among which its port was last looked for.
    searched: BTreeSet<u32>,
    backoff: Backoff,
    ask_at: Instant,
}

struct Question {
    threads: Vec<(String, Writer)>,
    answer: mpsc::Receiver<io::Result<Vec<ThreadOrigin>>>,
}

#[derive(Default)]
pub struct Terminals {
    entries: BTreeMap<String, Entry>,
    open: Option<Question>,
}

impl Terminals {
    /// Returns `None` for a subagent's thread, which belongs to no terminal.
    pub fn of(&self, id: &str) -> Option<Terminal> {
        self.entries.get(id).filter(|entry| !entry.origin.is_subagent).map(|entry| entry.terminal)
    }

    /// `threads` are those of the daemon at `socket`, and `pids` the processes in Codex's panes.
    pub fn refresh(&mut self, socket: &Path, threads: &BTreeMap<&String, Writer>, pids: &BTreeSet<u32>) {
        self.entries.retain(|id, entry| threads.get(id) == Some(&entry.writer));
        for (id, writer) in threads {
            self.entries.entry((*id).clone()).or_insert_with(|| Entry {
                writer: *writer,
                origin: ThreadOrigin::default(),
                terminal: Terminal::Unknown,
                searched: BTreeSet::new(),
                backoff: RETRY,
                ask_at: Instant::now(),
            });
        }
        self.collect(Duration::ZERO);
        if self.open.is_none() && !pids.is_empty() {
            self.ask(socket);
            self.collect(PATIENCE);
        }
        self.find_listeners(pids);
    }

    fn ask(&mut self, socket: &Path) {
        let is_due =
            |entry: &Entry| entry.origin.port.is_none() && !entry.origin.is_subagent && Instant::now() >= entry.ask_at;
        let due = self.entries.iter().filter(|(_, entry)| is_due(entry));
        let threads: Vec<(String, Writer)> = due.map(|(id, entry)| (id.clone(), entry.writer)).collect();
        if threads.is_empty() {
            return;
        }
        let ids: Vec<String> = threads.iter().map(|(id, _)| id.clone()).collect();
        let socket = socket.to_owned();
        let (sender, answer) = mpsc::channel();
        // If the OS thread cannot start, its sender is dropped, which counts as a failure.
        let _ = std::thread::Builder::new().spawn(move || sender.send(daemon::origins(&socket, &ids)));
        self.open = Some(Question { threads, answer });
    }

    fn collect(&mut self, timeout: Duration) {
        let Some(query) = self.open.take() else { return };
        let answer = match query.answer.recv_timeout(timeout) {
            Ok(answer) => answer,
            Err(mpsc::RecvTimeoutError::Disconnected) => Ok(Vec::new()),
            Err(mpsc::RecvTimeoutError::Timeout) => {
                self.open = Some(query);
                return;
            }
        };
        tracing::debug!(threads = ?query.threads, ?answer, "asked Codex's daemon for its threads' terminals");
        let mut origins = answer.unwrap_or_default().into_iter();
        for (id, writer) in query.threads {
            let origin = origins.next().unwrap_or_default();
            if let Some(entry) = self.entries.get_mut(&id).filter(|entry| entry.writer == writer) {
                entry.origin = origin;
                entry.ask_at = Instant::now() + entry.backoff.delay();
            }
        }
    }

    /// A terminal listens before it loads a thread, so each process is searched once for each thread.
    fn find_listeners(&mut self, pids: &BTreeSet<u32>) {
        let mut ports: BTreeMap<u32, Vec<u16>> = BTreeMap::new();
        for entry in self.entries.values_mut() {
            let Some(port) = entry.origin.port else { continue };
            if matches!(entry.terminal, Terminal::Process(pid) if process::find(pid).is_some()) {
                continue;
            }
            let mut listens =
                |pid: u32| ports.entry(pid).or_insert_with(|| process::listening_ports(pid)).contains(&port);
            let listener = pids.difference(&entry.searched).copied().find(|pid| listens(*pid));
            entry.terminal = listener.map_or(Terminal::Elsewhere, Terminal::Process);
            entry.searched.clone_from(pids);
        }
    }
}
