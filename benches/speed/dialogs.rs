//! Times the dialogs that only a screen shows, on real agents in real herdr.

use std::{thread, time::Duration};

use jiff::Timestamp;

use crate::{
    control::{between, next_with, print},
    harness::{device::DEVICES_CONFIG, *},
    measure::{millis, pause},
};

const ROUNDS: usize = 15;
const SCREEN_POLL_INTERVAL: Duration = Duration::from_millis(5);
const PLAN: &str = r"say: <proposed_plan>\n# Plan\n- Step one\n</proposed_plan>";

pub fn run() {
    assert!(std::env::var_os("HERDR_BIN").is_some(), "this part needs HERDR_BIN, and claude and codex on PATH");
    println!("\n| A screen dialog | Median (ms) | 95th percentile (ms) |\n|---|---|---|");
    measure(AgentKind::Codex, PLAN, "Implement this plan?", "No, stay in Plan mode");
    measure(AgentKind::Claude, "/model", "Select model", "Opus");
}

/// `typed` opens the dialog that has `title`, and `row` is chosen in it.
fn measure(kind: AgentKind, typed: &str, title: &str, row: &str) {
    let fixture = AgentFixture::new();
    fixture.configure(DEVICES_CONFIG);
    fixture.ok(&["setup"]);
    fixture.ok(&["control", "enable", kind.name(), "--yes"]);
    let phone = fixture.pair("Phone", &["--control"]);
    let agent = fixture.start(kind);
    if kind == AgentKind::Codex {
        agent.submit("/plan");
        agent.shows("Plan mode");
    }
    let mut arrived = Vec::new();
    let mut answered = Vec::new();
    for round in 0..ROUNDS {
        agent.row(json!({ "status": "idle", "requests": [] }));
        agent.type_text(typed);
        pause(round);
        let mut stream = phone.http.open("GET", "/v1/events").2;
        let (drawn_at, (received_at, line)) = thread::scope(|scope| {
            let receiving = scope.spawn(|| next_with(&mut stream, r#""kind":"dialog""#));
            agent.press(&["enter"]);
            while !agent.screen().contains(title) {
                thread::sleep(SCREEN_POLL_INTERVAL);
            }
            (Timestamp::now(), receiving.join().unwrap())
        });
        arrived.push(between(drawn_at, received_at));
        let event: Value = serde_json::from_str(line.trim_start_matches("data: ")).unwrap();
        let request = &event["conversation"]["requests"][0];
        let options = request["questions"][0]["options"].as_array().unwrap();
        let label = options.iter().find(|option| option.as_str().unwrap().starts_with(row)).unwrap();
        // A phone's buttons take no tap for 600 ms.
        pause(round);
        pause(round);
        let answer = json!({
            "command_id": round.to_string(), "target": event["conversation"]["id"], "request_id": request["id"],
            "decision": "answer", "answers": [[label]],
        });
        let send = || assert_includes(&phone.try_act("request.respond", answer).json(), json!({ "state": "applied" }));
        answered.push(millis(send));
    }
    print(&format!("\"{title}\" in {}, from being drawn until a device has it", kind.name()), &arrived);
    print("Its answer, from the device's POST until it is `applied`", &answered);
}
