//! Giving agents their worktrees, and cleaning those up once nobody works in them.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use tokio::time::{Instant, timeout};
use uuid::Uuid;

use super::{launch_spec::LaunchSpec, manager::Manager};
use crate::{
    model::{Conversation, Result, WorktreeChoice},
    platform::{blocking, locked},
    store::AgentRecord,
    worktrees::{Reservation, Stage, WorktreeRecord, WorktreeRequest},
};

const POLL_INTERVAL: Duration = Duration::from_millis(200);
/// How often we look for kept worktrees that the user has removed, and for records that nothing needs.
const TIDY_INTERVAL: Duration = Duration::from_secs(60);

impl Manager {
    /// Records the worktree that a `run` asks for, if any, and moves the agent's folder into it.
    pub(super) async fn plan_worktree(
        &self,
        choice: Option<WorktreeChoice>,
        spec: &mut LaunchSpec,
    ) -> Result<Option<Reservation>> {
        let branch = match choice {
            None | Some(WorktreeChoice::Switch(false)) => return Ok(None),
            Some(WorktreeChoice::Switch(true)) => None,
            Some(WorktreeChoice::Branch(name)) => Some(name),
        };
        let root = self.settings().worktree_root(&self.dirs.home);
        let request = WorktreeRequest { source: spec.cwd.clone(), root, agent_path: spec.path.to_string(), branch };
        let worktrees = self.worktrees.clone();
        let reservation = blocking(move || worktrees.plan(request)).await??;
        spec.cwd.clone_from(&reservation.cwd);
        Ok(Some(reservation))
    }

    /// Returns whether the agent is still to be started. One that is killed meanwhile does not wait for the checkout.
    pub(super) async fn prepare_worktree(&self, agent: &AgentRecord, id: Uuid) -> Result<bool> {
        let worktrees = self.worktrees.clone();
        let mut checkout = std::pin::pin!(blocking(move || worktrees.prepare(id)));
        loop {
            let outcome = timeout(POLL_INTERVAL, &mut checkout).await;
            if self.find_open(|open| open.id == agent.id && open.exit_reason.is_none()).is_none() {
                return Ok(false);
            }
            if let Ok(outcome) = outcome {
                outcome??;
                return Ok(self.is_still_authorized(agent));
            }
        }
    }

    /// The folder for an agent that is started `like` this row. An agent's own worktree gives way to its source, so
    /// that two agents do not come to share one unasked.
    pub(super) fn folder_like(&self, row: &Conversation) -> Option<PathBuf> {
        let mut folder = PathBuf::from(row.cwd.as_ref()?);
        if row.worktree.is_none() {
            return Some(folder);
        }
        let mut seen = HashSet::new();
        while let Some(record) = self.worktrees.containing(&folder).filter(|it| seen.insert(it.id)) {
            folder = record.source;
        }
        Some(folder)
    }

    /// A conversation counts until it is known to have ended.
    fn is_worktree_wanted(&self, record: &WorktreeRecord) -> bool {
        let view = self.deps.index.view();
        let own = view.listing.environments.first().map(|state| &state.environment.id);
        let works_there =
            |row: &Arc<Conversation>| !row.is_ended() && Some(&row.environment_id) == own && is_row_of(row, record);
        // The reservation is read first, because it ends only once the agent is on record.
        self.worktrees.is_reserved(record.id)
            || self.find_open(|agent| record.contains(&agent.request.cwd)).is_some()
            || !view.is_loaded
            || view.may_restore_panes
            || view.listing.conversations.iter().any(works_there)
    }

    /// Each worktree is checked once when its last user has gone, so git does not run while nothing happens.
    pub async fn clean_up_worktrees(self: Arc<Self>) {
        if !self.is_store_readable {
            return std::future::pending().await;
        }
        let mut index = self.deps.index.clone();
        let mut failed: HashSet<Uuid> = HashSet::new();
        let mut tidied_at: Option<Instant> = None;
        loop {
            let is_unsettled = |record: &WorktreeRecord| !matches!(record.stage, Stage::Kept | Stage::Removed);
            for record in self.worktrees.matching(is_unsettled) {
                let id = record.id;
                if self.is_worktree_wanted(&record) {
                    failed.remove(&id);
                } else if !failed.contains(&id) {
                    self.clean_up_worktree(record).await;
                    let has_failed =
                        self.worktrees.get(id).is_some_and(|it| is_unsettled(&it) && it.kept_because.is_some());
                    failed.extend(has_failed.then_some(id));
                }
            }
            if index.view().is_loaded && tidied_at.is_none_or(|at| at.elapsed() >= TIDY_INTERVAL) {
                tidied_at = Some(Instant::now());
                self.tidy_worktree_records().await;
            }
            index.changed().await;
        }
    }

    async fn clean_up_worktree(self: &Arc<Self>, record: WorktreeRecord) {
        let manager = self.clone();
        let _ = blocking(move || manager.worktrees.clean_up(record.id, &|| manager.is_worktree_wanted(&record))).await;
        self.wake_supervisor.notify_one();
    }

    /// The record of a removed worktree stays for as long as a conversation could be resumed in it.
    async fn tidy_worktree_records(self: &Arc<Self>) {
        let records = self.worktrees.matching(|record| matches!(record.stage, Stage::Kept | Stage::Removed));
        if records.is_empty() {
            return;
        }
        let manager = self.clone();
        let tidy = move || {
            let listing = manager.deps.index.view().listing.clone();
            let of_rows = listing.conversations.iter().filter_map(|row| row.worktree.as_ref());
            let of_rows: HashSet<&Path> = of_rows.map(|worktree| Path::new(&worktree.path)).collect();
            let of_agents: HashSet<Uuid> =
                locked(&manager.agents).values().filter_map(|it| it.request.worktree).collect();
            for record in records {
                if record.stage == Stage::Kept {
                    manager.worktrees.note_if_gone(record.id);
                } else if !of_rows.contains(record.path.as_path()) && !of_agents.contains(&record.id) {
                    manager.worktrees.forget(record.id);
                }
            }
        };
        let _ = blocking(tidy).await;
        self.wake_supervisor.notify_one();
    }
}

fn is_row_of(row: &Conversation, record: &WorktreeRecord) -> bool {
    let own_worktree = row.worktree.as_ref().map(|worktree| &worktree.path);
    row.cwd.iter().chain(own_worktree).any(|folder| record.contains(folder))
}
