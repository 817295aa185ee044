//! Lists the threads that Codex has open, with the facts that decide which terminal shows which.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    rc::Rc,
};

use super::{
    daemon,
    header::RolloutHeader,
    thread_joins::ThreadJoins,
    thread_names::ThreadNames,
    thread_terminals::ThreadTerminals,
    writer_locks::{ThreadWriter, WriterLocks},
};
use crate::{
    model::Time,
    observation::AgentPane,
    platform::process,
    providers::{
        home::{Home, modified_at},
        provider::is_valid_id,
        threads::{OpenThreads, Thread, ThreadTerminal},
    },
    transcript::{
        log::{Lines, Unpacker},
        record::JsonRecord,
    },
};

#[derive(Default)]
pub struct LoadedThreads {
    pub writers: WriterLocks,
    terminals: ThreadTerminals,
    joins: ThreadJoins,
    /// Each loaded thread's rollout, once it was needed and found, with its header.
    rollouts: BTreeMap<String, (PathBuf, RolloutHeader)>,
}

/// The parts of the reader from which a thread's details are looked up.
pub struct ThreadSources<'a> {
    pub home: &'a Home,
    pub names: &'a ThreadNames,
    pub unpacker: &'a Unpacker,
    pub locate: &'a dyn Fn(&str) -> Option<PathBuf>,
}

pub fn daemon_pid(home: &Home) -> Option<u32> {
    let text = home.read_small(&home.join("app-server-daemon/daemon.pid"))?;
    let pid = u32::try_from(JsonRecord::parse(&text)?.number("pid")?).ok()?;
    process::find(pid).map(|_| pid)
}

/// The writer's socket, if it is a server that runs in a pane, as a managed Codex's server does.
fn own_server_socket(writer: ThreadWriter, panes: &[&AgentPane]) -> Option<PathBuf> {
    let argv = panes.iter().find_map(|pane| pane.argv.get(&writer.pid))?;
    let address = argv.iter().skip_while(|word| *word != "--listen").nth(1)?;
    let link = PathBuf::from(address.strip_prefix("unix://")?);
    Some(std::fs::canonicalize(&link).unwrap_or(link))
}

impl ThreadSources<'_> {
    pub fn open_threads(&self, loaded: &mut LoadedThreads, panes: &[&AgentPane]) -> OpenThreads {
        let LoadedThreads { writers, terminals, joins: openings, rollouts } = loaded;
        let daemon = daemon_pid(self.home);
        let pids: BTreeSet<u32> = panes.iter().flat_map(|pane| pane.agent_pids()).collect();
        writers.refresh(self.home, &Vec::from_iter(daemon.iter().chain(&pids).copied()));
        openings.retain_loaded(writers);
        rollouts.retain(|id, _| writers.writer_of(id).is_some());
        let is_shared = |writer: ThreadWriter| Some(writer.pid) == daemon;
        let shared = writers.all().filter(|(_, writer)| is_shared(*writer)).collect();
        // The symlink is resolved because its own path can be too long for a socket address, while its target is not.
        let link = self.home.join(daemon::SOCKET_PATH);
        let socket =
            std::fs::read_link(&link).map_or_else(|_| link.clone(), |target| link.with_file_name("").join(target));
        terminals.refresh(&socket, &shared, &pids);

        let mut list = Vec::new();
        for (id, writer) in writers.all() {
            let terminal =
                if is_shared(writer) { terminals.terminal_of(id) } else { Some(ThreadTerminal::Process(writer.pid)) };
            list.extend(terminal.map(|terminal| Thread {
                id: id.clone(),
                name: self.names.name_of(self.home, id),
                terminal,
                is_shared: is_shared(writer),
                server: if is_shared(writer) { Some(socket.clone()) } else { own_server_socket(writer, panes) },
                loaded_at: Some(writer.since),
                joined_at: openings.joined_at(self.home, id, writer),
                ..Thread::default()
            }));
        }
        self.add_rollouts(&mut list, panes, rollouts);
        if list.is_empty() {
            let server = (cfg!(unix) && daemon.is_some()).then_some(socket);
            list = self.threads_named_in_titles(panes, writers, server);
        }
        OpenThreads { list, has_daemon: daemon.is_some() }
    }

    /// A rollout tells whether a thread is a subagent's, and whether it has had a prompt. Looking for one that is not
    /// there is slow, so it is done only if the terminal has other threads, or a name in its title that this one lacks.
    fn add_rollouts(
        &self,
        list: &mut Vec<Thread>,
        panes: &[&AgentPane],
        rollouts: &mut BTreeMap<String, (PathBuf, RolloutHeader)>,
    ) {
        let terminals: Vec<ThreadTerminal> = list.iter().map(|thread| thread.terminal).collect();
        list.retain_mut(|thread| {
            let is_alone = terminals.iter().filter(|terminal| **terminal == thread.terminal).count() == 1;
            if is_alone && panes.iter().all(|pane| !thread.was_loaded_by(pane) || thread.matches_title(pane)) {
                return true;
            }
            if !rollouts.contains_key(&thread.id) {
                rollouts.extend(self.rollout(&thread.id).map(|rollout| (thread.id.clone(), rollout)));
            }
            let Some((path, header)) = rollouts.get(&thread.id) else { return true };
            thread.written_at = modified_at(path).map(Time::from);
            thread.is_side_chat = header.is_side_chat;
            !header.is_subagent
        });
    }

    fn rollout(&self, id: &str) -> Option<(PathBuf, RolloutHeader)> {
        let path = (self.locate)(id)?;
        let mut lines = Lines::new(Rc::new(self.unpacker.open(&path).ok()?));
        if lines.len() == 0 {
            return None;
        }
        Some((path, RolloutHeader::read(&mut lines).ok()?))
    }

    /// This is the fallback for when no lock's holder can be seen, as on Windows.
    fn threads_named_in_titles(
        &self,
        panes: &[&AgentPane],
        writers: &WriterLocks,
        server: Option<PathBuf>,
    ) -> Vec<Thread> {
        let titles = || panes.iter().filter_map(|pane| pane.parsed_title.as_ref());
        if titles().all(|title| title.name.is_none()) {
            return Vec::new();
        }
        let mut named = self.names.matching(self.home, |name| titles().any(|title| title.matches_name(Some(name))));
        named.retain(|(id, _)| is_valid_id(id));
        if named.iter().any(|(id, _)| writers.has_file(id)) {
            named.retain(|(id, _)| writers.has_file(id));
        }
        let template = Thread { is_shared: true, server, ..Thread::default() };
        named.into_iter().map(|(id, name)| Thread { id, name: Some(name), ..template.clone() }).collect()
    }
}
