//! What does not count against a managed agent's time, and what keeps it from being closed. All of these need real herdr.

use std::{io::Read, process::Stdio};

use jiff::{SignedDuration, Timestamp};
use rustix::process::{Pid, Signal, kill_process};

use super::{control::wait_for_request, harness::*};

/// Returns once the sidecar has observed the agent again after this much time. The time itself is what is tested.
fn let_time_pass(fixture: &ManagedFixture, id: &str, seconds: i64) -> Value {
    let deadline = Timestamp::now() + SignedDuration::from_secs(seconds);
    let is_late = |row: &Value| row["observed_at"].as_str().unwrap().parse::<Timestamp>().unwrap() > deadline;
    until(|| fixture.row(id, json!({})), |row| is_late(row) || row["status"] == "ended")
}

#[test]
#[ignore = "needs the agent CLIs on PATH, and real herdr"]
fn on_real_herdr_a_timeout_runs_neither_at_a_dialog_nor_in_sleep() {
    let fixture = ManagedFixture::new("agent = 'claude'");
    let id = fixture.launch(&["--timeout", "25s", "--gc", "never", "-p", "run: touch notes.txt"]);
    let request_id = wait_for_request(&fixture, &id, json!({}));
    assert_eq!(let_time_pass(&fixture, &id, 27)["status"], "blocked");
    fixture.ok(&["approve", &id, "--request", &request_id]);
    fixture.row(&id, json!({ "status": "idle" }));

    let sidecar = Pid::from_raw(fixture.ok(&["status"])["pid"].as_i64().unwrap().try_into().unwrap()).unwrap();
    kill_process(sidecar, Signal::STOP).unwrap();
    let wake_at = Timestamp::now() + SignedDuration::from_secs(27);
    eventually(|| Timestamp::now() > wake_at);
    kill_process(sidecar, Signal::CONT).unwrap();
    assert_eq!(let_time_pass(&fixture, &id, 1)["phase"], "running");
    fixture.row(&id, json!({ "exit_reason": "timeout" }));
}

#[test]
#[ignore = "needs the agent CLIs on PATH, and real herdr"]
fn on_real_herdr_a_pane_that_a_client_shows_is_neither_parked_nor_reaped() {
    let fixture = ManagedFixture::new("agent = 'claude'\npark_after = '2s'\nreap_after = '2s'");
    let id = fixture.launch(&["-p", "run: touch notes.txt"]);
    let request_id = wait_for_request(&fixture, &id, json!({}));
    fixture.ok(&["focus", &id]);

    let (mut screen, terminal) = pty::open();
    let size = rustix::termios::Winsize { ws_row: 40, ws_col: 120, ws_xpixel: 0, ws_ypixel: 0 };
    rustix::termios::tcsetwinsize(&terminal, size).unwrap();
    let stream = || Stdio::from(terminal.try_clone().unwrap());
    let mut herdr = fixture.program(std::env::var_os("HERDR_BIN").unwrap());
    herdr.args(["--session", "spyglass"]).env_remove("HERDR_SOCKET_PATH");
    let mut client = herdr.stdin(stream()).stdout(stream()).stderr(stream()).spawn().unwrap();
    let mut drawn = Vec::new();
    while !String::from_utf8_lossy(&drawn).contains("notes.txt") {
        let mut buffer = [0; 4096];
        let length = screen.read(&mut buffer).unwrap();
        drawn.extend(&buffer[..length]);
    }
    std::thread::spawn(move || std::io::copy(&mut screen, &mut std::io::sink()));

    fixture.ok(&["approve", &id, "--request", &request_id]);
    fixture.row(&id, json!({ "status": "idle" }));
    let phase = let_time_pass(&fixture, &id, 8)["phase"].take();
    client.kill().unwrap();
    client.wait().unwrap();
    assert_eq!(phase, "running");
    fixture.row(&id, json!({ "exit_reason": "reaped" }));
}

#[test]
#[ignore = "needs the agent CLIs on PATH, and real herdr"]
fn on_real_herdr_an_ask_that_times_out_during_its_turn_exits_with_3() {
    let fixture = ManagedFixture::new("agent = 'claude'");
    let project = fixture.project();
    fixture.fails(
        &["ask", "--cwd", project.to_str().unwrap(), "--timeout", "12s", "slow: 600"],
        3,
        "timeout",
        "timeout",
    );
}
