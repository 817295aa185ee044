//! Typing in panes, closing them and restarting herdr, with real agents in them.

use std::path::Path;

use super::harness::*;

on_each_agent!(send_types_a_prompt_and_kill_ends_the_process);

fn send_types_a_prompt_and_kill_ends_the_process(kind: AgentKind) {
    let fixture = AgentFixture::new();
    let agent = fixture.start(kind);
    let id = agent.chat("One");
    fixture.ok(&["send", &id, "say: Two"]);
    fixture.row(&id, json!({ "status": "idle", "last_message": "Two" }));

    let info = fixture.call("pane.process_info", json!({ "pane_id": agent.pane }));
    let process = &info["process_info"]["foreground_processes"][0];
    assert!(process["cmdline"].as_str().unwrap().contains(kind.name()), "{info}");
    fixture.ok(&["kill", &id, "--force"]);
    fixture.row(&id, json!({ "status": "ended" }));
    eventually(|| fixture.processes().iter().all(|pid| process["pid"] != *pid));
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn two_codexes_without_the_daemon_keep_their_own_transcripts() {
    let fixture = AgentFixture::new();
    let first = fixture.start_with(AgentKind::Codex, "codex --no-daemon");
    let second = fixture.start_with(AgentKind::Codex, "codex --no-daemon");
    let ids = [first.chat("One"), second.chat("Two")];
    assert_eq!(ids.map(|id| fixture.messages(&id)), [["say: One", "One"], ["say: Two", "Two"]]);
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn a_fixture_leaves_no_process_behind_not_even_codexs_daemon() {
    let fixture = AgentFixture::new();
    fixture.start(AgentKind::Codex).chat("One");
    let daemon = read_json(fixture.home.join(".codex/app-server-daemon/daemon.pid"));
    let processes = fixture.processes();
    assert!(processes.iter().any(|pid| daemon["pid"] == *pid), "{daemon} is not among {processes:?}");
    drop(fixture);
    for pid in processes {
        assert!(!Path::new(&format!("/proc/{pid}")).exists(), "{pid} is still there");
    }
}

#[test]
#[ignore = "needs the agent CLIs on PATH, and a real herdr in HERDR_BIN"]
fn a_restart_of_real_herdr_keeps_the_row() {
    let fixture = AgentFixture::new();
    let agent = fixture.start(AgentKind::Claude);
    let id = agent.chat("One");
    fixture.restart_herdr();
    agent.wait_until_ready();
    assert_eq!(agent.chat("Two"), id);
    assert_eq!(fixture.messages(&id), ["say: One", "One", "say: Two", "Two"]);
}
