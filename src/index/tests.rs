//! A model of a herdr and its agents, run against `reconcile` with lost, repeated and late reads.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed},
};
use uuid::Uuid;

use super::{
    reconcile::{Change, MAX_KEPT, reconcile},
    snapshot::Snapshot,
    state::{Moment, Observation, State},
};
use crate::model::*;

const SESSIONS: [&str; 2] = ["default", "work"];

#[derive(Clone, Debug)]
struct Agent {
    /// One run of one agent.
    pid: u32,
    session: usize,
    pane: u32,
    terminal: u32,
    native: Option<u8>,
    status: &'static str,
    is_restored: bool,
}

#[derive(Clone, Debug)]
enum Step {
    Create(usize, Option<u8>),
    Close(usize),
    Move(usize),
    SetId(usize, u8),
    SetStatus(usize, &'static str),
    RestartHerdr(usize),
    RestartSidecar,
    /// A read that arrives at once. A change without one is a lost event; two in a row are a repeated one.
    Read(usize),
    /// A read that is made now and arrives before the session's next.
    SlowRead(usize),
    Fail(usize, Availability),
    Pass(u64),
}

fn step() -> impl Strategy<Value = Step> {
    let (session, agent, native) = (0..SESSIONS.len(), 0..8usize, 0..6u8);
    prop_oneof![
        3 => (session.clone(), proptest::option::of(native.clone())).prop_map(|(session, native)| Step::Create(session, native)),
        1 => agent.clone().prop_map(Step::Close),
        1 => agent.clone().prop_map(Step::Move),
        2 => (agent.clone(), native).prop_map(|(agent, native)| Step::SetId(agent, native)),
        2 => (agent, proptest::sample::select(vec!["idle", "done", "working", "blocked", "novel"])).prop_map(|(agent, status)| Step::SetStatus(agent, status)),
        1 => session.clone().prop_map(Step::RestartHerdr),
        1 => Just(Step::RestartSidecar),
        8 => session.clone().prop_map(Step::Read),
        2 => session.clone().prop_map(Step::SlowRead),
        2 => (session, proptest::sample::select(vec![Availability::Stale, Availability::Offline])).prop_map(|(session, how)| Step::Fail(session, how)),
        3 => (0..12_000u64).prop_map(Step::Pass),
    ]
}

#[derive(Default)]
struct Run {
    agents: Vec<Agent>,
    counter: u32,
    state: State,
    now: Moment,
    in_flight: BTreeMap<usize, SessionRead>,
    /// What the index was last told by each session, if that was a successful read.
    told: BTreeMap<usize, SessionRead>,
    /// A subscriber's copy, made from the changes alone.
    copy: BTreeMap<Uuid, Conversation>,
    /// Each id and path that was ever shown, and the native id that it last stood for.
    promised: BTreeMap<String, Option<String>>,
}

impl Run {
    fn new() -> Self {
        let now = Moment { wall: Time::from_millis(1_800_000_000_000).unwrap(), steady: Duration::ZERO };
        Self { state: Self::fresh_state(), now, ..Self::default() }
    }

    fn fresh_state() -> State {
        let mut state = State::new(Environment { id: "env".into(), ..Environment::default() }, []);
        state.expect(SESSIONS.map(String::from));
        state
    }

    fn next(&mut self) -> u32 {
        self.counter += 1;
        self.counter
    }

    fn read(&self, session: usize) -> SessionRead {
        let sighting = |agent: &Agent| Sighting {
            location: Location {
                herdr_session: SESSIONS[session].into(),
                pane_id: format!("w1:p{}", agent.pane),
                terminal_id: agent.terminal.to_string(),
                ..Location::default()
            },
            provider: "copilot".into(),
            reported: agent.native.map(|native| Reported {
                agent: "copilot".into(),
                value: native.to_string(),
                is_path: false,
            }),
            status: agent.status.into(),
            unobserved: agent.is_restored,
            foreground: Some(vec![agent.pid]),
            ..Sighting::default()
        };
        let sightings: Vec<_> = self.agents.iter().filter(|agent| agent.session == session).map(sighting).collect();
        SessionRead {
            at: self.now.wall,
            terminals: sightings.iter().map(|seen| seen.location.terminal_id.clone()).collect(),
            sightings,
            ..SessionRead::default()
        }
    }

    fn tell(&mut self, session: usize, report: SessionReport) {
        match &report {
            SessionReport::Read(read) => self.told.insert(session, read.clone()),
            _ => self.told.remove(&session),
        };
        self.observe(Observation { sessions: vec![(SESSIONS[session].into(), report)], ..Observation::default() });
    }

    fn pass(&mut self, span: Duration) {
        self.now = Moment { wall: self.now.wall.plus(span), steady: self.now.steady + span };
        self.observe(Observation::default());
    }

    fn observe(&mut self, observation: Observation) {
        let before: BTreeSet<Uuid> = self.copy.values().filter(|row| row.is_ended()).map(|row| row.id).collect();
        for change in reconcile(&mut self.state, observation, self.now).list {
            match change {
                Change::Row(row) => _ = self.copy.insert(row.id, Conversation::clone(&row)),
                Change::Removed { id, .. } => _ = self.copy.remove(&id),
            }
        }
        self.check_truth(&before);
    }

    /// Nothing is idle or ended unless a recent, successful read says so.
    fn check_truth(&mut self, ended_before: &BTreeSet<Uuid>) {
        let current = |session: &usize| {
            self.told.get(session).filter(|read| self.now.wall.since(read.at) <= Duration::from_secs(10))
        };
        let seen: Vec<&Sighting> = [0, 1].iter().filter_map(current).flat_map(|read| &read.sightings).collect();
        assert_eq!(self.copy.len(), self.state.rows.len());
        for stored in self.state.rows.values() {
            let row = &stored.conversation;
            assert!(!row.differs_from(&self.copy[&row.id]), "a change was not announced");
            let is_it = |pane: &&&Sighting| match &row.native_session_id {
                Some(id) => pane.reported.as_ref().is_some_and(|reported| reported.value == *id),
                None => pane.reported.is_none() && pane.foreground.as_ref() == Some(&stored.pids),
            };
            let mut panes = seen.iter().filter(is_it);
            match row.status {
                Status::Idle => assert!(
                    row.availability == Availability::Live
                        && panes.any(|pane| !pane.unobserved && matches!(&*pane.status, "idle" | "done"))
                ),
                Status::Ended if !ended_before.contains(&row.id) => {
                    assert!(
                        panes.next().is_none()
                            && current(&SESSIONS.iter().position(|name| *name == stored.session).unwrap()).is_some()
                    );
                }
                Status::Ended | Status::Unknown => {}
                Status::Working | Status::Blocked => {
                    assert!(row.availability == Availability::Live && panes.next().is_some())
                }
            }
            for name in [row.id.to_string(), row.path.clone()].into_iter().chain(row.aliases.clone()) {
                let earlier = self.promised.insert(name, row.native_session_id.clone()).flatten();
                assert!(earlier.is_none() || earlier == row.native_session_id, "a name changed its meaning");
            }
        }
    }

    fn take(&mut self, step: Step) {
        let number = self.next();
        match step {
            Step::Create(session, native) => self.agents.push(Agent {
                pid: number,
                session,
                pane: number % 5,
                terminal: number,
                native,
                status: "idle",
                is_restored: false,
            }),
            Step::Close(at) if at < self.agents.len() => _ = self.agents.remove(at),
            Step::Move(at) if at < self.agents.len() => self.agents[at].pane = number,
            Step::SetId(at, native) if at < self.agents.len() => self.agents[at].native = Some(native),
            Step::SetStatus(at, status) if at < self.agents.len() => {
                (self.agents[at].status, self.agents[at].is_restored) = (status, false)
            }
            Step::RestartHerdr(session) => {
                self.agents.retain(|agent| agent.session != session || agent.native.is_some());
                for at in 0..self.agents.len() {
                    let (number, agent) = (self.next(), &mut self.agents[at]);
                    if agent.session == session {
                        *agent =
                            Agent { pid: number, terminal: number, status: "idle", is_restored: true, ..agent.clone() };
                    }
                }
            }
            Step::RestartSidecar => {
                let stored = serde_json::to_string(&Snapshot::of(&self.state, BTreeMap::new())).unwrap();
                (self.state, self.now.steady, self.told, self.in_flight) =
                    (Self::fresh_state(), Duration::ZERO, BTreeMap::new(), BTreeMap::new());
                serde_json::from_str::<Snapshot>(&stored).unwrap().restore(&mut self.state, self.now.wall);
                self.copy = self.state.conversations().map(|row| (row.id, Conversation::clone(row))).collect();
                self.observe(Observation::default());
            }
            Step::SlowRead(session) => _ = self.in_flight.insert(session, self.read(session)),
            Step::Read(session) => {
                let read = self.in_flight.remove(&session).unwrap_or_else(|| self.read(session));
                self.tell(session, SessionReport::Read(read));
            }
            Step::Fail(session, how) => self.tell(session, SessionReport::Failed(how, Problem::new("x", "x"))),
            Step::Pass(millis) => self.pass(Duration::from_millis(millis)),
            _ => {}
        }
    }

    fn settle(&mut self) {
        for _ in 0..5 {
            (0..SESSIONS.len()).for_each(|session| self.take(Step::Read(session)));
            self.pass(Duration::from_secs(2));
        }
    }

    fn ended(&self) -> usize {
        self.state.conversations().filter(|row| row.is_ended()).count()
    }
}

proptest! {
    #![proptest_config(Config { cases: 300, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

    #[test]
    fn each_real_conversation_ends_up_with_one_row_and_every_name_still_resolves(steps in proptest::collection::vec(step(), 1..80)) {
        let mut run = Run::new();
        steps.into_iter().for_each(|step| run.take(step));
        run.settle();
        let real: BTreeSet<_> = run.agents.iter().map(|agent| agent.native.map(|native| native.to_string()).ok_or(agent.pid)).collect();
        let mut open: Vec<_> = run.state.rows.values().filter(|row| !row.conversation.is_ended()).map(|row| row.conversation.native_session_id.clone().ok_or(row.pids[0])).collect();
        open.sort();
        prop_assert_eq!(open, real.into_iter().collect::<Vec<_>>());
        for name in run.promised.keys() {
            let bearers = run.state.conversations().filter(|row| row.id.to_string() == *name || row.path == *name || row.aliases.contains(name));
            prop_assert_eq!(bearers.count(), 1, "{}", name);
        }
    }
}

#[test]
fn nothing_ends_for_five_seconds_after_a_reconnect() {
    let mut run = Run::new();
    [
        Step::Create(0, Some(1)),
        Step::Create(0, Some(2)),
        Step::Read(0),
        Step::Fail(0, Availability::Offline),
        Step::Close(0),
    ]
    .into_iter()
    .for_each(|step| run.take(step));
    for (millis, ended) in [(0, 0), (4900, 0), (200, 1)] {
        [Step::Pass(millis), Step::Read(0)].into_iter().for_each(|step| run.take(step));
        assert_eq!(run.ended(), ended);
    }
}

#[test]
fn an_agent_without_an_id_keeps_its_row_through_a_handoff_but_not_through_a_new_run() {
    let mut run = Run::new();
    [Step::Create(0, None), Step::Read(0)].into_iter().for_each(|step| run.take(step));
    run.agents[0].terminal = 99;
    run.settle();
    assert_eq!(run.state.rows.len(), 1);
    run.agents[0].pid = 99;
    run.settle();
    assert_eq!((run.state.rows.len(), run.ended()), (2, 1));
}

#[test]
fn ended_rows_are_kept_for_thirty_days_and_up_to_the_cap() {
    let mut run = Run::new();
    [Step::Create(0, Some(1)), Step::Read(0), Step::Close(0)].into_iter().for_each(|step| run.take(step));
    run.settle();
    let oldest = run.state.rows.values().next().unwrap().clone();
    for number in 1..=MAX_KEPT {
        let mut row = oldest.clone();
        let conversation = std::sync::Arc::make_mut(&mut row.conversation);
        (conversation.id, conversation.observed_at) = (Uuid::from_u128(number as u128), run.now.wall);
        run.state.rows.insert(conversation.id, row);
    }
    let mut kept_after = |days: u64| {
        let span = Duration::from_secs(days * 86_400);
        run.now = Moment { wall: run.now.wall.plus(span), steady: run.now.steady + span };
        reconcile(&mut run.state, Observation::default(), run.now);
        (run.state.rows.len(), run.state.rows.contains_key(&oldest.conversation.id))
    };
    assert_eq!([kept_after(29), kept_after(2)], [(MAX_KEPT, false), (0, false)]);
}
