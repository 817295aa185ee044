//! Tests of the plan against a model of herdr and of the agents, with crashes between any two writes.

use std::{
    collections::{BTreeMap, HashMap},
    time::Duration,
};

use proptest::{prelude::*, test_runner::RngSeed};
use uuid::Uuid;

use super::plan::{Pane, Sight, State, Step, plan};
use crate::{
    config::ManagedSettings,
    model::{ExitReason, Gc, Phase, Time},
    store::{Agent, Order},
};

const MAX_DEPTH: usize = 4;

/// What has really happened to one agent.
#[derive(Default)]
struct Truth {
    starts: usize,
    has_pane: bool,
    has_exited: bool,
    is_held: bool,
    prompted_at: Option<Time>,
}

struct World {
    settings: ManagedSettings,
    agents: BTreeMap<u64, Agent>,
    truths: BTreeMap<u64, Truth>,
    is_herdr_silent: bool,
    now: Time,
}

impl World {
    fn new(max: usize) -> Self {
        let settings = ManagedSettings { max, per_provider: [("claude".to_owned(), 1)].into(), ..Default::default() };
        Self {
            settings,
            agents: BTreeMap::new(),
            truths: BTreeMap::new(),
            is_herdr_silent: false,
            now: Time::default(),
        }
    }

    fn run(&mut self, provider: &str, gc: Gc, parent: Option<u64>) {
        let number = self.agents.len() as u64;
        let id = |number: u64| Uuid::from_u64_pair(1, number);
        let depth = parent.map_or(1, |parent| self.agents[&parent].order.depth + 1);
        if depth > MAX_DEPTH {
            return;
        }
        let order = Order { provider: provider.to_owned(), gc, parent: parent.map(id), depth, ..Order::default() };
        self.agents.insert(number, Agent::queued(id(number), number, order));
        self.truths.insert(number, Truth::default());
    }

    /// A parent works until all its children have ended.
    fn is_busy(&self, agent: &Agent) -> bool {
        let is_awaited = |child: &Agent| child.order.parent == Some(agent.id) && !child.phase.is_over();
        self.truths[&agent.number].is_held || self.agents.values().any(is_awaited)
    }

    fn sight(&self, agent: &Agent) -> Sight {
        let simulated = &self.truths[&agent.number];
        let pane = match (simulated.has_pane, &agent.terminal) {
            _ if self.is_herdr_silent => Pane::Unknown,
            (false, _) => Pane::Absent,
            (true, None) => Pane::Found("terminal".into()),
            (true, Some(_)) => Pane::Present,
        };
        let is_idle = simulated.prompted_at.is_some() && !self.is_busy(agent) && !self.is_herdr_silent;
        Sight {
            pane,
            is_unlaunched: simulated.starts == 0,
            exit: simulated.has_exited.then_some(ExitReason::Completed),
            is_prompted: simulated.prompted_at.is_some(),
            is_ready: true,
            rested_for: is_idle.then(|| self.now.since(agent.since)),
            worked_at: simulated.prompted_at,
            ..Sight::default()
        }
    }

    /// With `crashes`, each step takes effect, but the record of it is lost.
    fn advance(&mut self, seconds: u64, crashes: bool) {
        self.now = self.now.plus(Duration::from_secs(seconds));
        let observed: HashMap<_, _> = self.agents.values().map(|agent| (agent.id, self.sight(agent))).collect();
        for (number, step) in plan(&State { settings: &self.settings, agents: &self.agents, sights: &observed }) {
            self.take(number, step, crashes);
        }
        // Every agent counts against the caps: among those with a slot, or among the borrowers of its depth.
        let mut groups: HashMap<Option<usize>, Vec<&Agent>> = HashMap::new();
        for agent in self.agents.values().filter(|agent| agent.is_active()) {
            groups.entry(agent.borrows.then_some(agent.order.depth)).or_default().push(agent);
        }
        for group in groups.values() {
            assert!(group.len() <= self.settings.max);
            assert!(group.iter().filter(|agent| agent.order.provider == "claude").count() <= 1);
        }
        assert!(self.truths.values().all(|simulated| simulated.starts <= 1));
    }

    fn take(&mut self, number: u64, step: Step, crashes: bool) {
        let mut agent = self.agents[&number].clone();
        let is_busy = self.is_busy(&agent);
        let simulated = self.truths.get_mut(&number).unwrap();
        match step {
            Step::Admit { borrows } => agent.admit(borrows, self.now),
            Step::Launch => {
                simulated.starts += 1;
                simulated.has_pane = true;
            }
            Step::Adopt(terminal) => agent.terminal = Some(terminal),
            Step::Unpark => agent.enter(Phase::Running, self.now),
            Step::Ready => agent.prompted(*simulated.prompted_at.get_or_insert(self.now), self.now),
            Step::SaveTimeUsed(time_used) => agent.time_used = time_used,
            Step::Park => agent.enter(Phase::Parked, self.now),
            Step::Retire(reason) | Step::Close(reason) | Step::End(reason) => {
                assert!(!(matches!(step, Step::Retire(_)) && is_busy), "a busy agent was closed");
                assert!(!(matches!(step, Step::End(_)) && simulated.has_pane), "a pane was left behind");
                assert!(reason != ExitReason::Lost || (simulated.starts == 1 && !simulated.has_pane));
                self.agents.get_mut(&number).unwrap().exit_reason = Some(reason);
                simulated.has_pane = false;
                agent.end(reason, self.now);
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
        let mut sim = World::new(max);
        for (kind, number) in moves {
            let phase = sim.agents.get(&number).map(|agent| agent.phase);
            let is_running = phase == Some(Phase::Running);
            match kind {
                0 => sim.run("claude", Gc::Immediate, None),
                1 => sim.run("codex", Gc::Auto, None),
                2 if is_running => sim.run("claude", Gc::Immediate, Some(number)),
                3..=5 if is_running => sim.run("codex", Gc::Auto, Some(number)),
                6 if is_running => sim.truths.get_mut(&number).unwrap().is_held ^= true,
                7 if is_running => sim.truths.get_mut(&number).unwrap().has_pane = false,
                8 if is_running => sim.truths.get_mut(&number).unwrap().has_exited = true,
                9 if phase.is_some_and(|phase| !phase.is_over()) => {
                    sim.agents.get_mut(&number).unwrap().exit_reason = Some(ExitReason::Killed);
                }
                10 => sim.is_herdr_silent ^= true,
                _ => sim.advance(1, kind == 11),
            }
        }
        sim.is_herdr_silent = false;
        for simulated in sim.truths.values_mut() {
            simulated.is_held = false;
        }
        for round in 0..600 {
            let is_starting = sim.phases().contains(&Phase::Starting);
            sim.advance(if is_starting { 1 } else { 600 }, round % 7 == 0);
        }
        for (agent, simulated) in sim.agents.values().zip(sim.truths.values()) {
            prop_assert!(agent.phase.is_over() && !simulated.has_pane, "{:?}", sim.phases());
            prop_assert!(simulated.starts == 1 || agent.exit_reason == Some(ExitReason::Killed));
        }
    }
}

#[test]
fn a_capped_provider_holds_up_no_other_and_the_rest_is_in_order() {
    let mut sim = World::new(2);
    for provider in ["claude", "claude", "codex", "codex"] {
        sim.run(provider, Gc::Never, None);
    }
    sim.advance(1, false);
    assert_eq!(sim.phases(), [Phase::Starting, Phase::Queued, Phase::Starting, Phase::Queued]);
}

#[test]
fn children_that_have_finished_their_turn_still_count() {
    let mut sim = World::new(2);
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
    let mut sim = World::new(1);
    sim.run("codex", Gc::Never, None);
    sim.agents.get_mut(&0).unwrap().order.timeout = Some(Duration::from_secs(60));
    for _ in 0..6 {
        sim.advance(1000, false);
    }
    let agent = &sim.agents[&0];
    let saving = Step::SaveTimeUsed(Duration::from_secs(40));
    for (seconds, expected) in [(10, None), (40, Some(saving)), (61, Some(Step::Close(ExitReason::Timeout)))] {
        let observed = [(agent.id, Sight { time_used: Duration::from_secs(seconds), ..sim.sight(agent) })].into();
        let steps = plan(&State { settings: &sim.settings, agents: &sim.agents, sights: &observed });
        assert_eq!(steps.into_iter().next().map(|(_, step)| step), expected);
    }
}
