//! The records of the managed agents, which the request handlers and the supervisor share.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap, HashSet},
    sync::{Arc, Mutex},
};

use tokio::sync::{Notify, mpsc, watch};
use uuid::Uuid;

use super::{installed_agents::InstalledAgents, launch_files::LaunchFiles, owned_session::OwnedSession};
use crate::{
    access::Grant,
    config::{ManagedSettings, ResolvedConfig},
    control::Controller,
    herdr::{SocketHint, WatcherSet},
    index::IndexReader,
    model::{Conversation, ExitReason, ListedFolder, ManagedCounts, Phase, Profiles, Result},
    observation::Observation,
    platform::{Dirs, Vars, blocking, locked, process},
    providers::Providers,
    store::{ActDetails, ActRecord, AgentRecord, Store, Transaction},
    worktrees::Worktrees,
};

const MAX_LISTED_FOLDERS: usize = 100;

pub struct ManagerDeps {
    pub grant: Grant,
    pub controller: Arc<Controller>,
    pub index: IndexReader,
    pub sessions: WatcherSet,
    pub socket_hints: mpsc::Sender<SocketHint>,
    pub observations: mpsc::Sender<Observation>,
    pub providers: Arc<Providers>,
    /// These follow the config file.
    pub settings: watch::Receiver<ManagedSettings>,
}

pub struct Manager {
    pub(super) deps: ManagerDeps,
    pub(super) dirs: Dirs,
    pub(super) vars: Vars,
    pub(super) session: OwnedSession,
    pub(super) launch_files: LaunchFiles,
    pub(super) worktrees: Arc<Worktrees>,
    /// If this is false, nothing is managed, and our panes are listed like any others.
    pub(super) is_store_readable: bool,
    /// A copy of the stored records, keyed by order of arrival.
    pub(super) agents: Mutex<BTreeMap<u64, AgentRecord>>,
    /// This is held from reading a record until its new version is stored.
    pub(super) write_lock: tokio::sync::Mutex<()>,
    /// This is held from checking that a conversation is free until the agent that resumes it is on record.
    pub(super) resume_lock: tokio::sync::Mutex<()>,
    pub(super) wake_supervisor: Notify,
    installed_agents: Arc<InstalledAgents>,
}

impl Manager {
    /// Blocks. `stored` is `None` if the store cannot be read.
    pub fn open(resolved: &ResolvedConfig, stored: Option<Vec<AgentRecord>>, deps: ManagerDeps) -> Arc<Self> {
        let dirs = resolved.dirs.clone();
        let manager = Self {
            session: OwnedSession::new(
                &resolved.config.managed.session.0,
                resolved.vars.clone(),
                dirs.clone(),
                deps.socket_hints.clone(),
            ),
            launch_files: LaunchFiles::new(&dirs.state),
            worktrees: Worktrees::open(&dirs),
            is_store_readable: stored.is_some(),
            agents: Mutex::new(stored.into_iter().flatten().map(|agent| (agent.number, agent)).collect()),
            write_lock: ().into(),
            resume_lock: ().into(),
            wake_supervisor: Notify::new(),
            installed_agents: InstalledAgents::new(&resolved.vars, &dirs),
            vars: resolved.vars.clone(),
            deps,
            dirs,
        };
        if manager.is_store_readable {
            let open: HashSet<Uuid> =
                manager.agents_where(|agent| !agent.phase.is_over()).iter().map(|agent| agent.id).collect();
            manager.launch_files.remove_unclaimed(|id| open.contains(&id));
            // This is sent before the index has read any pane, so that it never mistakes one of ours for the user's.
            let _ = manager.deps.observations.try_send(Observation::Managed(manager.index_snapshot(&HashMap::new())));
        }
        Arc::new(manager)
    }

    pub(super) fn settings(&self) -> watch::Ref<'_, ManagedSettings> {
        self.deps.settings.borrow()
    }

    pub(super) fn store(&self) -> &Store {
        self.deps.controller.store()
    }

    fn agents_where(&self, matches: impl Fn(&AgentRecord) -> bool) -> Vec<AgentRecord> {
        locked(&self.agents).values().filter(|agent| matches(agent)).cloned().collect()
    }

    /// The newest matching agent that has not ended.
    pub(super) fn find_open(&self, matches: impl Fn(&AgentRecord) -> bool) -> Option<AgentRecord> {
        locked(&self.agents).values().rev().find(|agent| !agent.phase.is_over() && matches(agent)).cloned()
    }

    /// The agent whose conversation this is, unless it has ended.
    pub(super) fn agent_of(&self, row: &Conversation) -> Option<AgentRecord> {
        let is_open = row.managed && !row.phase.is_some_and(Phase::is_over);
        self.find_open(|agent| is_open && agent.request.path == row.path)
    }

    pub async fn profiles(&self) -> Profiles {
        let mut agents = self.installed_agents.list().await;
        let settings = self.settings();
        agents.sort_by_key(|name| *name != settings.agent.0);
        Profiles { profiles: settings.profiles(&self.dirs.home), agents, folders: self.listed_folders() }
    }

    fn listed_folders(&self) -> Vec<ListedFolder> {
        let listing = self.deps.index.view().listing.clone();
        let own = listing.environments.first().map(|state| &state.environment.id);
        let mut rows: Vec<_> = listing.conversations.iter().filter(|row| Some(&row.environment_id) == own).collect();
        rows.sort_by_key(|row| Reverse(row.active_at()));
        let describe = |row: &Arc<Conversation>| {
            Some(ListedFolder { cwd: self.folder_like(row)?.display().to_string(), like: row.id })
        };
        let folders = rows.into_iter().filter_map(describe);
        let mut seen = HashSet::new();
        folders.filter(|folder| seen.insert(folder.cwd.clone())).take(MAX_LISTED_FOLDERS).collect()
    }

    pub async fn counts(&self) -> ManagedCounts {
        let snapshot = if self.is_store_readable && self.session.is_ours() {
            self.session.client.snapshot().await.ok()
        } else {
            None
        };
        let agents = locked(&self.agents);
        let active = || agents.values().filter(|agent| agent.is_active());
        let mut panes = snapshot.unwrap_or_default().panes;
        panes.retain(|pane| {
            !active().any(|agent| match &agent.terminal {
                Some(terminal) => *terminal == pane.terminal_id,
                None => pane.label == Some(agent.pane_label()),
            })
        });
        ManagedCounts {
            queued: agents.values().filter(|agent| agent.phase == Phase::Queued).count(),
            running: active().count(),
            orphans: panes.into_iter().map(|pane| pane.pane_id).collect(),
        }
    }

    /// Records a process that is about to attach to the conversation's pane. The pane is kept while the process lives.
    pub async fn add_viewer(&self, pid: u32, conversation: Uuid) -> Result<()> {
        let row = self.deps.index.view().listing.get(conversation).cloned();
        let Some(AgentRecord { number, mut viewers, .. }) = row.and_then(|row| self.agent_of(&row)) else {
            return Ok(());
        };
        let gone = blocking(move || viewers.extract_if(.., |pid| process::find(*pid).is_none()).collect::<Vec<_>>());
        let gone = gone.await?;
        let change = |agent: &mut AgentRecord| {
            agent.viewers.retain(|pid| !gone.contains(pid));
            agent.viewers.push(pid);
        };
        self.update(number, change).await
    }

    /// Whether the caller that ran the agent may still act. This is always true once the `run` has left the queue.
    pub(super) fn is_still_authorized(&self, agent: &AgentRecord) -> bool {
        let run = self.store().cache().queued(&agent.request.command_id).cloned();
        run.is_none_or(|run| self.deps.controller.authorizer().check_may_act(&run.actor).is_ok())
    }

    /// Cancels the agents that are still queued or starting, and whose caller may no longer act.
    pub async fn cancel_unauthorized(&self) -> Result<()> {
        for agent in self.agents_where(AgentRecord::is_unstarted) {
            if !self.is_still_authorized(&agent) {
                self.cancel(agent.number).await?;
            }
        }
        Ok(())
    }

    /// This works on a full disk too. If a crash then loses the cancellation, the agent's next step is still refused.
    pub(super) async fn cancel(&self, number: u64) -> Result<()> {
        let _guard = self.write_lock.lock().await;
        let Some(mut agent) = self.find_open(|agent| agent.number == number) else { return Ok(()) };
        agent.exit_reason.get_or_insert(ExitReason::Canceled);
        self.update_cache(self.store().record_outcome(|transaction| save_agent(transaction, agent)).await?);
        Ok(())
    }

    /// Changes a record on disk, and only then in memory.
    pub(super) async fn update(&self, number: u64, change: impl FnOnce(&mut AgentRecord)) -> Result<()> {
        let _guard = self.write_lock.lock().await;
        let Some(mut agent) = locked(&self.agents).get(&number).cloned() else { return Ok(()) };
        change(&mut agent);
        self.update_cache(self.store().transact(|transaction| save_agent(transaction, agent)).await?);
        Ok(())
    }

    /// The caller must hold `write_lock`, and must have saved the agent.
    pub(super) fn update_cache(&self, agent: AgentRecord) {
        locked(&self.agents).insert(agent.number, agent);
        self.wake_supervisor.notify_one();
    }

    pub(super) async fn remove_files(&self, id: Uuid) {
        let launch_files = self.launch_files.clone();
        let _ = blocking(move || launch_files.remove_all(id)).await;
    }
}

/// Saves an agent, and in the same transaction settles the receipt of its `run` if the agent's state decides that.
pub fn save_agent(transaction: &mut Transaction, agent: AgentRecord) -> Result<AgentRecord> {
    let run = &agent.request.command_id;
    if let Some(reason) = agent.exit_reason {
        transaction.update_queued(run, |record| record.mark_dropped(&reason.to_string(), agent.never_ready_note()))?;
    } else if !agent.is_unstarted() {
        let apply_if_promptless = |record: &mut ActRecord| {
            if matches!(record.details, ActDetails::NewAgent(None)) {
                record.mark_applied(None);
            }
        };
        transaction.update_queued(run, apply_if_promptless)?;
    }
    transaction.save_agent(agent.clone());
    Ok(agent)
}
