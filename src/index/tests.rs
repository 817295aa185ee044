//! A model of a herdr, its agents, their files and a peer, run against `reconcile` with lost, repeated and late reads.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed},
};
use uuid::Uuid;

use super::{
    changes::RowChange, clock::ClockReading, expiry::MAX_KEPT, paths_and_aliases::MAX_ALIASES, reconcile::reconcile,
    row::LocalRow, snapshot::IndexSnapshot, state::IndexState,
};
use crate::{
    model::*,
    observation::{
        Activity, AgentPane, FileEvidence, FileFacts, Holder, ManagedInfo, ManagedSnapshot, Observation, PeerReport,
        ReportedSession, SessionRead, SessionReport,
    },
};

const SESSIONS: [&str; 2] = ["default", "work"];

#[derive(Clone, Debug)]
struct ModelAgent {
    /// One run of one agent.
    pid: u32,
    session: usize,
    pane: u32,
    terminal: u32,
    /// What herdr has on record.
    native: Option<u8>,
    /// The conversation that it really has, and its state, where its own files say.
    own: Option<(u8, Status)>,
    status: &'static str,
    is_restored: bool,
}

#[derive(Clone, Debug)]
enum ModelStep {
    Create(usize, Option<u8>),
    Close(usize),
    Move(usize),
    SetId(usize, u8),
    SetStatus(usize, &'static str),
    Hold(usize, u8, Status),
    /// From now on, changes to transcripts are not read; or are again.
    SlowFiles(bool),
    /// The peer's rows, by number, and whether those are all.
    PeerSeen(BTreeMap<u8, Status>, bool),
    PeerLost(Availability),
    RestartHerdr(usize),
    RestartSidecar,
    /// A read that arrives at once. A change without one is a lost event; two in a row are a repeated one.
    Read(usize),
    /// A read that is made now and arrives before the session's next.
    SlowRead(usize),
    Fail(usize, Availability),
    Pass(u64),
}

fn step() -> impl Strategy<Value = ModelStep> {
    let session = 0..SESSIONS.len();
    let agent = 0..8usize;
    let native = 0..6u8;
    let own = || proptest::sample::select(vec![Status::Idle, Status::Working, Status::Blocked]);
    let peer_rows = proptest::collection::btree_map(0..4u8, prop_oneof![own(), Just(Status::Ended)], 0..4);
    prop_oneof![
        3 => (agent.clone(), native.clone(), own()).prop_map(|(agent, native, status)| ModelStep::Hold(agent, native, status)),
        1 => any::<bool>().prop_map(ModelStep::SlowFiles),
        2 => (peer_rows, any::<bool>()).prop_map(|(rows, is_whole)| ModelStep::PeerSeen(rows, is_whole)),
        1 => proptest::sample::select(vec![Availability::Stale, Availability::Offline]).prop_map(ModelStep::PeerLost),
        3 => (session.clone(), proptest::option::of(native.clone())).prop_map(|(session, native)| ModelStep::Create(session, native)),
        1 => agent.clone().prop_map(ModelStep::Close),
        1 => agent.clone().prop_map(ModelStep::Move),
        2 => (agent.clone(), native).prop_map(|(agent, native)| ModelStep::SetId(agent, native)),
        2 => (agent, proptest::sample::select(vec!["idle", "done", "working", "blocked", "novel"])).prop_map(|(agent, status)| ModelStep::SetStatus(agent, status)),
        1 => session.clone().prop_map(ModelStep::RestartHerdr),
        1 => Just(ModelStep::RestartSidecar),
        8 => session.clone().prop_map(ModelStep::Read),
        2 => session.clone().prop_map(ModelStep::SlowRead),
        2 => (session, proptest::sample::select(vec![Availability::Stale, Availability::Offline])).prop_map(|(session, how)| ModelStep::Fail(session, how)),
        3 => (0..12_000u64).prop_map(ModelStep::Pass),
    ]
}

#[derive(Default)]
struct IndexModel {
    agents: Vec<ModelAgent>,
    counter: u32,
    state: IndexState,
    now: ClockReading,
    in_flight: BTreeMap<usize, SessionRead>,
    /// What the index was last told by each session, if that was a successful read.
    told: BTreeMap<usize, SessionRead>,
    slow_since: Option<Time>,
    /// What the index was last told of the files, and by the peer if that was its rows.
    evidence: FileEvidence,
    peer_said: BTreeMap<Uuid, Status>,
    /// A subscriber's copy, made from the changes alone.
    copy: BTreeMap<Uuid, Conversation>,
    /// Each id and path that was ever shown, and the native id that it last stood for.
    promised: BTreeMap<String, Option<NativeId>>,
}

impl IndexModel {
    fn new() -> Self {
        let now = ClockReading { wall: Time::from_millis(1_800_000_000_000).unwrap(), steady: Duration::ZERO };
        Self { state: Self::fresh_state(), now, ..Self::default() }
    }

    fn fresh_state() -> IndexState {
        let mut state = IndexState::new(Environment { id: "env".into(), ..Environment::default() }, ["box".to_owned()]);
        state.expect_sessions(SESSIONS.map(|name| (name.to_owned(), name.into())).into());
        state
    }

    fn next(&mut self) -> u32 {
        self.counter += 1;
        self.counter
    }

    fn read(&self, session: usize) -> SessionRead {
        let pane = |agent: &ModelAgent| AgentPane {
            location: Location {
                herdr_session: SESSIONS[session].into(),
                pane_id: format!("w1:p{}", agent.pane).into(),
                terminal_id: agent.terminal.to_string().into(),
                ..Location::default()
            },
            provider: "copilot".into(),
            has_reader: true,
            reported: agent.native.map(|native| ReportedSession {
                agent: "copilot".into(),
                value: native.to_string(),
                path: None,
            }),
            status: agent.status.into(),
            unobserved: agent.is_restored,
            foreground: Some(vec![agent.pid]),
            ..AgentPane::default()
        };
        let panes: Vec<_> = self.agents.iter().filter(|agent| agent.session == session).map(pane).collect();
        SessionRead {
            at: self.now.wall,
            terminals: panes.iter().map(|seen| seen.location.terminal_id.clone()).collect(),
            panes,
            ..SessionRead::default()
        }
    }

    fn scan(&self) -> FileEvidence {
        let mut evidence = FileEvidence {
            alive: self.agents.iter().map(|agent| (agent.pid, Default::default())).collect(),
            ..FileEvidence::default()
        };
        for agent in &self.agents {
            let Some((native, status)) = agent.own else { continue };
            let key = ConversationKey::new("copilot", &native.to_string());
            evidence.holders.push(Holder { key: key.clone(), pid: agent.pid, ancestors: Vec::new() });
            let activity = Some(Activity { status, ..Activity::default() });
            let revision = Some(status.to_string());
            evidence
                .facts
                .insert(key, FileFacts { activity, revision, unread_since: self.slow_since, ..FileFacts::default() });
        }
        evidence
    }

    fn tell_of_peer(&mut self, rows: &BTreeMap<u8, Status>, is_whole: bool) {
        self.peer_said = rows.iter().map(|(number, status)| (Uuid::from_u128((*number).into()), *status)).collect();
        let row = |(id, status): (&Uuid, &Status)| Conversation {
            id: *id,
            environment_id: "far".into(),
            status: *status,
            availability: Availability::Live,
            ..Conversation::default()
        };
        let environment = Environment { id: "far".into(), ..Environment::default() };
        let state = EnvironmentState { environment, availability: Availability::Live, ..EnvironmentState::default() };
        let conversations = self.peer_said.iter().map(row).map(Into::into).collect();
        let before = self.state.peers[0].rows.len();
        let report =
            PeerReport::Seen { listing: Listing { conversations, environments: vec![state], seq: 0 }, is_whole };
        self.observe(Some(Observation::Peer { name: "box".into(), report }));
        let after = self.state.peers[0].rows.len();
        assert!(if is_whole { after == rows.len() } else { after >= before }, "only a whole list removes a row");
    }

    fn tell(&mut self, session: usize, report: SessionReport) {
        match &report {
            SessionReport::Read(read) => self.told.insert(session, read.clone()),
            _ => self.told.remove(&session),
        };
        self.evidence = self.scan();
        self.observe(Some(Observation::Local {
            reports: vec![(SESSIONS[session].into(), report)],
            evidence: self.evidence.clone(),
        }));
    }

    fn pass(&mut self, span: Duration) {
        self.now = ClockReading { wall: self.now.wall.plus(span), steady: self.now.steady + span };
        self.observe(None);
    }

    fn observe(&mut self, observation: Option<Observation>) {
        let before: BTreeSet<Uuid> = self.copy.values().filter(|row| row.is_ended()).map(|row| row.id).collect();
        for change in reconcile(&mut self.state, observation, self.now).list {
            match change {
                RowChange::Row(row) => {
                    self.copy.insert(row.id, Conversation::clone(&row));
                }
                RowChange::Removed { id, .. } => {
                    self.copy.remove(&id);
                }
            }
        }
        self.check_copy();
        self.check_statuses(&before);
    }

    /// Each change was announced, and a peer's row says what the peer last said, or nothing.
    fn check_copy(&self) {
        assert_eq!(self.copy.len(), self.state.conversations().count());
        assert!(self.state.conversations().all(|row| !row.differs_from(&self.copy[&row.id])));
        for row in &self.state.peers[0].rows {
            match self.peer_said.get(&row.id) {
                Some(status) => assert_eq!(row.status, *status),
                None => assert!(matches!(row.status, Status::Unknown | Status::Ended)),
            }
        }
    }

    /// Nothing is idle or ended unless a recent, successful read says so, or the current record of a live agent.
    fn check_statuses(&mut self, ended_before: &BTreeSet<Uuid>) {
        let current = |session: &usize| {
            self.told.get(session).filter(|read| self.now.wall.since(read.at) <= Duration::from_secs(10))
        };
        let seen: Vec<&AgentPane> = [0, 1].iter().filter_map(current).flat_map(|read| &read.panes).collect();
        for stored in self.state.rows.values() {
            let row = &stored.conversation;
            let holder =
                |pane: &AgentPane| self.evidence.holders.iter().find(|it| pane.foreground == Some(vec![it.pid]));
            let is_it = |pane: &&&AgentPane| match holder(pane).map(|it| it.key.clone()).or(pane.reported_key()) {
                Some(key) => Some(key) == row.key(),
                None => row.key().is_none() && pane.foreground.as_ref() == Some(&stored.pids),
            };
            let mut panes = seen.iter().filter(is_it);
            let facts = row.key().and_then(|key| self.evidence.facts.get(&key));
            let is_behind =
                facts.and_then(|facts| facts.unread_since).is_some_and(|at| self.now.wall.since(at).as_secs() > 0);
            let own = facts.and_then(|facts| Some(facts.activity.as_ref()?.status));
            assert!(row.availability == Availability::Live || matches!(row.status, Status::Unknown | Status::Ended));
            match row.status {
                Status::Unknown => {}
                Status::Ended if ended_before.contains(&row.id) => assert_eq!(own, None),
                Status::Ended => {
                    let session = SESSIONS.iter().position(|name| *name == stored.session).unwrap();
                    assert!(own.is_none() && panes.next().is_none() && current(&session).is_some());
                }
                status if row.status_source == Source::Provider => assert!(own == Some(status) && !is_behind),
                Status::Idle => {
                    assert!(
                        own.is_none() && panes.any(|pane| !pane.unobserved && matches!(&*pane.status, "idle" | "done"))
                    );
                }
                Status::Working | Status::Blocked => assert!(panes.next().is_some()),
            }
            for name in [row.id.to_string(), row.path.to_string()].into_iter().chain(row.aliases.clone()) {
                let earlier = self.promised.insert(name, row.native_session_id.clone()).flatten();
                assert!(earlier.is_none() || earlier == row.native_session_id, "a name changed its meaning");
            }
        }
    }

    fn take(&mut self, step: ModelStep) {
        let number = self.next();
        match step {
            ModelStep::Create(session, native) => self.agents.push(ModelAgent {
                pid: number,
                session,
                pane: number % 5,
                terminal: number,
                native,
                own: None,
                status: "idle",
                is_restored: false,
            }),
            ModelStep::Close(at) if at < self.agents.len() => {
                self.agents.remove(at);
            }
            ModelStep::Move(at) if at < self.agents.len() => self.agents[at].pane = number,
            ModelStep::SetId(at, native) if at < self.agents.len() => self.agents[at].native = Some(native),
            ModelStep::SetStatus(at, status) if at < self.agents.len() => {
                self.agents[at].status = status;
                self.agents[at].is_restored = false;
            }
            ModelStep::Hold(at, native, status) if at < self.agents.len() => {
                self.agents[at].own = Some((native, status))
            }
            ModelStep::SlowFiles(are_slow) => self.slow_since = are_slow.then_some(self.now.wall),
            ModelStep::PeerSeen(rows, is_whole) => self.tell_of_peer(&rows, is_whole),
            ModelStep::PeerLost(how) => {
                self.peer_said.clear();
                let report = PeerReport::Lost(how, Problem::new("x", "x"));
                self.observe(Some(Observation::Peer { name: "box".into(), report }));
            }
            ModelStep::RestartHerdr(session) => self.restart_herdr(session),
            ModelStep::RestartSidecar => self.restart_sidecar(),
            ModelStep::SlowRead(session) => {
                self.in_flight.insert(session, self.read(session));
            }
            ModelStep::Read(session) => {
                let read = self.in_flight.remove(&session).unwrap_or_else(|| self.read(session));
                self.tell(session, SessionReport::Read(read));
            }
            ModelStep::Fail(session, how) => self.tell(session, SessionReport::Failed(how, Problem::new("x", "x"))),
            ModelStep::Pass(millis) => self.pass(Duration::from_millis(millis)),
            _ => {}
        }
    }

    fn restart_herdr(&mut self, session: usize) {
        self.agents.retain(|agent| agent.session != session || agent.native.is_some());
        for agent in self.agents.iter_mut().filter(|agent| agent.session == session) {
            self.counter += 1;
            let number = self.counter;
            *agent =
                ModelAgent { pid: number, terminal: number, own: None, status: "idle", is_restored: true, ..*agent };
        }
    }

    fn restart_sidecar(&mut self) {
        let stored = serde_json::to_string(&IndexSnapshot::of(&self.state)).unwrap();
        self.state = Self::fresh_state();
        self.now.steady = Duration::ZERO;
        self.told.clear();
        self.in_flight.clear();
        self.peer_said.clear();
        self.evidence = FileEvidence::default();
        serde_json::from_str::<IndexSnapshot>(&stored).unwrap().restore(&mut self.state, self.now.wall);
        self.copy = self.state.conversations().map(|row| (row.id, Conversation::clone(row))).collect();
        self.observe(None);
    }

    fn take_all(&mut self, steps: impl IntoIterator<Item = ModelStep>) {
        for step in steps {
            self.take(step);
        }
    }

    fn settle(&mut self) {
        for _ in 0..5 {
            self.take_all((0..SESSIONS.len()).map(ModelStep::Read));
            self.pass(Duration::from_secs(2));
        }
    }

    fn only_row(&self) -> &Conversation {
        assert_eq!(self.state.rows.len(), 1);
        &self.state.rows.values().next().unwrap().conversation
    }

    fn ended(&self) -> usize {
        self.state.conversations().filter(|row| row.is_ended()).count()
    }
}

proptest! {
    #![proptest_config(Config { cases: 300, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

    #[test]
    fn each_real_conversation_ends_up_with_one_row_and_every_name_still_resolves(steps in proptest::collection::vec(step(), 1..80)) {
        let mut run = IndexModel::new();
        run.take_all(steps);
        run.settle();
        let real: BTreeSet<_> = run.agents.iter().map(|agent| agent.own.map(|own| own.0).or(agent.native).map(|native| NativeId::from(native.to_string())).ok_or(agent.pid)).collect();
        let mut open: Vec<_> = run.state.rows.values().filter(|row| !row.conversation.is_ended()).map(|row| row.conversation.native_session_id.clone().ok_or_else(|| row.pids[0])).collect();
        open.sort();
        prop_assert_eq!(open, real.into_iter().collect::<Vec<_>>());
        for name in run.promised.keys() {
            let bearers = run.state.conversations().filter(|row| row.id.to_string() == *name || row.path.as_str() == name || row.aliases.contains(name));
            prop_assert_eq!(bearers.count(), 1, "{}", name);
        }
    }
}

#[test]
fn nothing_ends_for_five_seconds_after_a_reconnect() {
    let mut run = IndexModel::new();
    run.take_all([
        ModelStep::Create(0, Some(1)),
        ModelStep::Create(0, Some(2)),
        ModelStep::Read(0),
        ModelStep::Fail(0, Availability::Offline),
        ModelStep::Close(0),
    ]);
    for (millis, ended) in [(0, 0), (4900, 0), (200, 1)] {
        run.take_all([ModelStep::Pass(millis), ModelStep::Read(0)]);
        assert_eq!(run.ended(), ended);
    }
}

#[test]
fn an_agent_without_an_id_keeps_its_row_through_a_handoff_but_not_through_a_new_run() {
    let mut run = IndexModel::new();
    run.take_all([ModelStep::Create(0, None), ModelStep::Read(0)]);
    run.agents[0].terminal = 99;
    run.settle();
    assert_eq!(run.state.rows.len(), 1);
    run.agents[0].pid = 99;
    run.settle();
    assert_eq!((run.state.rows.len(), run.ended()), (2, 1));
}

#[test]
fn ended_rows_are_kept_for_thirty_days_and_up_to_the_cap() {
    let mut run = IndexModel::new();
    run.take_all([ModelStep::Create(0, Some(1)), ModelStep::Read(0), ModelStep::Close(0)]);
    run.settle();
    let oldest = run.state.rows.values().next().unwrap().clone();
    for number in 1..=MAX_KEPT {
        let mut row = oldest.clone();
        let conversation = std::sync::Arc::make_mut(&mut row.conversation);
        conversation.id = Uuid::from_u128(number as u128);
        conversation.observed_at = run.now.wall;
        run.state.rows.insert(conversation.id, row);
    }
    let mut kept_after = |days: u64| {
        let span = Duration::from_secs(days * 86_400);
        run.now = ClockReading { wall: run.now.wall.plus(span), steady: run.now.steady + span };
        reconcile(&mut run.state, None, run.now);
        (run.state.rows.len(), run.state.rows.contains_key(&oldest.conversation.id))
    };
    assert_eq!([kept_after(29), kept_after(2)], [(MAX_KEPT, false), (0, false)]);
}

#[test]
fn a_read_from_within_the_grace_proves_no_end_when_it_is_repeated_after_it() {
    let mut run = IndexModel::new();
    run.take_all([ModelStep::Create(0, Some(1)), ModelStep::Create(0, Some(2)), ModelStep::Read(0)]);
    run.take_all([
        ModelStep::Fail(0, Availability::Offline),
        ModelStep::Close(0),
        ModelStep::Read(0),
        ModelStep::Pass(4000),
    ]);
    run.take_all([ModelStep::SlowRead(0), ModelStep::Pass(1200), ModelStep::Read(0)]);
    assert_eq!(run.ended(), 0);
    run.take(ModelStep::Read(0));
    assert_eq!(run.ended(), 1);
}

#[test]
fn after_a_suspend_the_past_is_not_live() {
    let mut run = IndexModel::new();
    run.take_all([ModelStep::Create(0, Some(1)), ModelStep::Read(0)]);
    let read_at = run.now.wall;
    // The steady clock stands still meanwhile.
    run.now.wall = read_at.plus(Duration::from_secs(11));
    run.observe(None);
    let row = run.only_row();
    assert_eq!((row.status, row.availability, row.observed_at), (Status::Unknown, Availability::Stale, read_at));
}

#[test]
fn an_own_state_that_cannot_be_read_is_withdrawn_and_only_herdrs_busy_states_stand_in() {
    let mut run = IndexModel::new();
    run.take_all([
        ModelStep::Create(0, Some(1)),
        ModelStep::Hold(0, 1, Status::Idle),
        ModelStep::SlowFiles(true),
        ModelStep::Read(0),
    ]);
    assert_eq!(run.only_row().status, Status::Idle);
    for (herdr, shown) in [("idle", Status::Unknown), ("working", Status::Working), ("blocked", Status::Blocked)] {
        run.take_all([ModelStep::Pass(600), ModelStep::SetStatus(0, herdr), ModelStep::Read(0)]);
        assert_eq!((run.only_row().status, run.only_row().provider_status), (shown, None));
    }
}

#[test]
fn nothing_ends_while_the_files_do_not_answer() {
    let mut run = IndexModel::new();
    run.take_all([
        ModelStep::Create(0, Some(1)),
        ModelStep::Read(0),
        ModelStep::Close(0),
        ModelStep::Read(0),
        ModelStep::Pass(6000),
    ]);
    let reports = vec![(SESSIONS[0].into(), SessionReport::Read(run.read(0)))];
    let evidence = FileEvidence { overdue_since: Some(run.now.wall), ..FileEvidence::default() };
    run.observe(Some(Observation::Local { reports, evidence }));
    assert_eq!(run.only_row().status, Status::Unknown);
    run.take(ModelStep::Read(0));
    assert_eq!(run.only_row().status, Status::Ended);
}

#[test]
fn a_turn_that_fell_between_two_looks_moves_the_age() {
    let mut run = IndexModel::new();
    run.take_all([
        ModelStep::Create(0, Some(1)),
        ModelStep::Hold(0, 1, Status::Idle),
        ModelStep::Read(0),
        ModelStep::Pass(5000),
    ]);
    let turn_ended_at = run.now.wall;
    let mut evidence = run.scan();
    let ended_at = Some(turn_ended_at);
    for facts in evidence.facts.values_mut() {
        facts.last_turn = Some(LastTurn { outcome: TurnOutcome::Completed, error: None, ended_at, prompt_id: None });
    }
    for _ in 0..2 {
        run.observe(Some(Observation::Local { reports: Vec::new(), evidence: evidence.clone() }));
        run.take(ModelStep::Pass(1000));
        assert_eq!(run.only_row().status_changed_at, turn_ended_at);
    }
}

#[test]
fn ended_rows_sit_out_a_restart_of_herdr_but_not_a_long_absence() {
    let mut run = IndexModel::new();
    run.take_all([ModelStep::Create(0, Some(1)), ModelStep::Read(0), ModelStep::Close(0)]);
    run.settle();
    let steps = [
        (ModelStep::Fail(0, Availability::Offline), Availability::Live),
        (ModelStep::Pass(11_000), Availability::Offline),
        (ModelStep::Read(0), Availability::Live),
    ];
    for (step, availability) in steps {
        run.take(step);
        assert_eq!(run.only_row().availability, availability);
    }
}

#[test]
fn a_conversation_that_is_resumed_again_and_again_keeps_its_newest_aliases() {
    let mut run = IndexModel::new();
    for _ in 0..MAX_ALIASES {
        run.take_all([ModelStep::Create(0, None), ModelStep::Read(0)]);
        let provisional = run.state.conversations().find(|row| row.native_session_id.is_none()).unwrap().id;
        run.take_all([ModelStep::SetId(0, 1), ModelStep::Read(0), ModelStep::Close(0)]);
        // A path that was given up may be given out again.
        run.promised.clear();
        assert!(run.only_row().aliases.contains(&provisional.to_string()));
    }
    assert_eq!(run.only_row().aliases.len(), MAX_ALIASES);
}

#[test]
fn a_killed_agent_whose_pane_is_still_on_record_has_not_moved_on() {
    let mut run = IndexModel::new();
    run.take(ModelStep::Create(0, Some(1)));
    let terminal = run.read(0).panes[0].location.terminal_id.clone();
    let report_managed = |run: &mut IndexModel, phase, exit_reason| {
        let info = ManagedInfo {
            path: "team/one".into(),
            provider: "copilot".into(),
            cwd: "/work".into(),
            phase,
            queue_position: None,
            parent_id: None,
            gc: Gc::Auto,
            exit_reason,
            failure: None,
            terminal: Some(terminal.clone()),
            is_at_dialog: false,
            resumes: None,
            worktree: None,
        };
        let snapshot = ManagedSnapshot {
            session: Some(SESSIONS[0].into()),
            by_id: [(Uuid::from_u128(1), info)].into(),
            ..ManagedSnapshot::default()
        };
        reconcile(&mut run.state, Some(Observation::Managed(snapshot)), run.now);
    };
    report_managed(&mut run, Phase::Running, None);
    run.take(ModelStep::Read(0));
    run.settle();

    // The manager's report arrives before herdr's next snapshot.
    report_managed(&mut run, Phase::Ended, Some(ExitReason::Killed));
    let row = run.only_row();
    assert_eq!((row.status, row.exit_reason), (Status::Ended, Some(ExitReason::Killed)));
    assert!(row.notes.is_empty(), "{:?}", row.notes);
}

#[test]
fn no_request_is_saved_since_its_screen_may_have_a_typed_secret() {
    let request = Request { kind: RequestKind::Dialog, text: "Token: hunter2".to_owned(), ..Request::default() };
    let question = Some(request.text.clone());
    let waiting_for = Some(WaitingFor { kind: WaitKind::Question, tool: None, command: None, question });
    let title = Some("Kept".to_owned());
    let row = Arc::new(Conversation { title, waiting_for, requests: vec![request], ..Conversation::default() });
    let mut state = IndexModel::fresh_state();
    state.rows.insert(row.id, LocalRow { conversation: row.clone(), ..LocalRow::default() });
    state.peers[0].rows.push(row);
    let saved = serde_json::to_string(&IndexSnapshot::of(&state)).unwrap();
    assert_eq!((saved.matches("Kept").count(), saved.matches("hunter2").count()), (2, 0));
}
