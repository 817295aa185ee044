//! The state of a fault run: one agent of each kind, and the history of what has been done to them.

use std::path::Path;

use jiff::Timestamp;

use super::{
    act::{self, Act, tags_in},
    check::{Breach, History, check},
    client::is_asking,
    doors::{Door, Doors},
    records::Records,
    store,
};
use crate::real_agents::{control::bridged, harness::*};
use crate::support::clock::FakedSidecar;

pub struct Seat<'desk> {
    pub agent: Agent<'desk>,
    pub id: String,
    pub session: String,
    /// After this many more rounds another agent takes its place.
    pub rounds_left: Option<u8>,
}

pub struct Stage<'desk> {
    pub desk: &'desk Desk,
    pub doors: &'desk Doors,
    pub seats: Vec<Seat<'desk>>,
    pub history: History,
    /// The last sidecar that was started with a fake clock. A later fault may have killed it.
    pub faked_sidecar: Option<FakedSidecar>,
    tags_given: usize,
}

impl<'desk> Seat<'desk> {
    fn take(desk: &'desk Desk, kind: Kind) -> Self {
        let (agent, id) = bridged(desk, kind);
        // Codex asks questions only in plan mode, and its daemon learns the mode from a turn that is typed.
        if kind == Kind::Codex {
            agent.submit("/plan");
            agent.shows("Plan mode");
            agent.chat("Planning");
        }
        let session = desk.row(&id, json!({}))["native_session_id"].as_str().unwrap().to_owned();
        Self { agent, id, session, rounds_left: None }
    }
}

impl<'desk> Stage<'desk> {
    pub fn new(desk: &'desk Desk, doors: &'desk Doors, kinds: &[Kind]) -> Self {
        let seats = kinds.iter().map(|kind| Seat::take(desk, *kind)).collect();
        Self { desk, doors, seats, history: History::default(), faked_sidecar: None, tags_given: 0 }
    }

    pub fn next_tag(&mut self) -> String {
        self.tags_given += 1;
        act::tag(self.tags_given)
    }

    /// The tags of the acts that clients are still trying, which the history does not have yet.
    pub fn unfinished_tags(&self) -> impl Iterator<Item = String> + use<> {
        (self.history.acts.len() + 1..=self.tags_given).map(act::tag)
    }

    pub fn row(&self, seat: usize) -> Value {
        self.desk.row(&self.seats[seat].id, json!({}))
    }

    /// Tries an act once, on what the agent's row shows now. Returns the act's tag.
    pub fn perform(&mut self, seat: usize, make: impl FnOnce(&Value, &str) -> Act) -> String {
        self.perform_through(Door::Socket, seat, make)
    }

    pub fn perform_through(&mut self, door: Door, seat: usize, make: impl FnOnce(&Value, &str) -> Act) -> String {
        let tag = self.next_tag();
        let mut act = make(&self.row(seat), &tag);
        act.replies.push(self.doors.knock(door, &act, None));
        self.history.acts.push(act);
        tag
    }

    /// Presses Enter if the agent shows a dialog. The dialog belongs to the newest prompt on the screen.
    pub fn answer_at_the_desk(&mut self, seat: usize) {
        let agent = &self.seats[seat].agent;
        let screen = agent.screen();
        if ["1. Yes", "1. Red", "❯ Red"].iter().any(|choice| screen.contains(choice)) {
            self.history.desk_answers.extend(tags_in(&screen).pop());
            agent.press(&["enter"]);
        }
    }

    pub fn note_death(&mut self, seat: usize) {
        self.history.deaths.push((Some(self.seats[seat].session.clone()), Timestamp::now()));
    }

    /// Replaces the agents that have no rounds left. In the last round, it replaces all that have a limit.
    pub fn end_round(&mut self, is_last: bool) {
        let is_due = |seat: &Seat| seat.rounds_left.is_some_and(|rounds| rounds == 0 || is_last);
        let due: Vec<usize> = (0..self.seats.len()).filter(|seat| is_due(&self.seats[*seat])).collect();
        // A herdr that was killed restores its panes as it last saved them, and gives their later ids out again.
        for pane in self.desk.call("session.snapshot", json!({}))["snapshot"]["panes"].as_array().unwrap() {
            if !self.seats.iter().any(|seat| !is_due(seat) && pane["pane_id"] == seat.agent.pane) {
                real::request(self.desk.herdr.socket(), "pane.close", json!({ "pane_id": pane["pane_id"] }));
            }
        }
        for seat in &mut self.seats {
            seat.rounds_left = seat.rounds_left.map(|rounds| rounds.saturating_sub(1));
        }
        for seat in due {
            self.note_death(seat);
            self.seats[seat] = Seat::take(self.desk, self.seats[seat].agent.kind);
        }
    }

    /// Answers every request and releases every queue, until the agents have nothing left to do.
    pub fn drain(&mut self) {
        for seat in 0..self.seats.len() {
            let is_at_rest = |row: &Value| includes(row, &json!({ "status": "idle", "queued_prompts": [] }));
            until(|| self.help_along(seat), is_at_rest);
            // A prompt that the agent has taken, and has yet to record, comes before this one.
            let last = self.perform(seat, |row, tag| Act::prompt(row, tag, &format!("say: {tag}"), "queue"));
            until(|| self.help_along(seat), |row| is_at_rest(row) && row["last_message"] == last.as_str());
        }
        for run in self.history.acts.iter().filter(|act| act.method == "agent.run") {
            if self.doors.receipt(&run.tag).is_some() {
                let is_over = |row: &Value| row["exit_reason"].is_string();
                until(|| self.desk.row(&run.tag, json!({})), is_over);
            }
        }
    }

    fn help_along(&mut self, seat: usize) -> Value {
        let row = self.row(seat);
        if is_asking(&row) && row["requests"][0]["answerable"] == true {
            self.perform(seat, |_, tag| Act::response(&row, tag, true));
        } else if row["status"] == "blocked" {
            self.answer_at_the_desk(seat);
        } else if row["queued_prompts"][0]["held"] == true {
            self.perform(seat, |row, tag| Act::prompt(row, tag, &format!("say: {tag}"), "queue"));
        }
        row
    }

    pub fn breaches(&mut self) -> Vec<Breach> {
        for act in &mut self.history.acts {
            act.last_receipt = self.doors.receipt(&act.tag);
        }
        check(&self.history, &Records::read(self.desk))
    }
}

impl Drop for Stage<'_> {
    /// Timing differs between two runs of one seed, so a failure's evidence is kept.
    fn drop(&mut self) {
        if !std::thread::panicking() {
            return;
        }
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(self.desk.home.file_name().unwrap());
        write(folder.join("history.txt"), format!("{:#?}", self.history));
        let logs = Records::read(self.desk).conversations.into_iter().map(|record| record.path);
        if let Ok(audit) = self.desk.command(&["--json", "audit", "-n", "100000"]).output() {
            write(folder.join("audit.json"), audit.stdout);
        }
        for path in logs.chain(store::files(&self.desk.state)).chain([self.desk.state.join("spyglass.log")]) {
            let copy = folder.join(path.strip_prefix(&self.desk.home).unwrap());
            write(copy, std::fs::read(&path).unwrap_or_default());
        }
        eprintln!("The history and the records are in {}", folder.display());
    }
}
