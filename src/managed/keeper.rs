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
    plan::{State, Step, plan},
    sight::Memory,
};
use crate::{
    model::{Phase, Time},
    observation::{Observation, Ward, Wards},
    platform::locked,
    store::{Agent, Transaction},
};

/// How long an ended agent's record is kept. Its row and its receipt do not depend on the record.
const KEEP_ENDED: Duration = Duration::from_hours(24);
/// This applies while an agent starts. Otherwise the index's tick, once a second, wakes the loop often enough.
const LOOK_AGAIN: Duration = Duration::from_millis(50);
/// This applies while a starting agent shows a dialog, which a person may take hours to answer.
const LOOK_AGAIN_AT_DIALOG: Duration = Duration::from_millis(200);
/// Rounds are at most a second apart. A longer gap means that the machine slept, which counts towards no timeout.
const MAX_COUNTED_GAP: Duration = Duration::from_secs(3);

impl Manager {
    pub async fn keep(self: Arc<Self>) {
        if !self.has_records {
            return std::future::pending().await;
        }
        let mut index = self.parts.index.clone();
        let mut trackers: HashMap<Uuid, Memory> = HashMap::new();
        let mut tasks: JoinSet<(u64, Uuid, bool)> = JoinSet::new();
        let mut busy: HashSet<u64> = HashSet::new();
        let mut last_sent = Wards::default();
        let mut records_may_differ = true;
        let mut last_round = Instant::now();
        self.forget_old().await;
        loop {
            let elapsed = last_round.elapsed().min(MAX_COUNTED_GAP);
            last_round = Instant::now();
            let observed = self.look(&busy, &mut trackers, elapsed).await;
            let steps = plan(&State { settings: &self.settings, agents: &locked(&self.agents), sights: &observed });
            for (number, step) in steps {
                let Some(agent) = locked(&self.agents).get(&number).cloned() else { continue };
                if agent.phase == Phase::Queued {
                    // The next plan must count this agent's slot, so the step is not left to a background task.
                    self.attempt(&agent, step).await;
                } else if trackers.get(&agent.id).is_none_or(Memory::may_try) && busy.insert(number) {
                    let manager = self.clone();
                    tasks.spawn(async move { (number, agent.id, manager.attempt(&agent, step).await) });
                }
            }
            let is_starting = locked(&self.agents).values().any(|agent| agent.phase == Phase::Starting);
            // Only for a starting agent can the snapshot change while the agent's record stays the same.
            if records_may_differ || is_starting {
                let snapshot = self.wards(&trackers);
                if snapshot != last_sent {
                    last_sent = snapshot.clone();
                    let _ = self.parts.observations.send(Observation::Managed(snapshot)).await;
                }
            }
            records_may_differ = true;
            let is_at_dialog = trackers.values().any(|tracker| tracker.is_at_dialog);
            tokio::select! {
                () = self.wake.notified() => {}
                () = index.changed() => records_may_differ = false,
                () = sleep(if is_at_dialog { LOOK_AGAIN_AT_DIALOG } else { LOOK_AGAIN }), if is_starting => {}
                Some(done) = tasks.join_next() => {
                    // A step has panicked. Returning ends the sidecar, and the next sidecar starts from the store.
                    let Ok((number, id, succeeded)) = done else { return };
                    busy.remove(&number);
                    if !succeeded {
                        trackers.entry(id).or_default().failed();
                    }
                    self.forget_old().await;
                }
            }
        }
    }

    async fn attempt(&self, agent: &Agent, step: Step) -> bool {
        tracing::debug!(path = %agent.order.path, ?step, "a step for a managed agent");
        let outcome = self.carry_out(agent, step).await;
        outcome.inspect_err(|error| tracing::debug!(path = %agent.order.path, "the step failed: {error}")).is_ok()
    }

    async fn forget_old(&self) {
        let is_old = |agent: &Agent| agent.phase.is_over() && Time::now().since(agent.since) > KEEP_ENDED;
        let old: Vec<Uuid> =
            locked(&self.agents).extract_if(.., |_, agent| is_old(agent)).map(|(_, agent)| agent.id).collect();
        if old.is_empty() {
            return;
        }
        let forget = |transaction: &mut Transaction| {
            for id in old {
                transaction.forget_agent(id);
            }
            Ok(())
        };
        let _ = self.store().record_outcome(forget).await;
    }

    pub(super) fn wards(&self, trackers: &HashMap<Uuid, Memory>) -> Wards {
        let agents = locked(&self.agents);
        let mut positions = 1..;
        let describe = |agent: &Agent| Ward {
            path: agent.order.path.clone(),
            provider: agent.order.provider.clone(),
            cwd: agent.order.cwd.clone(),
            phase: agent.phase,
            queue_position: if agent.phase == Phase::Queued { positions.next() } else { None },
            parent_id: agent.order.parent_row,
            gc: agent.order.gc,
            exit_reason: if agent.phase.is_over() { agent.exit_reason } else { None },
            failure: agent.failure.clone(),
            terminal: agent.terminal.clone(),
            is_at_dialog: agent.phase == Phase::Starting
                && trackers.get(&agent.id).is_some_and(|tracker| tracker.is_at_dialog),
        };
        let by_id = agents.values().map(|agent| agent.id).zip(agents.values().map(describe)).collect();
        Wards { session: self.herd.is_ours().then(|| self.herd.name.clone()), by_id }
    }
}
