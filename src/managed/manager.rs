//! The records of the managed agents, which the request handlers and the supervisor share.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::{Arc, Mutex},
};

use tokio::sync::{Notify, mpsc};
use uuid::Uuid;

use super::{herd::Herd, launch_files::LaunchFiles};
use crate::{
    access::Grant,
    config::{ManagedSettings, Resolved},
    control::Controller,
    herdr::{Lead, Sessions},
    index::Reader,
    model::{Census, Conversation, ExitReason, Phase, Profiles, Result},
    observation::Observation,
    platform::{Dirs, blocking, locked, process},
    store::{Agent, Object, Record, Store, Transaction},
};

pub struct Parts {
    pub grant: Grant,
    pub controller: Arc<Controller>,
    pub index: Reader,
    pub sessions: Sessions,
    pub leads: mpsc::Sender<Lead>,
    pub observations: mpsc::Sender<Observation>,
}

pub struct Manager {
    pub(super) parts: Parts,
    pub(super) settings: ManagedSettings,
    pub(super) dirs: Dirs,
    pub(super) herd: Herd,
    pub(super) launch_files: LaunchFiles,
    /// If this is false, nothing is managed, and our panes are listed like any others.
    pub(super) has_records: bool,
    /// A copy of the stored records, keyed by order of arrival.
    pub(super) agents: Mutex<BTreeMap<u64, Agent>>,
    /// This is held from reading a record until its new version is stored.
    pub(super) writing: tokio::sync::Mutex<()>,
    pub(super) wake: Notify,
}

impl Manager {
    /// Blocks. `stored` is `None` if the store cannot be read.
    pub fn open(resolved: &Resolved, stored: Option<Vec<Agent>>, deps: Parts) -> Arc<Self> {
        let settings = resolved.config.managed.clone();
        let dirs = resolved.dirs.clone();
        let manager = Self {
            herd: Herd::new(&settings.session.0, resolved.vars.clone(), dirs.clone(), deps.leads.clone()),
            launch_files: LaunchFiles::new(&dirs.state),
            has_records: stored.is_some(),
            agents: Mutex::new(stored.into_iter().flatten().map(|agent| (agent.number, agent)).collect()),
            writing: ().into(),
            wake: Notify::new(),
            parts: deps,
            settings,
            dirs,
        };
        if manager.has_records {
            let open: HashSet<Uuid> =
                manager.select(|agent| !agent.phase.is_over()).iter().map(|agent| agent.id).collect();
            manager.launch_files.remove_unclaimed(|id| open.contains(&id));
            // This is sent before the index has read any pane, so that it never mistakes one of ours for the user's.
            let _ = manager.parts.observations.try_send(Observation::Managed(manager.wards(&HashMap::new())));
        }
        Arc::new(manager)
    }

    pub(super) fn store(&self) -> &Store {
        self.parts.controller.store()
    }

    fn select(&self, matches: impl Fn(&Agent) -> bool) -> Vec<Agent> {
        locked(&self.agents).values().filter(|agent| matches(agent)).cloned().collect()
    }

    /// The newest matching agent that has not ended.
    pub(super) fn find_open(&self, matches: impl Fn(&Agent) -> bool) -> Option<Agent> {
        locked(&self.agents).values().rev().find(|agent| !agent.phase.is_over() && matches(agent)).cloned()
    }

    /// The agent whose conversation this is, unless it has ended.
    pub(super) fn agent_of(&self, row: &Conversation) -> Option<Agent> {
        let is_open = row.managed && !row.phase.is_some_and(Phase::is_over);
        self.find_open(|agent| is_open && agent.order.path == row.path)
    }

    pub fn profiles(&self) -> Profiles {
        Profiles { profiles: self.settings.profiles(&self.dirs.home) }
    }

    pub async fn census(&self) -> Census {
        let snapshot =
            if self.has_records && self.herd.is_ours() { self.herd.client.snapshot().await.ok() } else { None };
        let agents = locked(&self.agents);
        let active = || agents.values().filter(|agent| agent.is_active());
        let mut panes = snapshot.unwrap_or_default().panes;
        panes.retain(|pane| {
            !active().any(|agent| match &agent.terminal {
                Some(terminal) => *terminal == pane.terminal_id,
                None => pane.label == Some(agent.label()),
            })
        });
        Census {
            queued: agents.values().filter(|agent| agent.phase == Phase::Queued).count(),
            running: active().count(),
            orphans: panes.into_iter().map(|pane| pane.pane_id).collect(),
        }
    }

    /// Records a process that is about to attach to the conversation's pane. The pane is kept while the process lives.
    pub async fn note_viewer(&self, pid: u32, conversation: Uuid) -> Result<()> {
        let row = self.parts.index.view().listing.get(conversation).cloned();
        let Some(Agent { number, mut viewers, .. }) = row.and_then(|row| self.agent_of(&row)) else { return Ok(()) };
        let gone = blocking(move || viewers.extract_if(.., |pid| process::find(*pid).is_none()).collect::<Vec<_>>());
        let gone = gone.await?;
        let change = |agent: &mut Agent| {
            agent.viewers.retain(|pid| !gone.contains(pid));
            agent.viewers.push(pid);
        };
        self.amend(number, change).await
    }

    /// Whether the caller that ran the agent may still act. This is always true once the `run` has left the queue.
    pub(super) fn is_still_authorized(&self, agent: &Agent) -> bool {
        let run = self.store().summary().queued(&agent.order.command_id).cloned();
        run.is_none_or(|run| self.parts.controller.authorizer().check_may_act(&run.actor).is_ok())
    }

    /// Cancels the agents that are still queued or starting, and whose caller may no longer act.
    pub async fn cancel_unauthorized(&self) -> Result<()> {
        for agent in self.select(Agent::is_unstarted) {
            if !self.is_still_authorized(&agent) {
                self.cancel(agent.number).await?;
            }
        }
        Ok(())
    }

    /// This works on a full disk too. If a crash then loses the cancellation, the agent's next step is still refused.
    pub(super) async fn cancel(&self, number: u64) -> Result<()> {
        let _guard = self.writing.lock().await;
        let Some(mut agent) = self.find_open(|agent| agent.number == number) else { return Ok(()) };
        agent.exit_reason.get_or_insert(ExitReason::Canceled);
        self.remember(self.store().record_outcome(|transaction| save(transaction, agent)).await?);
        Ok(())
    }

    /// Changes a record on disk, and only then in memory.
    pub(super) async fn amend(&self, number: u64, change: impl FnOnce(&mut Agent)) -> Result<()> {
        let _guard = self.writing.lock().await;
        let Some(mut agent) = locked(&self.agents).get(&number).cloned() else { return Ok(()) };
        change(&mut agent);
        self.remember(self.store().transact(|transaction| save(transaction, agent)).await?);
        Ok(())
    }

    /// The caller must hold `write_lock`, and must have saved the agent.
    pub(super) fn remember(&self, agent: Agent) {
        locked(&self.agents).insert(agent.number, agent);
        self.wake.notify_one();
    }

    pub(super) async fn remove_files(&self, id: Uuid) {
        let launch_files = self.launch_files.clone();
        let _ = blocking(move || launch_files.remove_all(id)).await;
    }
}

/// Saves an agent, and in the same transaction settles the receipt of its `run` if the agent's state decides that.
pub fn save(transaction: &mut Transaction, agent: Agent) -> Result<Agent> {
    let run = &agent.order.command_id;
    if let Some(reason) = agent.exit_reason {
        transaction.update_queued(run, |record| record.drop_because(&reason.to_string(), agent.why_never_ready()))?;
    } else if !agent.is_unstarted() {
        let apply_if_promptless = |record: &mut Record| {
            if matches!(record.object, Object::NewAgent(None)) {
                record.apply(None);
            }
        };
        transaction.update_queued(run, apply_if_promptless)?;
    }
    transaction.save_agent(agent.clone());
    Ok(agent)
}
