//! Everything that version 0.2.0 stored moves into the database, even if a crash interrupts the move.

use std::{fs, path::PathBuf};

use super::control;
use crate::support::{device::DEVICES_CONFIG, *};

const NATIVE_ID: &str = "c22a20ed-3219-412c-996e-b08df00f59b6";

fn recorded() -> PathBuf {
    fixture("format-1/0.2.0/state")
}

/// Copies the recorded files whose paths begin with one of these.
fn copy(lab: &Lab, prefixes: &[&str], change: impl Fn(String) -> String) {
    for (path, (bytes, _)) in files_in(&recorded()) {
        let relative = path.strip_prefix(recorded()).unwrap();
        if prefixes.iter().any(|prefix| relative.to_str().unwrap().starts_with(prefix)) {
            write(lab.state.join(relative), change(String::from_utf8(bytes).unwrap()));
        }
    }
}

/// The recorded Copilot is at a dialog, and the managed agent that runs holds the only slot.
fn lab() -> Lab {
    let lab =
        Lab::new([FakePane::agent("w1:p1", "copilot", "blocked", Some(NATIVE_ID))]).with("HERDR_BIN_PATH", "/no/herdr");
    let profile = "[[managed.profiles]]\nname = 'demo'\nagent = 'copilot'\ncwd = '~'";
    lab.configure(&format!("{DEVICES_CONFIG}[managed]\nmax = 1\n{profile}"));
    // The state was recorded on Linux and on a fixed day. Neither is under test, so both are replaced.
    let kind = Lab::new([]).environment_kind().to_string();
    let today = jiff::Timestamp::now().to_string()[..10].to_owned();
    let home = lab.home.to_str().unwrap();
    copy(&lab, &[""], |text| {
        text.replace("\"linux\"", &kind).replace("2026-12-31", &today).replace("/home/user", home)
    });
    lab
}

#[track_caller]
fn assert_fully_migrated(lab: &Lab) {
    for (id, method, state) in [
        ("sent", "prompt.send", "applied"),
        ("unconfirmed", "prompt.send", "unconfirmed"),
        ("queued", "prompt.send", "queued"),
        ("approved", "request.respond", "applied"),
        ("killed", "agent.kill", "applied"),
        ("asked", "agent.run", "applied"),
        ("promptless", "agent.run", "applied"),
        ("queued-run", "agent.run", "queued"),
        ("cancelled-run", "agent.run", "dropped"),
    ] {
        let receipt = control(lab, "command.get", json!({ "command_id": id }))["result"].take();
        assert_includes(&receipt, json!({ "method": method, "state": state }));
    }
    lab.row(NATIVE_ID, json!({ "queued_prompts": [{ "text": "say: queued by the phone" }] }));
    lab.row("waiting", json!({ "phase": "queued", "queue_position": 1 }));
    lab.row("kept", json!({ "phase": "running", "gc": "never" }));
    lab.row("asked", json!({ "exit_reason": "completed" }));
    let old_lines = fs::read_to_string(recorded().join("audit.jsonl")).unwrap();
    let summary = |line: &Value| [&line["event"], &line["who"], &line["command_id"]].map(Value::to_string);
    let expected: Vec<_> = old_lines.lines().map(|line| summary(&serde_json::from_str(line).unwrap())).collect();
    assert_eq!(lab.ok(&["audit"])["entries"].as_array().unwrap().iter().map(summary).collect::<Vec<_>>(), expected);
    let names: Vec<_> = files_in(&lab.state).into_keys().map(|path| path.display().to_string()).collect();
    assert!(
        !names.iter().any(|name| name.ends_with(".jsonl") || (name.contains("managed/") && name.ends_with(".json")))
    );
    assert!(names.iter().any(|name| name.ends_with(".launch")), "{names:?}");
}

#[test]
fn everything_opens_and_a_phone_that_was_paired_goes_on_acting() {
    let lab = lab();
    let _sidecar = lab.serve();
    assert_fully_migrated(&lab);
    assert_eq!(lab.ok(&["send", "w1:p1", "say: hello", "--command-id", "sent"])["state"], "applied");

    let address = read_json(lab.state.join("runtime.json"))["devices"].as_str().unwrap().replace("http://", "");
    let key = fs::read_to_string(fixture("format-1/0.2.0/device-key")).unwrap();
    let phone = http::Http { headers: vec![("Host".to_owned(), address.clone())], address }.bearer(key.trim());
    let run = json!({ "command_id": "queued-run", "profile": "demo", "name": "waiting", "text": "say: first prompt" });
    assert_eq!(phone.post("/v1/control/agent.run", run).json()["conversation"]["queue_position"], 1);

    let mut bridge = lab.bridge("w1:p1", NATIVE_ID);
    bridge.report_approvals(&[("a", "touch two.txt")]);
    let request = lab.row(NATIVE_ID, json!({ "requests": [{ "answerable": true }] }))["requests"][0]["id"].take();
    let approval = json!({ "command_id": "new", "target": NATIVE_ID, "request_id": request, "decision": "approve" });
    let approving = phone.send_post("/v1/control/request.respond", approval);
    lab.herdr.state().set_status("w1:p1", "idle");
    assert_eq!(bridge.apply(json!({}))["call"], "respond");
    assert_eq!(http::Response::read(approving).json()["state"], "applied");
    assert_eq!(bridge.next_call()["args"]["text"], "say: queued by the phone");
}

#[test]
fn a_crash_at_any_step_of_the_move_loses_and_doubles_nothing() {
    // The database was being created.
    let lab_before = lab();
    write(lab_before.state.join("state.db.new"), "half a file");
    assert_fully_migrated(&lab_before);

    // The content was committed, and all or some of the old files were still there.
    let lab = lab();
    let before = files_in(&lab.state);
    for leftovers in [&["commands", "managed", "audit"][..], &["audit"]] {
        lab.ok(&["start"]);
        lab.ok(&["stop"]);
        for (path, (bytes, _)) in &before {
            let relative = path.strip_prefix(&lab.state).unwrap().to_str().unwrap();
            if leftovers.iter().any(|prefix| relative.starts_with(prefix)) {
                write(path, bytes);
            }
        }
        assert_fully_migrated(&lab);
    }
}

#[test]
fn a_sidecar_that_is_killed_as_it_writes_the_database_loses_nothing() {
    for file in ["state.db.new", "state.db-journal"] {
        let lab = lab();
        let sidecar = lab.spawn(&["serve"]);
        let deadline = std::time::Instant::now() + TEST_TIMEOUT;
        while !lab.state.join(file).exists() && !lab.state.join("runtime.json").exists() {
            assert!(std::time::Instant::now() < deadline);
            std::thread::yield_now();
        }
        drop(sidecar);
        assert_fully_migrated(&lab);
    }
}

#[test]
fn files_with_a_byte_order_mark_crlf_and_a_torn_line_read_like_clean_ones() {
    let lab = lab();
    copy(&lab, &["commands", "audit"], |text| {
        format!("\u{feff}{}\r\n{{\"format\":1,\"rec", text.replace('\n', "\r\n"))
    });
    assert_fully_migrated(&lab);
    assert_includes(&lab.ok(&["status"])["problems"], json!([{ "kind": "damaged_file" }]));
}
