//! Measures one busy agent's disk writes beside many ended rows, and the latency of its events, also over a slow link.

use std::time::{Duration, Instant};

use crate::{
    measure::{median, millis, pause, percentile},
    support::*,
    testbed::until_event,
};

const WINDOW: Duration = Duration::from_secs(60);
const HALF_A_TURN: Duration = Duration::from_millis(250);
/// A filter that passes at most 64,000 bytes a second.
const SLOW_LINK: &str = "python3 -c '
import os, sys, time
while chunk := os.read(0, 6400):
    time.sleep(len(chunk) / 64000)
    sys.stdout.buffer.write(chunk)
    sys.stdout.flush()'";

/// One Copilot conversation, its process, and this many ended rows. The sidecar is stopped.
fn lab(ended: usize) -> (Lab, Process) {
    let lab = Lab::new([FakePane::agent("w1:p1", "copilot", "idle", Some("busy"))]);
    lab.herdr.state().forgets_requests = true;
    lab.prompt("busy", "Run the tests and fix whatever fails, then say what you changed.");
    lab.answer("busy", &"The tests pass now. ".repeat(8));
    let agent = lab.spawn_owner("w1:p1", "busy");
    lab.add_ended_rows(ended);
    (lab, agent)
}

/// A sidecar with no agent of its own, whose peer's replies pass through `filter`.
fn follower_of(far: &Lab, filter: &str) -> Lab {
    let near = Lab::new([]);
    let command = near
        .script("peer", &format!("{} --home {} --no-start rpc | {filter}", binary().display(), far.state.display()));
    near.configure(&format!("[[peers]]\nname = \"far\"\ncommand = {}", json!([command])));
    near
}

fn count(lab: &Lab, query: &str) -> usize {
    lab.http().ok(&format!("/v1/conversations?{query}"))["conversations"].as_array().unwrap().len()
}

pub fn written_megabytes(sidecar: &Process) -> f64 {
    let counters = std::fs::read_to_string(format!("/proc/{}/io", sidecar.pid())).unwrap();
    counters.lines().find_map(|line| line.strip_prefix("write_bytes: ")).unwrap().parse::<f64>().unwrap() / 1e6
}

pub fn run() {
    turn_ends();
    // Both measurements mostly sleep, so they can run at the same time.
    std::thread::scope(|scope| {
        scope.spawn(writes);
        slow_link();
    });
}

fn writes() {
    let (plain, _agent) = lab(3000);
    let (publishing, _its_agent) = lab(3000);
    let folder = publishing.home.join("folder");
    publishing.configure(&format!("[t3code]\npublish = {}", json!(folder)));
    let follower = follower_of(&plain, "cat");
    let sidecars = [&plain, &publishing, &follower].map(Lab::serve);
    let pages = || std::fs::read_dir(folder.join("conversations")).map_or(0, Iterator::count);
    while pages() <= 3000 || count(&follower, "all=true") <= 3000 {
        std::thread::sleep(Duration::from_secs(2));
    }
    std::thread::sleep(Duration::from_secs(5));
    let before = sidecars.each_ref().map(written_megabytes);
    let began = Instant::now();
    while began.elapsed() < WINDOW {
        for step in [Lab::prompt, Lab::answer] {
            for lab in [&plain, &publishing] {
                step(lab, "busy", &format!("A message, {:?} after the start.", began.elapsed()));
            }
            std::thread::sleep(HALF_A_TURN);
        }
    }
    println!("\n| With 3,000 ended rows and two turns a second | Written (MB a minute) |\n|---|---|");
    for (at, name) in ["The sidecar", "With the folder published", "A sidecar that follows it"].iter().enumerate() {
        println!("| {name} | {:.1} |", written_megabytes(&sidecars[at]) - before[at]);
    }
}

fn turn_ends() {
    let (lab, _agent) = lab(0);
    let _sidecar = lab.serve();
    let mut stream = lab.http().open("GET", "/v1/events?all=false").2;
    let mut samples = Vec::new();
    for round in 0..30 {
        pause(round);
        lab.prompt("busy", "go");
        until_event(&mut stream, "w1:p1", "working");
        lab.answer("busy", "done");
        samples.push(millis(|| until_event(&mut stream, "w1:p1", "idle")));
    }
    let worst = percentile(&samples, 95);
    println!("\nA turn's end reaches a client in {:.1} ms; {worst:.1} ms at the 95th percentile.", median(samples));
}

fn slow_link() {
    let (far, _agent) = lab(5000);
    let _far_sidecar = far.serve();
    let near = follower_of(&far, SLOW_LINK);
    let began = Instant::now();
    let _sidecar = near.serve();
    eventually(|| count(&near, "status=idle") == 1);
    let open_after = began.elapsed().as_secs_f64();
    let mut lapses = 0;
    while count(&near, "all=true") <= 5000 {
        lapses += 1 - count(&near, "status=idle");
        std::thread::sleep(Duration::from_secs(2));
    }
    let all_after = began.elapsed().as_secs_f64();
    println!(
        "At 64 KB/s a peer's open row is live after {open_after:.1} s, and its 5,000 ended rows are there after {all_after:.0} s."
    );
    println!("Meanwhile the open row was not live in {lapses} looks.");
}
