//! How time and memory grow with the work.

use std::time::Duration;

use crate::{
    measure::{cpu, median, megabytes, millis},
    support::*,
    testbed::{Testbed, until_event},
};

const CHANGES: usize = 15;
const SETTLE_TIME: Duration = Duration::from_secs(25);

/// Prints one row of the table, for a sidecar that runs as a plugin.
fn report(name: &str, testbed: &Testbed, subscribers: usize) {
    let lab = testbed.lab();
    let mut sidecar = None;
    let start = millis(|| sidecar = Some(lab.serve()));
    let pid = sidecar.as_ref().unwrap().pid();
    let http = lab.http();
    let mut streams: Vec<_> = (0..subscribers).map(|_| http.open("GET", "/v1/events?all=false").2).collect();
    std::thread::sleep(SETTLE_TIME);
    let [own, herdr] = cpu([pid, testbed.herdr_pid().unwrap_or(pid)]);
    let changes = testbed.time_changes(CHANGES, |pane, status| {
        for stream in &mut streams {
            until_event(stream, pane, status);
        }
    });
    let change = median(changes);
    let memory = megabytes(pid, "RssAnon");
    let list = median((0..5).map(|_| millis(|| http.get("/v1/conversations?all=true"))));
    let herdr = testbed.herdr_pid().map_or("-".to_owned(), |_| format!("{herdr:.1}"));
    println!(
        "| {name}, on {} | {start:.0} | {change:.1} | {list:.1} | {memory:.1} | {own:.2} | {herdr} |",
        testbed.name()
    );
    lab.ok(&["stop"]);
}

pub fn run() {
    println!(
        "\n| Load | Start (ms) | Status change to the last subscriber (ms) | Full list (ms) | Private memory (MB) | Own CPU (%) | herdr's whole CPU (%) |"
    );
    println!("|---|---|---|---|---|---|---|");
    let plugin = |mut testbed: Testbed| {
        testbed.set_plugin(true);
        testbed
    };
    let few = plugin(Testbed::new(20));
    report("20 agents, 1 subscriber", &few, 1);
    report("20 agents, 100 subscribers", &few, 100);
    let share_of_few = time_herdr_alone(&few);
    few.grow_transcript(0, 1_000_000_000);
    let searches = searches(&few);
    drop(few);
    let many = plugin(Testbed::new(200));
    report("200 agents, 1 subscriber", &many, 1);
    let share_of_many = time_herdr_alone(&many);
    drop(many);
    report("1 agent and 5,000 ended rows", &plugin(with_ended_rows(5000)), 1);
    println!("\n{share_of_few}\n{share_of_many}");
    println!(
        "\n| Search over 1 GB | Time (ms) | Matches | Complete | Peak memory (MB) |\n|---|---|---|---|---|\n{searches}"
    );
}

/// Times herdr alone, with no sidecar, on the calls that a start and a status change need.
fn time_herdr_alone(testbed: &Testbed) -> String {
    let snapshot = median((0..3).map(|_| millis(|| testbed.call("session.snapshot", json!({})))));
    let probe = |(pane, _): &(String, String)| millis(|| testbed.call("pane.process_info", json!({ "pane_id": pane })));
    let probes = median(testbed.agents.iter().map(probe)) * testbed.agents.len() as f64;
    let change =
        median(testbed.time_changes(CHANGES, |pane, _| drop(testbed.call("agent.get", json!({ "target": pane })))));
    format!(
        "With {} agents, herdr alone takes {snapshot:.0} ms for a snapshot, {probes:.0} ms to name every pane's processes, \
         and {change:.1} ms to take a status and say it.",
        testbed.agents.len()
    )
}

fn with_ended_rows(count: usize) -> Testbed {
    let mut testbed = Testbed::stand_in();
    testbed.add_agent(false);
    let lab = testbed.lab();
    // Tags are off, because herdr would replay their events during the measurement.
    lab.configure("[herdr]\ntags = false");
    let pane =
        |number| FakePane::agent(&format!("w9:p{number}"), "claude", "idle", Some(&uuid::Uuid::new_v4().to_string()));
    lab.herdr.state().panes.extend((0..count).map(pane));
    let rows = |status| {
        lab.http().ok(&format!("/v1/conversations?status={status}"))["conversations"].as_array().unwrap().len()
    };
    eventually(|| rows("idle") > count);
    lab.herdr.state().panes.truncate(1);
    eventually(|| rows("ended") == count);
    lab.ok(&["stop"]);
    testbed
}

fn searches(testbed: &Testbed) -> String {
    let search = |(name, query): (&str, &str)| {
        let sidecar = testbed.lab().serve();
        let http = testbed.lab().http();
        let mut found = Value::Null;
        let took = median((0..3).map(|_| millis(|| found = http.ok(&format!("/v1/search?q={query}")))));
        let matches = found["matches"].as_array().unwrap().len();
        let peak = megabytes(sidecar.pid(), "VmHWM");
        format!("| {name} | {took:.0} | {matches} | {} | {peak:.1} |\n", found["complete"])
    };
    [
        ("A word that is nowhere", "zebra"),
        ("A word in every message", "fox"),
        ("A word in every record but no message", "sidechain"),
    ]
    .map(search)
    .concat()
}
