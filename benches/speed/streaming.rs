//! What ten agents cost that stream to one device, and whether they delay a status.

use std::{
    io::BufRead,
    sync::{
        atomic::{AtomicBool, Ordering},
        mpsc,
    },
    thread,
    time::{Duration, Instant},
};

use jiff::Timestamp;

use crate::{
    control::{between, next_with, print},
    measure::{cpu, millis},
    support::{bridge::FakeBridge, device::*, *},
};

const AGENTS: usize = 10;
const DELTA_INTERVAL: Duration = Duration::from_millis(10);
const DELTAS_IN_AN_ANSWER: usize = 500;
const STATUS_CHANGES: usize = 200;

pub fn run() {
    let names: Vec<_> = (0..=AGENTS).map(|number| (format!("w1:p{number}"), format!("native{number}"))).collect();
    let lab = Lab::new(names.iter().map(|(pane, id)| FakePane::agent(pane, "copilot", "idle", Some(id))));
    lab.configure(DEVICES_CONFIG);
    let sidecar = lab.serve();
    let phone = lab.pair("Phone", &[]);
    let mut bridges: Vec<_> = names.iter().map(|(pane, id)| lab.bridge(pane, id).with_heartbeats()).collect();
    let mut changing = bridges.remove(0);
    println!("\n| Work | Median (ms) | 95th percentile (ms) |\n|---|---|---|");
    print("A status change, with nothing streaming", &status_delays(&phone, &mut changing));
    let [idle_cpu] = cpu([sidecar.pid()]);

    let is_done = &AtomicBool::new(false);
    let (delay_sender, delays) = mpsc::channel();
    let streaming_cpu = thread::scope(|scope| {
        for (bridge, (_, id)) in bridges.iter_mut().zip(&names[1..]) {
            let stream = phone.http.open("GET", &format!("/v1/conversations/{id}/live")).2;
            bridge.expect_switch(true);
            let delay_sender = delay_sender.clone();
            scope.spawn(move || time_deltas(stream, &delay_sender, is_done));
            scope.spawn(move || write_answers(bridge, is_done));
        }
        let [used] = cpu([sidecar.pid()]);
        print("The same, while ten agents stream", &status_delays(&phone, &mut changing));
        is_done.store(true, Ordering::Relaxed);
        used
    });
    let delays: Vec<f64> = delays.try_iter().collect();
    print(&format!("A delta, from its bridge until the device has it ({} of them)", delays.len()), &delays);
    println!("\nThe sidecar uses {idle_cpu:.2}% of a core at rest, and {streaming_cpu:.2}% while ten agents stream.");
}

/// Each delta is the time at which it was written.
fn write_answers(bridge: &mut FakeBridge, is_done: &AtomicBool) {
    let mut due = Instant::now();
    for count in (0..).take_while(|_| !is_done.load(Ordering::Relaxed)) {
        let text = format!("{} ", Timestamp::now());
        if count % DELTAS_IN_AN_ANSWER == 0 {
            bridge.live(json!({ "type": "start", "id": count.to_string(), "text": text, "lacks_beginning": false }));
        } else {
            bridge.live(json!({ "type": "delta", "text": text }));
        }
        due += DELTA_INTERVAL;
        thread::sleep(due.saturating_duration_since(Instant::now()));
    }
}

fn time_deltas(stream: impl BufRead, delays: &mpsc::Sender<f64>, is_done: &AtomicBool) {
    for line in stream.lines().map(Result::unwrap).take_while(|_| !is_done.load(Ordering::Relaxed)) {
        let received_at = Timestamp::now();
        let Some(data) = line.strip_prefix("data: ") else { continue };
        let event: Value = data.parse().unwrap();
        for written_at in event["text"].as_str().unwrap_or_default().split_whitespace() {
            delays.send(between(written_at.parse().unwrap(), received_at)).unwrap();
        }
    }
}

fn status_delays(phone: &Phone, bridge: &mut FakeBridge) -> Vec<f64> {
    let mut events = phone.http.open("GET", "/v1/events").2;
    next_with(&mut events, "snapshot");
    let change = |round: usize| {
        // The pause varies, so that the samples do not line up with the deltas.
        thread::sleep(Duration::from_micros(50_000 + round as u64 * 1370 % 10_000));
        let (turn, status) =
            if round.is_multiple_of(2) { (Some(round.to_string()), "working") } else { (None, "idle") };
        millis(|| {
            bridge.state(json!({ "turn": turn }));
            next_with(&mut events, &format!(r#""status":"{status}""#));
        })
    };
    (0..STATUS_CHANGES).map(change).collect()
}
