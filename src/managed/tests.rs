//! Tests of the plan against a model of herdr and of the agents, with crashes between any two writes.

use std::{
    collections::{BTreeMap, HashMap},
    time::Duration,
};

use proptest::{prelude::*, test_runner::RngSeed};
use uuid::Uuid;

use super::plan::{LifecycleStep, ObservedState, PanePresence, PlanInput, plan};
use crate::{
    config::ManagedSettings,
    model::{ExitReason, Gc, Phase, Time},
    store::{AgentRecord, RunRequest},
};

const MAX_DEPTH: usize = 4;

/// What has really happened to one agent.
#[derive(Default)]
struct SimulatedAgent {
    starts: usize,
    has_pane: bool,
    has_exited: bool,
    is_kept_busy: bool,
    prompted_at: Option<Time>,
}

struct Simulation {
    settings: ManagedSettings,
    agents: BTreeMap<u64, AgentRecord>,
    simulated: BTreeMap<u64, SimulatedAgent>,
    is_herdr_silent: bool,
    now: Time,
}

impl Simulation {
    fn new(max: usize) -> Self {
        let settings = ManagedSettings { max, per_provider: [("claude".to_owned(), 1)].into(), ..Default::default() };
        Self {
            settings,
            agents: BTreeMap::new(),
            simulated: BTreeMap::new(),
            is_herdr_silent: false,
            now: Time::default(),
        }
    }

    fn run(&mut self, provider: &str, gc: Gc, parent: Option<u64>) {
        let number = self.agents.len() as u64;
        let id = |number: u64| Uuid::from_u64_pair(1, number);
        let depth = parent.map_or(1, |parent| self.agents[&parent].request.depth + 1);
        if depth > MAX_DEPTH {
            return;
        }
        let request =
            RunRequest { provider: provider.to_owned(), gc, parent: parent.map(id), depth, ..RunRequest::default() };
        self.agents.insert(number, AgentRecord::queued(id(number), number, request));
        self.simulated.insert(number, SimulatedAgent::default());
    }

    /// A parent works until all its children have ended.
    fn is_busy(&self, agent: &AgentRecord) -> bool {
        let is_awaited = |child: &AgentRecord| child.request.parent == Some(agent.id) && !child.phase.is_over();
        self.simulated[&agent.number].is_kept_busy || self.agents.values().any(is_awaited)
    }

    fn observe(&self, agent: &AgentRecord) -> ObservedState {
        let simulated = &self.simulated[&agent.number];
        let pane = match (simulated.has_pane, &agent.terminal) {
            _ if self.is_herdr_silent => PanePresence::Unknown,
            (false, _) => PanePresence::Absent,
            (true, None) => PanePresence::Unrecorded("terminal".into()),
            (true, Some(_)) => PanePresence::Present,
        };
        let is_idle = simulated.prompted_at.is_some() && !self.is_busy(agent) && !self.is_herdr_silent;
        ObservedState {
            pane,
            has_launch_file: simulated.starts == 0,
            exit: simulated.has_exited.then_some(ExitReason::Completed),
            is_prompted: simulated.prompted_at.is_some(),
            is_ready: true,
            idle_for: is_idle.then(|| self.now.since(agent.since)),
            worked_at: simulated.prompted_at,
            ..ObservedState::default()
        }
    }

    /// With `crashes`, each step takes effect, but the record of it is lost.
    fn advance(&mut self, seconds: u64, crashes: bool) {
        self.now = self.now.plus(Duration::from_secs(seconds));
        let observed: HashMap<_, _> = self.agents.values().map(|agent| (agent.id, self.observe(agent))).collect();
        for (number, step) in plan(&PlanInput { settings: &self.settings, agents: &self.agents, observed: &observed }) {
            self.apply_step(number, step, crashes);
        }
        // Every agent counts against the caps: among those with a slot, or among the borrowers of its depth.
        let mut groups: HashMap<Option<usize>, Vec<&AgentRecord>> = HashMap::new();
        for agent in self.agents.values().filter(|agent| agent.is_active()) {
            groups.entry(agent.uses_parent_slot.then_some(agent.request.depth)).or_default().push(agent);
        }
        for group in groups.values() {
            assert!(group.len() <= self.settings.max);
            assert!(group.iter().filter(|agent| agent.request.provider == "claude").count() <= 1);
        }
        assert!(self.simulated.values().all(|simulated| simulated.starts <= 1));
    }

    fn apply_step(&mut self, number: u64, step: LifecycleStep, crashes: bool) {
        let mut agent = self.agents[&number].clone();
        let is_busy = self.is_busy(&agent);
        let simulated = self.simulated.get_mut(&number).unwrap();
        match step {
            LifecycleStep::Admit { uses_parent_slot } => agent.mark_starting(uses_parent_slot, self.now),
            LifecycleStep::Launch => {
                simulated.starts += 1;
                simulated.has_pane = true;
            }
            LifecycleStep::AdoptTerminal(terminal) => agent.terminal = Some(terminal),
            LifecycleStep::Unpark => agent.set_phase(Phase::Running, self.now),
            LifecycleStep::FinishStart => agent.mark_prompted(*simulated.prompted_at.get_or_insert(self.now), self.now),
            LifecycleStep::SaveTimeUsed(time_used) => agent.time_used = time_used,
            LifecycleStep::Park => agent.set_phase(Phase::Parked, self.now),
            LifecycleStep::CloseIfIdle(reason) | LifecycleStep::Close(reason) | LifecycleStep::MarkEnded(reason) => {
                assert!(!(matches!(step, LifecycleStep::CloseIfIdle(_)) && is_busy), "a busy agent was closed");
                assert!(!(matches!(step, LifecycleStep::MarkEnded(_)) && simulated.has_pane), "a pane was left behind");
                assert!(reason != ExitReason::Lost || (simulated.starts == 1 && !simulated.has_pane));
                self.agents.get_mut(&number).unwrap().exit_reason = Some(reason);
                simulated.has_pane = false;
                agent.mark_ended(reason, self.now);
            }
        }
        if !crashes {
            self.agents.insert(number, agent);
        }
    }

    fn phases(&self) -> Vec<Phase> {
        self.agents.values().map(|agent| agent.phase).collect()
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(13), failure_persistence: None, ..Default::default() })]

    #[test]
    fn every_agent_starts_at_most_once_within_the_caps_and_ends(max in 1..4usize, moves in prop::collection::vec((0..18u8, 0..8u64), 0..90)) {
        let mut sim = Simulation::new(max);
        for (kind, number) in moves {
            let phase = sim.agents.get(&number).map(|agent| agent.phase);
            let is_running = phase == Some(Phase::Running);
            match kind {
                0 => sim.run("claude", Gc::Immediate, None),
                1 => sim.run("codex", Gc::Auto, None),
                2 if is_running => sim.run("claude", Gc::Immediate, Some(number)),
                3..=5 if is_running => sim.run("codex", Gc::Auto, Some(number)),
                6 if is_running => sim.simulated.get_mut(&number).unwrap().is_kept_busy ^= true,
                7 if is_running => sim.simulated.get_mut(&number).unwrap().has_pane = false,
                8 if is_running => sim.simulated.get_mut(&number).unwrap().has_exited = true,
                9 if phase.is_some_and(|phase| !phase.is_over()) => {
                    sim.agents.get_mut(&number).unwrap().exit_reason = Some(ExitReason::Killed);
                }
                10 => sim.is_herdr_silent ^= true,
                _ => sim.advance(1, kind == 11),
            }
        }
        sim.is_herdr_silent = false;
        for simulated in sim.simulated.values_mut() {
            simulated.is_kept_busy = false;
        }
        for round in 0..600 {
            let is_starting = sim.phases().contains(&Phase::Starting);
            sim.advance(if is_starting { 1 } else { 600 }, round % 7 == 0);
        }
        for (agent, simulated) in sim.agents.values().zip(sim.simulated.values()) {
            prop_assert!(agent.phase.is_over() && !simulated.has_pane, "{:?}", sim.phases());
            prop_assert!(simulated.starts == 1 || agent.exit_reason == Some(ExitReason::Killed));
        }
    }
}

#[test]
fn a_capped_provider_holds_up_no_other_and_the_rest_is_in_order() {
    let mut sim = Simulation::new(2);
    for provider in ["claude", "claude", "codex", "codex"] {
        sim.run(provider, Gc::Never, None);
    }
    sim.advance(1, false);
    assert_eq!(sim.phases(), [Phase::Starting, Phase::Queued, Phase::Starting, Phase::Queued]);
}

#[test]
fn children_that_have_finished_their_turn_still_count() {
    let mut sim = Simulation::new(2);
    sim.run("codex", Gc::Never, None);
    for _ in 0..12 {
        sim.run("codex", Gc::Never, Some(0));
    }
    for _ in 0..100 {
        sim.advance(1, false);
    }
    // The parent, one child in the other slot, and one in the parent's.
    assert_eq!(sim.agents.values().filter(|agent| agent.is_active()).count(), 3);
}

#[test]
fn a_timeout_goes_by_the_time_used_which_is_saved_now_and_then() {
    let mut sim = Simulation::new(1);
    sim.run("codex", Gc::Never, None);
    sim.agents.get_mut(&0).unwrap().request.timeout = Some(Duration::from_secs(60));
    for _ in 0..6 {
        sim.advance(1000, false);
    }
    let agent = &sim.agents[&0];
    let saving = LifecycleStep::SaveTimeUsed(Duration::from_secs(40));
    for (seconds, expected) in [(10, None), (40, Some(saving)), (61, Some(LifecycleStep::Close(ExitReason::Timeout)))] {
        let observed =
            [(agent.id, ObservedState { time_used: Duration::from_secs(seconds), ..sim.observe(agent) })].into();
        let steps = plan(&PlanInput { settings: &sim.settings, agents: &sim.agents, observed: &observed });
        assert_eq!(steps.into_iter().next().map(|(_, step)| step), expected);
    }
}
