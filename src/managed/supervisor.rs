//! The loop that observes the managed agents, plans, executes the steps, and reports to the index.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use tokio::{
    task::JoinSet,
    time::{Instant, sleep},
};
use uuid::Uuid;

use super::{
    manager::Manager,
    observe::AgentTracker,
    plan::{LifecycleStep, PlanInput, plan},
};
use crate::{
    agents::acting,
    model::{Phase, Time},
    observation::{ManagedInfo, ManagedSnapshot, Observation},
    platform::locked,
    store::{AgentRecord, Transaction},
};

/// How long an ended agent's record is kept. Its row and its receipt do not depend on the record.
const ENDED_RETENTION: Duration = Duration::from_hours(24);
/// This applies while an agent starts. Otherwise the index's tick, once a second, wakes the loop often enough.
const STARTING_POLL_INTERVAL: Duration = Duration::from_millis(50);
/// This applies while a starting agent shows a dialog, which a person may take hours to answer.
const DIALOG_POLL_INTERVAL: Duration = Duration::from_millis(200);
/// Rounds are at most a second apart. A longer gap means that the machine slept, which counts towards no timeout.
const MAX_COUNTED_GAP: Duration = Duration::from_secs(3);

impl Manager {
    pub async fn supervise(self: Arc<Self>) {
        if !self.is_store_readable {
            return std::future::pending().await;
        }
        let mut index = self.deps.index.clone();
        let mut trackers: HashMap<Uuid, AgentTracker> = HashMap::new();
        let mut tasks: JoinSet<(u64, Uuid, bool)> = JoinSet::new();
        let mut busy: HashSet<u64> = HashSet::new();
        let mut last_sent = ManagedSnapshot::default();
        let mut records_may_differ = true;
        let mut last_round = Instant::now();
        self.prune_ended().await;
        loop {
            let elapsed = last_round.elapsed().min(MAX_COUNTED_GAP);
            last_round = Instant::now();
            let observed = self.observe(&busy, &mut trackers, elapsed).await;
            let steps =
                plan(&PlanInput { settings: &self.settings(), agents: &locked(&self.agents), observed: &observed });
            for (number, step) in steps {
                let Some(agent) = locked(&self.agents).get(&number).cloned() else { continue };
                if agent.phase == Phase::Queued {
                    // The next plan must count this agent's slot, so the step is not left to a background task.
                    self.try_step(&agent, step).await;
                } else if trackers.get(&agent.id).is_none_or(AgentTracker::may_retry) && busy.insert(number) {
                    let manager = self.clone();
                    tasks.spawn(async move { (number, agent.id, manager.try_step(&agent, step).await) });
                }
            }
            let is_starting = locked(&self.agents).values().any(|agent| agent.phase == Phase::Starting);
            // Only for a starting agent can the snapshot change while the agent's record stays the same.
            if records_may_differ || is_starting {
                let snapshot = self.index_snapshot(&trackers);
                if snapshot != last_sent {
                    last_sent = snapshot.clone();
                    let _ = self.deps.observations.send(Observation::Managed(snapshot)).await;
                }
            }
            records_may_differ = true;
            let is_at_dialog = trackers.values().any(|tracker| tracker.is_at_dialog);
            tokio::select! {
                () = self.wake_supervisor.notified() => {}
                () = index.changed() => records_may_differ = false,
                () = sleep(if is_at_dialog { DIALOG_POLL_INTERVAL } else { STARTING_POLL_INTERVAL }), if is_starting => {}
                Some(done) = tasks.join_next() => {
                    // A step has panicked. Returning ends the sidecar, and the next sidecar starts from the store.
                    let Ok((number, id, succeeded)) = done else { return };
                    busy.remove(&number);
                    if !succeeded {
                        trackers.entry(id).or_default().record_failure();
                    }
                    self.prune_ended().await;
                }
            }
        }
    }

    async fn try_step(&self, agent: &AgentRecord, step: LifecycleStep) -> bool {
        tracing::debug!(path = %agent.request.path, ?step, "a step for a managed agent");
        let outcome = self.execute_step(agent, step).await;
        outcome.inspect_err(|error| tracing::debug!(path = %agent.request.path, "the step failed: {error}")).is_ok()
    }

    async fn prune_ended(&self) {
        let is_old = |agent: &AgentRecord| agent.phase.is_over() && Time::now().since(agent.since) > ENDED_RETENTION;
        let old: Vec<Uuid> =
            locked(&self.agents).extract_if(.., |_, agent| is_old(agent)).map(|(_, agent)| agent.id).collect();
        if old.is_empty() {
            return;
        }
        let forget = |transaction: &mut Transaction| {
            for id in old {
                transaction.delete_agent(id);
            }
            Ok(())
        };
        let _ = self.store().record_outcome(forget).await;
    }

    pub(super) fn index_snapshot(&self, trackers: &HashMap<Uuid, AgentTracker>) -> ManagedSnapshot {
        let agents = locked(&self.agents);
        let mut positions = 1..;
        let describe = |agent: &AgentRecord| ManagedInfo {
            path: agent.request.path.clone(),
            provider: agent.request.provider.clone(),
            cwd: agent.request.cwd.clone(),
            phase: agent.phase,
            queue_position: if agent.phase == Phase::Queued { positions.next() } else { None },
            parent_id: agent.request.parent_row,
            gc: agent.request.gc,
            exit_reason: if agent.phase.is_over() { agent.exit_reason } else { None },
            failure: agent.failure.clone(),
            terminal: agent.terminal.clone(),
            is_at_dialog: agent.phase == Phase::Starting
                && trackers.get(&agent.id).is_some_and(|tracker| tracker.is_at_dialog),
            resumes: agent.resumed_key(),
            worktree: agent.request.worktree.and_then(|id| Some(self.worktrees.get(id)?.path.display().to_string())),
        };
        let by_id = agents.values().map(|agent| agent.id).zip(agents.values().map(describe)).collect();
        let resumable = acting::ALL.iter().filter(|agent| agent.launch.resume_rules().is_some());
        let worktrees = self.worktrees.matching(|_| true).into_iter().map(|record| record.describe());
        ManagedSnapshot {
            worktrees: worktrees.map(|worktree| (worktree.path.clone(), worktree)).collect(),
            session: self.session.is_ours().then(|| self.session.name.clone()),
            by_id,
            resumable_providers: resumable.map(|agent| agent.name).collect(),
        }
    }
}
