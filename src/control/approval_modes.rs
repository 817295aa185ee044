//! Reading the approval modes of an agent and of the agent that it wants to prompt.

use std::{io, path::PathBuf, sync::Arc};

use super::input_box;
use crate::{
    agents::{self, initial_approval_mode},
    herdr::WatcherSet,
    index::IndexReader,
    model::{Action, ApprovalMode, Conversation, Permissions, ScreenFormat},
    platform::{blocking, process},
    providers::{Providers, RunningAgent},
    store::{AgentCaller, IdentifiedBy, Store},
};

pub struct ApprovalModes {
    pub index: IndexReader,
    pub store: Store,
    pub sessions: WatcherSet,
    pub providers: Arc<Providers>,
}

/// What could be found out about one agent's mode.
struct Modes {
    /// From its command line or its variables, or from how we ran it.
    at_start: Option<ApprovalMode>,
    /// From its screen, its transcript or its settings.
    now: Option<ApprovalMode>,
}

impl ApprovalModes {
    pub fn was_run_with_bypass(&self, row: &Conversation) -> bool {
        self.was_run_with(row, Permissions::Bypass)
    }

    fn was_run_with(&self, row: &Conversation, permissions: Permissions) -> bool {
        row.managed && self.store.cache().agent_permissions.get(&row.path) == Some(&permissions)
    }

    /// The less strict of the mode that the target is in now and the one that it was started in.
    pub async fn of_target(&self, target: &Conversation, caller: &AgentCaller) -> ApprovalMode {
        let is_own = caller.conversation.is_some_and(|id| target.has_id(id));
        // An agent gains nothing by prompting itself.
        if is_own && caller.known_by == IdentifiedBy::Ancestor {
            return ApprovalMode::Asks;
        }
        let default = if is_own { ApprovalMode::Asks } else { agents::find(&target.provider).approvals.default_mode };
        match self.read(target).await {
            Ok(modes) => modes.now.max(modes.at_start).unwrap_or(default),
            Err(_) => ApprovalMode::SkipsApprovals,
        }
    }

    /// The mode that the caller is in now. It is `Asks` where that cannot be told, so that doubt gives no rights.
    pub async fn of_caller(&self, caller: &AgentCaller) -> ApprovalMode {
        let listing = self.index.view().listing.clone();
        let Some(own) = caller.conversation.and_then(|id| listing.get(id)) else { return ApprovalMode::Asks };
        let candidates = match caller.known_by {
            IdentifiedBy::Ancestor => vec![own],
            // The command may belong to any conversation that the daemon serves, so the strictest of them counts.
            IdentifiedBy::Daemon => {
                let is_served = |row: &&Arc<Conversation>| {
                    row.provider == own.provider && row.environment_id == own.environment_id && !row.managed
                };
                let others = listing.conversations.iter().filter(|row| row.id != own.id && !row.is_ended());
                others.filter(is_served).chain([own]).collect()
            }
            IdentifiedBy::Variable => Vec::new(),
        };
        let mut modes = Vec::new();
        for row in candidates {
            let mode = self.read(row).await.ok().and_then(|modes| modes.now.or(modes.at_start));
            modes.push(mode.unwrap_or(ApprovalMode::Asks));
        }
        modes.into_iter().min().unwrap_or(ApprovalMode::Asks)
    }

    async fn read(&self, row: &Conversation) -> io::Result<Modes> {
        let screen = self.screen(row).await.unwrap_or_default();
        let foreground = self.managed_foreground(row).await?;
        let view = self.index.view();
        let tracked = view.rows_by_pid.iter().filter(|(_, id)| **id == row.id).map(|(pid, _)| *pid);
        let mut pids: Vec<u32> = tracked.chain(row.owner.pid).collect();
        let was_run_with_bypass = self.was_run_with_bypass(row);
        // Where no flag overrides the settings, the bridge does, before it takes any prompt.
        let was_made_to_ask = self.was_run_with(row, Permissions::Ask) && row.control.is_bridged(Action::Prompt);
        let providers = self.providers.clone();
        let row = row.clone();
        let read = move || {
            // The commands that the agent runs are in the foreground too, and their arguments prove nothing.
            let is_command = |pid: u32| row.owner.pid.is_some_and(|owner| process::ancestors(pid).contains(&owner));
            pids.extend(foreground.into_iter().filter(|pid| !is_command(*pid)));
            let command_lines: Vec<String> = pids.iter().copied().flat_map(process::command_line).collect();
            let agent = RunningAgent {
                cwd: row.cwd.as_ref().map(PathBuf::from),
                arguments: initial_approval_mode::split_arguments(&command_lines),
                was_made_to_ask,
                above_input: input_box::lines_above(&row.provider, &screen),
                footer: input_box::lines_below(&row.provider, &screen),
            };
            let at_start =
                if was_run_with_bypass || initial_approval_mode::variables_skip_approvals(&row.provider, &pids) {
                    Some(ApprovalMode::SkipsApprovals)
                } else {
                    initial_approval_mode::mode_from_arguments(&row.provider, &agent.arguments)
                };
            Ok(Modes { at_start, now: providers.approval_mode(&row, &agent)? })
        };
        blocking(read).await.map_err(io::Error::other)?
    }

    /// The processes in a managed agent's pane. Its row may know only its server, which has none of its arguments.
    async fn managed_foreground(&self, row: &Conversation) -> io::Result<Vec<u32>> {
        let Some(location) = row.screen_location().filter(|_| row.managed) else { return Ok(Vec::new()) };
        let client = self.sessions.client(&location.herdr_session).ok_or(io::ErrorKind::NotConnected)?;
        let info = client.processes(&location.pane_id).await.map_err(io::Error::other)?;
        Ok(info.foreground_processes.iter().map(|process| process.pid).collect())
    }

    async fn screen(&self, row: &Conversation) -> Option<String> {
        let location = row.screen_location().filter(|_| input_box::is_known(&row.provider))?;
        let client = self.sessions.client(&location.herdr_session)?;
        client.screen(&location.pane_id, ScreenFormat::Ansi).await.ok()
    }
}
