//! What is particular to Codex's bridge. `control.rs` has what every bridge does.

use std::fs;

use rustix::process::{Pid, Signal, kill_process};

use super::{
    control::{apply, fixture_with_control, restart_sidecar_as_child, start_bridged, wait_for_request},
    harness::*,
};

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn enabling_and_disabling_take_effect_at_once_and_a_request_keeps_its_id() {
    let fixture = AgentFixture::new();
    let agent = fixture.start(AgentKind::Codex);
    agent.request_approval("touch approved");
    let seen = agent.row(json!({ "requests": [{ "answerable": false }], "control": { "reason": "no_bridge" } }));
    let id = seen["id"].as_str().unwrap();
    fixture.ok(&["control", "enable", "codex", "--yes"]);
    let asked = wait_for_request(&fixture, id, json!({ "id": seen["requests"][0]["id"], "text": "touch approved" }));
    fixture.row(id, json!({ "turn": seen["turn"] }));
    apply(&fixture, &["approve", id, "--request", &asked]);
    agent.shows("Done.");
    fixture.ok(&["control", "disable", "codex"]);
    fixture.row(id, json!({ "control": { "via": "keys" } }));
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn a_first_prompt_an_edit_and_a_subagents_request_go_through_the_daemon() {
    let fixture = fixture_with_control(AgentKind::Codex);
    let agent = fixture.start(AgentKind::Codex);
    let id = agent.row(json!({ "control": { "via": "bridge" } }))["id"].as_str().unwrap().to_owned();
    // Codex's sandbox keeps `.git` read-only, so this edit needs an approval.
    let patch = "apply_patch <<'END'\n*** Begin Patch\n*** Add File: .git/new.txt\n+two  spaces\n*** End Patch\nEND";
    apply(&fixture, &["send", &id, &format!("tool: exec_command {}", json!({ "cmd": patch }))]);
    let file = fixture.project().join(".git/new.txt");
    let diff = format!("--- /dev/null\n+++ {}\n@@ -0,0 +1 @@\n+two  spaces\n", file.display());
    let edit = wait_for_request(&fixture, &id, json!({ "text": file, "diff": diff, "warnings": [] }));
    fixture.ok(&["stop"]);
    assert_eq!(wait_for_request(&fixture, &id, json!({ "diff": diff })), edit);
    apply(&fixture, &["approve", &id, "--request", &edit]);
    fixture.row(&id, json!({ "status": "idle" }));
    assert_eq!(fs::read_to_string(&file).unwrap(), "two  spaces\n");

    write(&file, "precious\n");
    apply(&fixture, &["send", &id, &format!("tool: exec_command {}", json!({ "cmd": patch }))]);
    let diff = format!("--- {0}\n+++ {0}\n@@ -1 +1 @@\n-precious\n+two  spaces\n", file.display());
    let warning = format!("Replaces {}, which exists", file.display());
    let overwrite = wait_for_request(&fixture, &id, json!({ "diff": diff, "warnings": [warning] }));
    write(&file, "newer\n");
    fixture.fails(&["approve", &id, "--request", &overwrite], 7, "state_conflict", "request_gone");
    let overwrite = wait_for_request(&fixture, &id, json!({ "diff": diff.replace("precious", "newer") }));
    apply(&fixture, &["approve", &id, "--request", &overwrite]);
    fixture.row(&id, json!({ "status": "idle" }));

    apply(&fixture, &["send", &id, r#"tool: multi_agent_v1.spawn_agent {"message":"run: echo once >>below"}"#]);
    let asked = wait_for_request(&fixture, &id, json!({ "text": "echo once >>below", "subagent": true }));
    fixture.ok(&["stop"]);
    assert_eq!(wait_for_request(&fixture, &id, json!({ "subagent": true })), asked);
    let receipt = fixture.ok(&["approve", &id, "--request", &asked]);
    assert!(receipt["state"] == "applied" && receipt["note"].as_str().unwrap().contains("dialog open"));
    fixture.row(&id, json!({ "requests": [{ "kind": "dialog" }], "background_work": false }));
    agent.confirm();
    fixture.row(&id, json!({ "status": "idle" }));
    assert_eq!(fs::read_to_string(fixture.project().join("below")).unwrap(), "once\n");
    assert_eq!(fixture.rows().len(), 1);
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn a_command_that_outlives_its_turn_is_background_work_and_survives_an_interrupt() {
    let fixture = fixture_with_control(AgentKind::Codex);
    let (_agent, id) = start_bridged(&fixture, AgentKind::Codex);
    let call = json!({ "cmd": "until [ -e enough ]; do sleep 0.1; done", "yield_time_ms": 250 });
    apply(&fixture, &["send", &id, &format!("tool: exec_command {call}")]);
    let busy = json!({ "status": "idle", "turn": null, "background_work": true });
    fixture.row(&id, busy.clone());
    apply(&fixture, &["send", &id, "slow: 600"]);
    apply(&fixture, &["interrupt", &id]);
    fixture.row(&id, busy);
    write(fixture.project().join("enough"), "");
    fixture.row(&id, json!({ "status": "idle", "background_work": false }));
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn a_thread_that_has_left_the_screen_is_let_go_and_one_without_the_daemon_says_so() {
    let fixture = fixture_with_control(AgentKind::Codex);
    let (agent, old) = start_bridged(&fixture, AgentKind::Codex);
    let native = fixture.row(&old, json!({}))["native_session_id"].as_str().unwrap().to_owned();
    let loaded_at = || {
        let lock = fixture.home.join(format!(".codex/thread-writer-locks/{native}.lock"));
        fs::metadata(lock).and_then(|lock| lock.modified()).ok()
    };
    let first_loaded_at = loaded_at();
    agent.new_conversation();
    fixture.row(&old, json!({ "control": { "via": "none", "reason": "not_on_screen" } }));
    fixture.fails(&["send", &old, "say: Unseen"], 7, "state_conflict", "not_on_screen");
    // The daemon loads a thread afresh only if nobody is subscribed to it.
    agent.submit(&format!("/resume {native}"));
    until(loaded_at, |at| *at > first_loaded_at);
    fixture.row(&old, json!({ "control": { "via": "bridge" } }));

    let alone = fixture.start_with(AgentKind::Codex, "codex --no-daemon");
    let row = alone.row(json!({ "status": "idle", "control": { "via": "keys", "reason": "no_daemon" } }));
    assert_eq!(fixture.text(&["send", row["id"].as_str().unwrap(), "say: Typed", "--print"]), "Typed\n");
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn killing_a_codex_ends_its_turn_in_the_daemon_and_leaves_the_other() {
    let fixture = fixture_with_control(AgentKind::Codex);
    let (other, other_id) = start_bridged(&fixture, AgentKind::Codex);
    let (_agent, id) = start_bridged(&fixture, AgentKind::Codex);
    apply(&fixture, &["send", &other_id, "run: touch same"]);
    apply(&fixture, &["send", &id, "run: touch same"]);
    let others = wait_for_request(&fixture, &other_id, json!({}));
    wait_for_request(&fixture, &id, json!({}));
    fixture.fails(&["approve", &id, "--request", &others], 7, "state_conflict", "request_gone");
    fixture.ok(&["kill", &id, "--force"]);
    fixture.row(&id, json!({ "status": "ended", "last_turn": { "outcome": "interrupted" } }));
    apply(&fixture, &["approve", &other_id, "--request", &others]);
    other.shows("Done.");
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn a_turn_and_a_question_outlast_a_sidecar_that_is_stopped_or_killed() {
    let fixture = fixture_with_control(AgentKind::Codex);
    let sidecar = restart_sidecar_as_child(&fixture);
    let (agent, id) = start_bridged(&fixture, AgentKind::Codex);
    agent.raise_question("First?");
    let first = wait_for_request(&fixture, &id, json!({ "text": "First?" }));
    sidecar.signal(Signal::STOP);
    agent.confirm();
    agent.shows("Done.");
    agent.raise_question("Second?");
    sidecar.signal(Signal::CONT);
    fixture.fails(&["answer", &id, "Blue", "--request", &first], 7, "state_conflict", "request_gone");
    let second = wait_for_request(&fixture, &id, json!({ "text": "Second?" }));
    drop(sidecar);
    apply(&fixture, &["deny", &id, "--request", &second]);
    fixture.row(&id, json!({ "status": "idle" }));

    let sidecar = restart_sidecar_as_child(&fixture);
    fixture.row(&id, json!({ "control": { "via": "bridge" } }));
    apply(&fixture, &["send", &id, "slow: 600"]);
    let turn = fixture.row(&id, json!({ "status": "working" }))["turn"]["id"].take();
    drop(sidecar);
    apply(&fixture, &["interrupt", &id, "--turn", turn.as_str().unwrap()]);
    agent.shows("interrupted");
    assert_eq!(fixture.messages(&id).iter().filter(|message| *message == "slow: 600").count(), 1);
}

/// Signals the daemon that this fixture's first Codex has started.
fn signal_daemon(fixture: &AgentFixture, signal: Signal) {
    let pid = read_json(fixture.home.join(".codex/app-server-daemon/daemon.pid"))["pid"].as_u64().unwrap() as u32;
    assert!(fixture.processes().contains(&pid));
    kill_process(Pid::from_raw(pid as i32).unwrap(), signal).unwrap();
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn an_act_that_meets_a_stalled_daemon_is_unconfirmed_and_never_happens_twice() {
    let fixture = fixture_with_control(AgentKind::Codex);
    let sidecar = restart_sidecar_as_child(&fixture);
    let (agent, id) = start_bridged(&fixture, AgentKind::Codex);
    let send = ["send", &id, "run: echo once >>ran", "--command-id", "late"];
    signal_daemon(&fixture, Signal::STOP);
    assert_eq!(fixture.receipt(&send)["state"], "unconfirmed");
    signal_daemon(&fixture, Signal::CONT);
    until(|| fixture.receipt(&send), |receipt| receipt["state"] == "applied");

    let approve = ["approve", &id, "--request", &wait_for_request(&fixture, &id, json!({})), "--command-id", "lost"];
    signal_daemon(&fixture, Signal::STOP);
    assert_eq!(fixture.receipt(&approve)["state"], "unconfirmed");
    drop(sidecar);
    signal_daemon(&fixture, Signal::CONT);
    until(|| fixture.envelope(&approve).1, |reply| reply.to_string().contains("dropped"));
    agent.confirm();
    fixture.row(&id, json!({ "status": "idle", "last_message": "Done." }));
    assert_eq!(fs::read_to_string(fixture.project().join("ran")).unwrap(), "once\n");
    assert_eq!(fixture.messages(&id).len(), 4);

    apply(&fixture, &["send", &id, "slow: 600"]);
    signal_daemon(&fixture, Signal::KILL);
    fixture.row(&id, json!({ "turn": null, "provider_status": null }));
}
