//! The records of the managed agents, which callers and the keeper share.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Mutex},
};

use tokio::sync::{Notify, mpsc};

use super::{agent::Agent, herd::Herd, journal::Journal};
use crate::{
    access::Grant,
    config::{ManagedSettings, Resolved},
    control::Controller,
    herdr::{Lead, Sessions},
    index::Reader,
    model::{Census, Phase, Profiles, Result},
    observation::Observation,
    platform::{Dirs, blocking, locked},
};

/// What the manager is wired to.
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
    pub(super) journal: Journal,
    /// By order of arrival. Each is as it is on disk.
    pub(super) agents: Mutex<BTreeMap<u64, Agent>>,
    /// Held from reading a record to storing its successor.
    pub(super) writing: tokio::sync::Mutex<()>,
    pub(super) wake: Notify,
}

impl Manager {
    pub fn open(resolved: &Resolved, parts: Parts) -> Result<Arc<Self>> {
        let settings = resolved.config.managed.clone();
        let dirs = resolved.dirs.clone();
        let journal = Journal::new(&dirs.state);
        let agents = journal.load()?.into_iter().map(|agent| (agent.number, agent)).collect();
        let herd = Herd::new(&settings.session.0, resolved.vars.clone(), dirs.clone(), parts.leads.clone());
        let agents = Mutex::new(agents);
        let manager = Self { parts, settings, dirs, herd, journal, agents, writing: ().into(), wake: Notify::new() };
        // Before the index has read any pane, so that it never takes one of ours for the user's.
        let wards = manager.wards(&HashMap::new(), manager.herd.is_ours());
        let _ = manager.parts.observations.try_send(Observation::Managed(wards));
        Ok(Arc::new(manager))
    }

    pub fn profiles(&self) -> Profiles {
        Profiles { profiles: self.settings.profiles(&self.dirs.home) }
    }

    pub async fn census(&self) -> Census {
        let snapshot = if self.herd.is_ours() { self.herd.client.snapshot().await.ok() } else { None };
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

    /// Changes a record on disk, and only then in memory.
    pub(super) async fn amend(&self, number: u64, change: impl FnOnce(&mut Agent)) -> Result<()> {
        let _writing = self.writing.lock().await;
        let Some(mut agent) = locked(&self.agents).get(&number).cloned() else { return Ok(()) };
        change(&mut agent);
        self.store(agent).await
    }

    /// The caller holds `writing`.
    pub(super) async fn store(&self, agent: Agent) -> Result<()> {
        let journal = self.journal.clone();
        let agent = blocking(move || journal.save(&agent).map(|()| agent)).await??;
        locked(&self.agents).insert(agent.number, agent);
        self.wake.notify_one();
        Ok(())
    }
}
