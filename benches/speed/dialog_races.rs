//! Counts how often a key reaches the wrong thing when someone at the terminal acts during a device's answer.
//!
//! The dialog is Claude Code's picker of models, because the screen says afterwards which row was chosen.

use std::{fs, thread, time::Duration};

use rustix::process::{Pid, Signal, kill_process};

use crate::{
    harness::{
        device::{DEVICES_CONFIG, Phone},
        *,
    },
    measure::{millis, pause},
};

const TRIES: usize = 200;
const TITLE: &str = "Select model";
/// After each exit, whatever a shell would have been given goes to a file.
const AGENT_LOOP: &str =
    "while :; do claude; stty raw -echo; timeout --foreground 2 cat >../leaked; stty sane; clear; done";

#[derive(Clone, Copy, Debug, PartialEq)]
enum AtTerminal {
    Nothing,
    MovesPointer,
    Answers,
    EndsAgent,
}

#[derive(Default)]
struct Counts {
    tries: usize,
    applied: usize,
    stray_arrows: usize,
    wrong_choices: usize,
    wrongly_applied: usize,
}

struct Race<'a> {
    fixture: &'a AgentFixture,
    agent: Agent<'a>,
    phone: Phone,
}

pub fn run() {
    assert!(std::env::var_os("HERDR_BIN").is_some(), "this part needs HERDR_BIN, and claude on PATH");
    let fixture = AgentFixture::new();
    fixture.configure(DEVICES_CONFIG);
    fixture.ok(&["setup"]);
    let phone = fixture.pair("Phone", &["--control"]);
    let race = Race { agent: fixture.start_with(AgentKind::Claude, AGENT_LOOP), fixture: &fixture, phone };
    let undisturbed = (0..5).map(|round| race.play(round, AtTerminal::Nothing, Duration::ZERO, &mut Counts::default()));
    let window = undisturbed.max().unwrap();
    println!(
        "\nThe terminal acts within {} ms of the device's POST, which is how long an answer takes.\n",
        window.as_millis()
    );
    println!(
        "| At the terminal | Tries | `applied` | An arrow went astray | The choosing key did | `applied`, but not chosen |"
    );
    println!("|---|---|---|---|---|---|");
    let kinds = [AtTerminal::EndsAgent, AtTerminal::Answers, AtTerminal::MovesPointer];
    for (first, kind) in kinds.into_iter().enumerate() {
        let mut counts = Counts::default();
        for round in (first..TRIES).step_by(kinds.len()) {
            // Multiples of the golden ratio cover the window evenly, in no order.
            race.play(TRIES + round, kind, window.mul_f64((round as f64 * 0.618_034).fract()), &mut counts);
        }
        let Counts { tries, applied, stray_arrows, wrong_choices, wrongly_applied } = counts;
        println!("| {kind:?} | {tries} | {applied} | {stray_arrows} | {wrong_choices} | {wrongly_applied} |");
    }
}

impl Race<'_> {
    /// Returns how long the answer took.
    fn play(&self, round: usize, kind: AtTerminal, delay: Duration, counts: &mut Counts) -> Duration {
        self.agent.row(json!({ "status": "idle", "requests": [] }));
        self.agent.submit("/model");
        let row = self.agent.row(json!({ "requests": [{ "kind": "dialog", "answerable": true }] }));
        let question = &row["requests"][0]["questions"][0];
        // The row is two or three away from the pointer, and never the default, which shares a model with another.
        let is_low = ["Sonnet", "Haiku"].iter().any(|name| question["default"].as_str().unwrap().starts_with(name));
        let model = if is_low { "Opus" } else { "Sonnet" };
        let answer = json!({
            "command_id": round.to_string(), "target": row["id"], "request_id": row["requests"][0]["id"],
            "decision": "answer", "answers": [[model]],
        });
        pause(round);
        pause(round);
        let mut is_applied = false;
        let agent_pid = self.agent_pid();
        let phone = &self.phone;
        let send = || is_applied = phone.try_act("request.respond", answer).json()["state"] == "applied";
        let took = thread::scope(|scope| {
            let answering = scope.spawn(|| millis(send));
            thread::sleep(delay);
            self.disturb(kind, round, agent_pid);
            answering.join().unwrap()
        });
        counts.tries += 1;
        counts.applied += usize::from(is_applied);
        if kind == AtTerminal::EndsAgent {
            self.count_after_exit(model, is_applied, counts);
        } else {
            self.count_on_screen(model, is_applied, counts);
        }
        Duration::from_secs_f64(took / 1000.0)
    }

    fn disturb(&self, kind: AtTerminal, round: usize, agent_pid: Pid) {
        match kind {
            AtTerminal::Nothing => {}
            // The picker takes these for up and down. Unlike the arrows, they recall no prompt once it has closed.
            AtTerminal::MovesPointer => self.agent.press(&[if round.is_multiple_of(2) { "j" } else { "k" }]),
            AtTerminal::Answers => self.agent.press(&["enter"]),
            AtTerminal::EndsAgent => {
                kill_process(agent_pid, Signal::KILL).unwrap();
            }
        }
    }

    fn agent_pid(&self) -> Pid {
        let reply = self.fixture.call("pane.process_info", json!({ "pane_id": self.agent.pane }));
        let pid = &reply["process_info"]["foreground_processes"][0]["pid"];
        Pid::from_raw(pid.as_i64().unwrap().try_into().unwrap()).unwrap()
    }

    fn count_after_exit(&self, model: &str, is_applied: bool, counts: &mut Counts) {
        thread::sleep(Duration::from_millis(500));
        let leaked = fs::read_to_string(self.fixture.home.join("leaked")).unwrap();
        let screen = self.agent.screen();
        counts.stray_arrows += usize::from(["[A", "[B", "OA", "OB"].iter().any(|arrow| leaked.contains(arrow)));
        counts.wrong_choices += usize::from(leaked.contains('s'));
        counts.wrongly_applied +=
            usize::from(is_applied && !chosen_by_us(&screen).is_some_and(|it| it.contains(model)));
        self.agent.screen_until(|screen| !screen.contains(TITLE) && !screen.contains("/model"));
        self.agent.wait_until_ready();
    }

    fn count_on_screen(&self, model: &str, is_applied: bool, counts: &mut Counts) {
        thread::sleep(Duration::from_millis(500));
        let screen = self.agent.screen();
        if screen.contains(TITLE) {
            counts.wrongly_applied += usize::from(is_applied);
            return self.agent.press_until("esc", |screen| !screen.contains(TITLE));
        }
        let typed = screen.lines().rev().find_map(|line| line.strip_prefix('❯')).unwrap_or_default().trim();
        let chosen = chosen_by_us(&screen);
        counts.stray_arrows += usize::from(typed.contains("/model"));
        counts.wrong_choices += usize::from(typed.ends_with('s') || chosen.is_some_and(|line| !line.contains(model)));
        counts.wrongly_applied += usize::from(is_applied && !chosen.is_some_and(|line| line.contains(model)));
        if !typed.is_empty() {
            self.agent.press(&["ctrl+e", "ctrl+u"]);
            thread::sleep(Duration::from_millis(300));
        }
    }
}

/// The line that reports the newest choice, if that was made with our key and not with the terminal's Enter.
fn chosen_by_us(screen: &str) -> Option<&str> {
    screen.lines().rfind(|line| line.contains('⎿')).filter(|line| line.contains("this session"))
}
