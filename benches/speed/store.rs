//! What a day's acts add to the memory, and to the cost of one more act.

use crate::{
    busy::written_megabytes,
    measure::{cpu_seconds, median, megabytes, millis},
    support::*,
};

const ROUNDS: usize = 200;

pub fn run() {
    println!("| Acts on record | Private memory (MB) | Resident memory (MB) | Time (ms) | CPU (ms) | Written (KB) |");
    println!("|---|---|---|---|---|---|");
    for count in [0, 2000, 20_000] {
        println!("| {count} | {} |", measure(count));
    }
}

/// Stores copies of one real act, with its two audit lines, as the files that the sidecar imports.
fn seed(lab: &Lab, count: usize) {
    for (file, lines_per_act) in [("commands.jsonl", 1), ("audit.jsonl", 2)] {
        let recorded = std::fs::read_to_string(fixture("format-1/0.2.0/state").join(file)).unwrap();
        let line = recorded.lines().rfind(|line| line.contains(r#""command_id":"sent""#)).unwrap();
        let copy = |number| format!("{}\n", line.replace(r#""sent""#, &format!(r#""{number}""#))).repeat(lines_per_act);
        write(lab.state.join(file), (0..count).map(copy).collect::<String>());
    }
}

/// Queues a prompt and cancels it, many times. Returns the table's columns, with costs for one act.
fn measure(count: usize) -> String {
    let lab = Lab::new([FakePane::agent("w1:p1", "copilot", "working", Some("native"))]);
    seed(&lab, count);
    let sidecar = lab.serve();
    let mut bridge = lab.bridge("w1:p1", "native").with_heartbeats();
    bridge.state(json!({ "turn": "t1" }));
    let mut connection = lab.spawn(&["control", "rpc"]);
    let mut act = |method: &str, params: Value| {
        millis(|| {
            connection.write_line(json!({ "id": 1, "method": method, "params": params }));
            assert!(connection.json()["error"].is_null());
        })
    };
    lab.row("native", json!({ "turn": { "id": "t1" } }));
    let pid = sidecar.pid();
    let (cpu_before, written_before) = (cpu_seconds(pid), written_megabytes(&sidecar));
    let mut times = Vec::new();
    for _ in 0..ROUNDS {
        let [prompt, cancel] = [uuid::Uuid::new_v4(), uuid::Uuid::new_v4()];
        times.push(act(
            "prompt.send",
            json!({ "command_id": prompt, "target": "native", "text": "Go on", "when": "queue" }),
        ));
        times.push(act(
            "prompt.cancel",
            json!({ "command_id": cancel, "target": "native", "prompt_command_id": prompt }),
        ));
    }
    let per_act = 1000.0 / times.len() as f64;
    let cpu = (cpu_seconds(pid) - cpu_before) * per_act;
    let written = (written_megabytes(&sidecar) - written_before) * per_act;
    let [private, resident] = ["RssAnon", "VmRSS"].map(|field| megabytes(pid, field));
    format!("{private:.1} | {resident:.0} | {:.1} | {cpu:.1} | {written:.0}", median(times))
}
