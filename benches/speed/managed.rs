//! Managed agents: the queue, and what `ask` adds to a real agent in real herdr.

use std::time::Duration;

use crate::{
    harness::*,
    measure::{cpu, median, millis},
};

const ROUNDS: usize = 5;

pub fn run() {
    println!("\n| Managed agents | Median (ms) |\n|---|---|");
    time_slot_handover();
    time_ask();
    time_long_queue();
}

/// Polls quickly, because the longer pauses of the tests' `until` would add to the measurement.
fn spin(mut is_done: impl FnMut() -> bool) {
    while !is_done() {
        std::thread::sleep(Duration::from_millis(2));
    }
}

fn time_slot_handover() {
    let fixture = ManagedFixture::new("max = 1\nagent = 'sleep'");
    let ids: Vec<String> = (0..=ROUNDS).map(|_| fixture.launch(&["--", "600"])).collect();
    fixture.row(&ids[0], json!({ "phase": "starting" }));
    let mut samples = Vec::new();
    for pair in ids.windows(2) {
        let file = |id: &str, extension: &str| fixture.state.join(format!("managed/{id}.{extension}"));
        spin(|| !file(&pair[0], "launch").exists());
        let _kill = fixture.spawn(&["kill", &pair[0]]);
        spin(|| read_json(file(&pair[0], "json"))["agent"]["phase"] == "ended");
        samples.push(millis(|| spin(|| !file(&pair[1], "launch").exists())));
    }
    println!("| From a freed slot to the next agent's launch | {:.1} |", median(samples));
}

fn time_ask() {
    let fixture = ManagedFixture::new("");
    fixture.ok(&["control", "enable", "claude", "--yes"]);
    let mut asked = Vec::new();
    let mut by_hand = Vec::new();
    for round in 0..ROUNDS {
        let answer = format!("word{round}");
        asked.push(millis(|| {
            assert!(fixture.ask(AgentKind::Claude, &format!("say: {answer}")).wait().unwrap().success())
        }));
        until(|| fixture.panes(), Vec::is_empty);
        let mut pane = String::new();
        by_hand.push(millis(|| {
            let agent = fixture.open(AgentKind::Claude, &format!("claude 'say: {answer}'"));
            spin(|| agent.screen().lines().any(|line| line.contains(&answer) && !line.contains("say:")));
            pane = agent.pane;
        }));
        fixture.call("pane.close", json!({ "pane_id": pane }));
    }
    println!("| `ask` of Claude Code | {:.1} |", median(asked));
    println!("| The same start and turn by hand, with its bridge | {:.1} |", median(by_hand));
}

fn time_long_queue() {
    let lab = Lab::new([]).with("PATH", "/usr/bin:/bin");
    lab.configure("[managed]\nmax = 0\nagent = 'sleep'");
    let sidecar = lab.serve();
    let mut queued = 0;
    for count in [100, 1000] {
        let runs: Vec<f64> = (queued..count).map(|_| millis(|| lab.ok(&["run"]))).collect();
        queued = count;
        println!("| `run`, with up to {count} queued | {:.1} |", median(runs));
        println!("| `ls` of {count} queued | {:.1} |", median((0..ROUNDS).map(|_| millis(|| lab.text(&["ls"])))));
    }
    let [load] = cpu([sidecar.pid()]);
    println!("\nWith {queued} queued, the sidecar uses {load:.2}% of a core.");
}
