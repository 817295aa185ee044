//! The plan, against a model of herdr and of the agents, with crashes between any two writes.

use std::{
    collections::{BTreeMap, HashMap},
    time::Duration,
};

use proptest::{prelude::*, test_runner::RngSeed};
use uuid::Uuid;

use super::{
    agent::{Agent, Order},
    plan::{Pane, Sight, State, Step, plan},
};
use crate::{
    config::ManagedSettings,
    model::{ExitReason, Gc, Phase, Time},
};

/// What has really happened to one agent.
#[derive(Default)]
struct Truth {
    starts: usize,
    has_pane: bool,
    is_held: bool,
    prompted_at: Option<Time>,
}

struct World {
    settings: ManagedSettings,
    agents: BTreeMap<u64, Agent>,
    truths: BTreeMap<u64, Truth>,
    now: Time,
}

impl World {
    fn new(max: usize) -> Self {
        let settings = ManagedSettings { max, per_provider: [("claude".to_owned(), 1)].into(), ..Default::default() };
        Self { settings, agents: BTreeMap::new(), truths: BTreeMap::new(), now: Time::default() }
    }

    fn run(&mut self, provider: &str, gc: Gc, parent: Option<u64>) {
        let number = self.agents.len() as u64;
        let id = |number: u64| Uuid::from_u64_pair(1, number);
        let order = Order { provider: provider.to_owned(), gc, parent: parent.map(id), ..Order::default() };
        self.agents.insert(number, Agent::queued(id(number), number, order, Some("hello".to_owned())));
        self.truths.insert(number, Truth::default());
    }

    /// A parent works until all its children have ended.
    fn is_busy(&self, agent: &Agent) -> bool {
        let is_awaited = |child: &Agent| child.order.parent == Some(agent.id) && !child.phase.is_over();
        self.truths[&agent.number].is_held || self.agents.values().any(is_awaited)
    }

    fn sight(&self, agent: &Agent) -> Sight {
        let truth = &self.truths[&agent.number];
        let pane = match (truth.has_pane, &agent.terminal) {
            (false, _) => Pane::Absent,
            (true, None) => Pane::Found("terminal".into()),
            (true, Some(_)) => Pane::Present,
        };
        let rests_since = truth.prompted_at.filter(|_| !self.is_busy(agent));
        let is_unlaunched = truth.starts == 0;
        let is_prompted = truth.prompted_at.is_some();
        Sight {
            pane,
            is_unlaunched,
            is_prompted,
            is_ready: true,
            rests_since,
            worked_at: truth.prompted_at,
            ..Sight::default()
        }
    }

    /// With `crashes`, what a step does to the world happens, and its record of that is lost.
    fn advance(&mut self, seconds: u64, crashes: bool) {
        self.now = self.now.plus(Duration::from_secs(seconds));
        let sights: HashMap<_, _> = self.agents.values().map(|agent| (agent.id, self.sight(agent))).collect();
        let state = State { settings: &self.settings, agents: &self.agents, sights: &sights };
        for (number, step) in plan(&state, self.now) {
            self.take(number, step, crashes);
        }
        let holders = || self.agents.values().filter(|agent| agent.is_active() && !agent.borrows);
        assert!(holders().count() <= self.settings.max);
        assert!(holders().filter(|agent| agent.order.provider == "claude").count() <= 1);
        assert!(self.truths.values().all(|truth| truth.starts <= 1));
    }

    fn take(&mut self, number: u64, step: Step, crashes: bool) {
        let mut agent = self.agents[&number].clone();
        let is_busy = self.is_busy(&agent);
        let truth = self.truths.get_mut(&number).unwrap();
        match step {
            Step::Admit { borrows } => agent.admit(borrows, self.now),
            Step::Launch => {
                truth.starts += 1;
                truth.has_pane = true;
            }
            Step::Adopt(terminal) => agent.terminal = Some(terminal),
            Step::Ready | Step::Unpark => agent.enter(Phase::Running, self.now),
            Step::Deliver => agent.prompted(*truth.prompted_at.get_or_insert(self.now), self.now),
            Step::Park => agent.enter(Phase::Parked, self.now),
            Step::Retire(reason) | Step::Close(reason) | Step::End(reason) => {
                assert!(!(matches!(step, Step::Retire(_)) && is_busy), "a busy agent was closed");
                assert!(reason != ExitReason::Lost || (truth.starts == 1 && !truth.has_pane));
                self.agents.get_mut(&number).unwrap().exit_reason = Some(reason);
                truth.has_pane = false;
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
    fn every_agent_starts_once_within_the_caps_and_ends(max in 1..4usize, moves in prop::collection::vec((0..9u8, 0..8u64), 0..60)) {
        let mut world = World::new(max);
        for (kind, number) in moves {
            let is_running = world.agents.get(&number).is_some_and(|agent| agent.phase == Phase::Running);
            match kind {
                0 => world.run("claude", Gc::Immediate, None),
                1 => world.run("codex", Gc::Auto, None),
                2 if is_running => world.run("claude", Gc::Immediate, Some(number)),
                3 if is_running => world.truths.get_mut(&number).unwrap().is_held ^= true,
                4 if is_running => world.truths.get_mut(&number).unwrap().has_pane = false,
                _ => world.advance(1, kind == 5),
            }
        }
        for truth in world.truths.values_mut() {
            truth.is_held = false;
        }
        for round in 0..400 {
            let is_starting = world.phases().contains(&Phase::Starting);
            world.advance(if is_starting { 1 } else { 600 }, round % 7 == 0);
        }
        prop_assert!(world.agents.values().all(|agent| agent.phase.is_over()), "{:?}", world.phases());
        prop_assert!(world.truths.values().all(|truth| truth.starts == 1 && !truth.has_pane));
    }
}

#[test]
fn a_capped_provider_holds_up_no_other_and_the_rest_is_in_order() {
    let mut world = World::new(2);
    for provider in ["claude", "claude", "codex", "codex"] {
        world.run(provider, Gc::Never, None);
    }
    world.advance(1, false);
    assert_eq!(world.phases(), [Phase::Starting, Phase::Queued, Phase::Starting, Phase::Queued]);
}

#[test]
fn a_timeout_counts_from_the_start() {
    let mut world = World::new(0);
    world.run("codex", Gc::Never, None);
    world.agents.get_mut(&0).unwrap().order.timeout = Some(Duration::from_secs(60));
    world.advance(1000, false);
    world.settings.max = 1;
    for _ in 0..6 {
        world.advance(10, false);
    }
    assert_eq!(world.phases(), [Phase::Running]);
    world.advance(11, false);
    assert_eq!(world.agents[&0].exit_reason, Some(ExitReason::Timeout));
}
