//! The state of a fault run: one agent of each kind, and the history of what has been done to them.

use std::path::Path;

use jiff::Timestamp;

use super::{
    act::{self, Act, tags_in},
    agent_logs::AgentLogs,
    check::{History, Violation, check},
    client::has_described_request,
    store,
    transports::{Transport, Transports},
};
use crate::real_agents::{control::start_bridged, harness::*};
use crate::support::clock::FakeClockSidecar;

pub struct AgentSlot<'fixture> {
    pub agent: Agent<'fixture>,
    pub id: String,
    pub session: String,
    /// After this many more rounds another agent takes its place.
    pub rounds_left: Option<u8>,
}

pub struct FaultRun<'fixture> {
    pub fixture: &'fixture AgentFixture,
    pub transports: &'fixture Transports,
    pub slots: Vec<AgentSlot<'fixture>>,
    pub history: History,
    /// The last sidecar that was started with a fake clock. A later fault may have killed it.
    pub fake_clock_sidecar: Option<FakeClockSidecar>,
    tags_given: usize,
}

impl<'fixture> AgentSlot<'fixture> {
    fn start(fixture: &'fixture AgentFixture, kind: AgentKind) -> Self {
        let (agent, id) = start_bridged(fixture, kind);
        // Codex asks questions only in plan mode, and its daemon learns the mode from a turn that is typed.
        if kind == AgentKind::Codex {
            agent.submit("/plan");
            agent.shows("Plan mode");
            agent.chat("Planning");
        }
        Self::of(fixture, agent, id)
    }

    pub fn of(fixture: &AgentFixture, agent: Agent<'fixture>, id: String) -> Self {
        let session = fixture.row(&id, json!({}))["native_session_id"].as_str().unwrap().to_owned();
        Self { agent, id, session, rounds_left: None }
    }
}

impl<'fixture> FaultRun<'fixture> {
    pub fn new(fixture: &'fixture AgentFixture, transports: &'fixture Transports, kinds: &[AgentKind]) -> Self {
        let slots = kinds.iter().map(|kind| AgentSlot::start(fixture, *kind)).collect();
        Self { fixture, transports, slots, history: History::default(), fake_clock_sidecar: None, tags_given: 0 }
    }

    pub fn next_tag(&mut self) -> String {
        self.tags_given += 1;
        act::tag(self.tags_given)
    }

    /// The tags of the acts that clients are still trying, which the history does not have yet.
    pub fn unfinished_tags(&self) -> impl Iterator<Item = String> + use<> {
        (self.history.acts.len() + 1..=self.tags_given).map(act::tag)
    }

    pub fn row(&self, slot: usize) -> Value {
        self.fixture.row(&self.slots[slot].id, json!({}))
    }

    /// Tries an act once, on what the agent's row shows now. Returns the act's tag.
    pub fn perform(&mut self, slot: usize, make: impl FnOnce(&Value, &str) -> Act) -> String {
        self.perform_through(Transport::Socket, slot, make)
    }

    pub fn perform_through(
        &mut self,
        transport: Transport,
        slot: usize,
        make: impl FnOnce(&Value, &str) -> Act,
    ) -> String {
        let tag = self.next_tag();
        let mut act = make(&self.row(slot), &tag);
        act.replies.push(self.transports.send_act(transport, &act, None));
        self.history.acts.push(act);
        tag
    }

    /// Presses Enter if the agent shows a dialog. The dialog belongs to the newest prompt on the screen.
    pub fn answer_in_terminal(&mut self, slot: usize) {
        let agent = &self.slots[slot].agent;
        let screen = agent.screen();
        if ["1. Yes", "1. Red", "❯ Red"].iter().any(|choice| screen.contains(choice)) {
            self.history.terminal_answers.extend(tags_in(&screen).pop());
            agent.press(&["enter"]);
        }
    }

    pub fn record_death(&mut self, slot: usize) {
        let died_at = self.broke_at(slot).unwrap_or_else(Timestamp::now);
        self.history.deaths.push((Some(self.slots[slot].session.clone()), died_at));
    }

    /// The agent's own log decides this, so that a row that wrongly says `agent_broken` excuses nothing.
    fn broke_at(&self, slot: usize) -> Option<Timestamp> {
        AgentLogs::read(self.fixture).of(&self.slots[slot].session)?.broke_at
    }

    /// Replaces the agents that have broken down or have no rounds left, and in the last round all that have a limit.
    pub fn end_round(&mut self, is_last: bool) {
        for slot in 0..self.slots.len() {
            if self.broke_at(slot).is_some() {
                self.slots[slot].rounds_left = Some(0);
            }
        }
        let is_due = |slot: &AgentSlot| slot.rounds_left.is_some_and(|rounds| rounds == 0 || is_last);
        let due: Vec<usize> = (0..self.slots.len()).filter(|slot| is_due(&self.slots[*slot])).collect();
        // A herdr that was killed restores its panes as it last saved them, and gives their later ids out again.
        for pane in self.fixture.call("session.snapshot", json!({}))["snapshot"]["panes"].as_array().unwrap() {
            if !self.slots.iter().any(|slot| !is_due(slot) && pane["pane_id"] == slot.agent.pane) {
                real::request(self.fixture.herdr.socket(), "pane.close", json!({ "pane_id": pane["pane_id"] }));
            }
        }
        for slot in &mut self.slots {
            slot.rounds_left = slot.rounds_left.map(|rounds| rounds.saturating_sub(1));
        }
        for slot in due {
            self.record_death(slot);
            self.slots[slot] = AgentSlot::start(self.fixture, self.slots[slot].agent.kind);
        }
    }

    /// Answers every request and releases every queue, until the agents have nothing left to do.
    pub fn drain(&mut self) {
        for slot in 0..self.slots.len() {
            let is_at_rest = |row: &Value| includes(row, &json!({ "status": "idle", "queued_prompts": [] }));
            until(|| self.unblock(slot), is_at_rest);
            // A prompt that the agent has taken, and has yet to record, comes before this one.
            let last = self.perform(slot, |row, tag| Act::prompt(row, tag, &format!("say: {tag}"), "queue"));
            until(|| self.unblock(slot), |row| is_at_rest(row) && row["last_message"] == last.as_str());
        }
        for run in self.history.acts.iter().filter(|act| act.method == "agent.run") {
            if self.transports.receipt(&run.tag).is_some() {
                let is_over = |row: &Value| row["exit_reason"].is_string();
                until(|| self.fixture.row(&run.tag, json!({})), is_over);
            }
        }
    }

    fn unblock(&mut self, slot: usize) -> Value {
        let row = self.row(slot);
        if row["control"]["reason"] == "agent_broken" {
            self.end_round(true);
        } else if has_described_request(&row) && row["requests"][0]["answerable"] == true {
            self.perform(slot, |_, tag| Act::response(&row, tag, true));
        } else if row["status"] == "blocked" {
            self.answer_in_terminal(slot);
        } else if row["queued_prompts"][0]["held"] == true {
            self.perform(slot, |row, tag| Act::prompt(row, tag, &format!("say: {tag}"), "queue"));
        }
        row
    }

    pub fn violations(&mut self) -> Vec<Violation> {
        for act in &mut self.history.acts {
            act.last_receipt = self.transports.receipt(&act.tag);
        }
        check(&self.history, &AgentLogs::read(self.fixture))
    }
}

impl Drop for FaultRun<'_> {
    /// Timing differs between two runs of one seed, so a failure's evidence is kept.
    fn drop(&mut self) {
        if !std::thread::panicking() {
            return;
        }
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(self.fixture.home.file_name().unwrap());
        write(folder.join("history.txt"), format!("{:#?}", self.history));
        let logs = AgentLogs::read(self.fixture).conversations.into_iter().map(|record| record.path);
        if let Ok(audit) = self.fixture.command(&["--json", "audit", "-n", "100000"]).output() {
            write(folder.join("audit.json"), audit.stdout);
        }
        for path in logs.chain(store::files(&self.fixture.state)).chain([self.fixture.state.join("spyglass.log")]) {
            let copy = folder.join(path.strip_prefix(&self.fixture.home).unwrap());
            write(copy, std::fs::read(&path).unwrap_or_default());
        }
        eprintln!("The history and the records are in {}", folder.display());
    }
}
