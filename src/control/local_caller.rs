//! Finding out whether the process at the other end of the control socket is a person's or an agent's.

use std::sync::Arc;

use super::agent_process;
use crate::{index::IndexView, model::Conversation, platform::process, store::IdentifiedBy};

#[derive(Clone, Debug, Default)]
pub struct LocalCaller {
    pub pid: Option<u32>,
    /// The caller's process, and then its ancestors. The list is empty if the process cannot be identified.
    process_chain: Vec<ChainProcess>,
}

#[derive(Clone, Debug)]
struct ChainProcess {
    pid: u32,
    command_line: Vec<String>,
}

/// The agent that has started a caller.
#[derive(Default)]
pub struct ParentAgent {
    /// The process that runs the agent's commands.
    pub pid: Option<u32>,
    pub conversation: Option<Arc<Conversation>>,
    pub known_by: IdentifiedBy,
    /// The agent whose shared daemon runs the caller, if one does.
    daemon_of: Option<&'static str>,
}

impl LocalCaller {
    /// Blocks.
    pub fn inspect(pid: Option<u32>) -> Self {
        let Some(pid) = pid else { return Self::default() };
        let mut pids = vec![pid];
        pids.extend(process::ancestors(pid));
        // An agent's command may have started the sidecar, which does not make the sidecar's children that agent's.
        // The caller itself always stays, since the demo calls a sidecar that is in its own process.
        if let Some(sidecar) = pids.iter().position(|pid| *pid == std::process::id()) {
            pids.truncate(sidecar.max(1));
        }
        let describe = |pid| ChainProcess { pid, command_line: process::command_line(pid) };
        let mut process_chain: Vec<_> = pids.into_iter().map(describe).collect();
        // If the process has exited meanwhile, its ancestors cannot be trusted to identify it.
        if process::find(pid).is_none() {
            process_chain.clear();
        }
        Self { pid: Some(pid), process_chain }
    }

    /// Blocks. Finds an agent among this process's ancestors, for use when there is no sidecar to ask.
    /// The sidecar knows only the agents in herdr's panes, so a program's name counts only in one of those.
    pub fn find_ancestor_agent(is_in_pane: bool) -> Option<u32> {
        process::ancestors(std::process::id()).into_iter().find(|pid| {
            let command_line = process::command_line(*pid);
            agent_process::daemon_of(&command_line).is_some()
                || agent_process::launched_agent(&command_line).is_some()
                || (is_in_pane && agent_process::is_agent_program(&command_line))
        })
    }

    /// `None` for a person.
    pub fn parent_agent(&self, view: &IndexView, started_by: &[String]) -> Option<ParentAgent> {
        let by_process = self.parent_by_process(view);
        if by_process.as_ref().is_some_and(|parent| parent.known_by == IdentifiedBy::Ancestor) {
            return by_process;
        }
        // A command that was left in the background has lost its ancestors, but still has its agent's variables.
        let daemon_of = by_process.as_ref().and_then(|parent| parent.daemon_of);
        match declared_conversation(view, started_by, daemon_of) {
            Some(row) => {
                let pid = by_process.and_then(|parent| parent.pid).or(row.owner.pid);
                let known_by = if daemon_of.is_some() { IdentifiedBy::Daemon } else { IdentifiedBy::Variable };
                Some(ParentAgent { pid, conversation: Some(row), known_by, daemon_of })
            }
            None => by_process,
        }
    }

    fn parent_by_process(&self, view: &IndexView) -> Option<ParentAgent> {
        if self.process_chain.is_empty() || !view.is_loaded {
            return Some(ParentAgent::default());
        }
        let row = |id| view.listing.get(id).cloned();
        let mut daemon: Option<ParentAgent> = None;
        for (index, process) in self.process_chain.iter().enumerate() {
            if let daemon_of @ Some(_) = agent_process::daemon_of(&process.command_line) {
                daemon.get_or_insert(ParentAgent { pid: Some(process.pid), daemon_of, ..ParentAgent::default() });
            } else if index > 0
                && let Some(id) = agent_process::launched_agent(&process.command_line)
            {
                // The launcher has only herdr's environment, so the agent is the process below it.
                let pid = daemon.and_then(|daemon| daemon.pid).or(Some(self.process_chain[index - 1].pid));
                return Some(ParentAgent {
                    pid,
                    conversation: row(id),
                    known_by: IdentifiedBy::Ancestor,
                    daemon_of: None,
                });
            } else if let Some(id) = view.rows_by_pid.get(&process.pid) {
                // A shared daemon serves every terminal, and not only the one that happened to start it.
                let parent = ParentAgent {
                    pid: Some(process.pid),
                    conversation: row(*id),
                    known_by: IdentifiedBy::Ancestor,
                    daemon_of: None,
                };
                return daemon.or(Some(parent));
            }
        }
        daemon
    }
}

/// Finds the conversation that a caller has declared. A caller under a daemon can name only that agent's conversations.
fn declared_conversation(
    view: &IndexView,
    started_by: &[String],
    daemon_of: Option<&str>,
) -> Option<Arc<Conversation>> {
    let find_row = |id: &String| {
        let has_id = |row: &Conversation| {
            row.native_session_id.as_deref() == Some(id) || id.parse().is_ok_and(|id| row.has_id(id))
        };
        let is_eligible = |row: &Conversation| !row.is_ended() && daemon_of.is_none_or(|agent| row.provider == agent);
        view.listing.conversations.iter().find(|row| is_eligible(row) && has_id(row)).cloned()
    };
    started_by.iter().find_map(find_row)
}
