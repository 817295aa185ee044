//! What is particular to Claude Code's bridge. `control.rs` has what all bridges share.

use std::fs;

use rustix::process::{Pid, Signal, kill_process};

use super::{
    control::{apply, fixture_with_control, restart_sidecar_as_child, start_bridged, wait_for_request},
    harness::*,
};

fn hooks_running(fixture: &AgentFixture) -> usize {
    let is_hook = |pid: &u32| {
        fs::read_to_string(format!("/proc/{pid}/cmdline")).is_ok_and(|line| line.contains("\0claude-hook\0"))
    };
    fixture.processes().into_iter().filter(is_hook).count()
}

fn results(fixture: &AgentFixture, id: &str) -> String {
    let logs = fixture.ok(&["logs", id]);
    let entries = logs["entries"].as_array().unwrap().iter().filter(|entry| entry["kind"] == "tool_result");
    entries.map(|entry| entry["text"].as_str().unwrap()).collect()
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn several_questions_an_edit_and_a_plan_are_answered_with_a_draft_in_the_box() {
    let fixture = fixture_with_control(AgentKind::Claude);
    let (agent, id) = start_bridged(&fixture, AgentKind::Claude);
    agent.type_text("half-typed");
    let options = ["Red", "Green", "Blue"].map(|label| json!({ "label": label, "description": label }));
    let asked =
        |text, multiple| json!({ "question": text, "header": text, "options": options, "multiSelect": multiple });
    let form = json!({ "questions": [asked("Many?", true), asked("One?", false)] });
    apply(&fixture, &["send", &id, &format!("tool: AskUserQuestion {form}")]);
    let form = wait_for_request(&fixture, &id, json!({ "questions": [{ "multiple": true }, { "multiple": false }] }));
    apply(&fixture, &["answer", &id, "Red,Blue", "Mauve, please", "--request", &form]);
    fixture.row(&id, json!({ "status": "idle" }));
    assert!(results(&fixture, &id).contains(r#""Many?"="Red, Blue", "One?"="Mauve, please""#));

    let file = fixture.project().join("new.txt");
    apply(
        &fixture,
        &["send", &id, &format!("tool: Write {}", json!({ "file_path": file, "content": "two  spaces\n" }))],
    );
    let edit = wait_for_request(&fixture, &id, json!({ "text": file }));
    assert!(fixture.text(&["requests", &id]).contains("+two  spaces"));
    apply(&fixture, &["approve", &id, "--request", &edit]);
    fixture.row(&id, json!({ "status": "idle" }));
    assert!(file.exists());

    assert_eq!(fixture.text(&["send", &id, "tool: EnterPlanMode {}", "--print"]), "Done.\n");
    agent.shows("plan mode on");
    apply(&fixture, &["send", &id, "tool: ExitPlanMode {}"]);
    apply(&fixture, &["approve", &id, "--request", &wait_for_request(&fixture, &id, json!({ "kind": "plan" }))]);
    agent.shows("manual mode on");
    agent.shows("half-typed");
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn a_subagents_approval_is_a_screen_dialog_that_the_terminal_can_still_answer() {
    let fixture = fixture_with_control(AgentKind::Claude);
    let (agent, id) = start_bridged(&fixture, AgentKind::Claude);
    let task = json!({ "description": "sub", "prompt": "run: touch sub", "subagent_type": "general-purpose" });
    apply(&fixture, &["send", &id, &format!("tool: Agent {task}")]);
    agent.shows("1. Yes");
    let expected = json!({ "kind": "dialog", "subagent": true, "answerable": true });
    let row = fixture.row(&id, json!({ "status": "blocked", "background_work": true, "requests": [expected] }));
    assert!(row["requests"][0]["text"].as_str().unwrap().contains("touch sub"), "{row}");
    agent.confirm();
    fixture.row(&id, json!({ "status": "idle", "background_work": false }));
    assert!(fixture.project().join("sub").exists());
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn a_background_shell_is_work_and_outlives_an_interrupt() {
    let fixture = fixture_with_control(AgentKind::Claude);
    let (_agent, id) = start_bridged(&fixture, AgentKind::Claude);
    let call = json!({ "command": "until [ -e done ]; do sleep 0.1; done; touch over", "run_in_background": true });
    apply(&fixture, &["send", &id, &format!("tool: Bash {call}")]);
    apply(&fixture, &["approve", &id, "--request", &wait_for_request(&fixture, &id, json!({}))]);
    fixture.row(&id, json!({ "status": "idle", "turn": null, "background_work": true }));
    apply(&fixture, &["send", &id, "run: touch begun; sleep 600"]);
    apply(&fixture, &["approve", &id, "--request", &wait_for_request(&fixture, &id, json!({}))]);
    eventually(|| fixture.project().join("begun").exists());
    apply(&fixture, &["interrupt", &id]);
    write(fixture.project().join("done"), "");
    eventually(|| fixture.project().join("over").exists());
    fixture.row(&id, json!({ "status": "idle", "background_work": false }));
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn the_hook_alone_answers_under_the_readers_id() {
    let fixture = fixture_with_control(AgentKind::Claude);
    let manifest = fixture.home.join(".claude/skills/herdr-spyglass/hooks/hooks.json");
    write(&manifest, json!({ "hooks": read_json(&manifest)["hooks"] }).to_string());
    let agent = fixture.start(AgentKind::Claude);
    let id = agent.chat("Ready");
    let mut ids = Vec::new();
    for decision in ["deny", "approve"] {
        agent.request_approval("echo once >>ran");
        let seen = fixture.row(&id, json!({ "requests": [{}] }))["requests"][0]["id"].clone();
        ids.push(wait_for_request(&fixture, &id, json!({ "id": seen })));
        fixture.row(&id, json!({ "control": { "via": "bridge", "reason": "no_mod" } }));
        apply(&fixture, &[decision, &id, "--request", ids.last().unwrap()]);
        fixture.row(&id, json!({ "status": "idle", "requests": [] }));
    }
    assert_ne!(ids[0], ids[1]);
    assert_eq!(fs::read_to_string(fixture.project().join("ran")).unwrap(), "once\n");
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn a_yes_in_the_terminal_ends_the_request_and_its_hook_while_the_command_runs() {
    let fixture = fixture_with_control(AgentKind::Claude);
    let sidecar = restart_sidecar_as_child(&fixture);
    let (agent, id) = start_bridged(&fixture, AgentKind::Claude);
    agent.request_approval("touch begun; sleep 600");
    let asked = wait_for_request(&fixture, &id, json!({}));
    assert_eq!(hooks_running(&fixture), 1);
    sidecar.signal(Signal::STOP);
    agent.confirm();
    eventually(|| hooks_running(&fixture) == 0);
    sidecar.signal(Signal::CONT);
    fixture.row(&id, json!({ "status": "working", "requests": [] }));
    fixture.fails(&["deny", &id, "--request", &asked], 7, "state_conflict", "request_gone");

    // The turn is older than this sidecar.
    drop(sidecar);
    apply(&fixture, &["interrupt", &id]);
    agent.shows("Interrupted through herdr-spyglass");
    fixture.row(&id, json!({ "status": "idle", "background_work": false, "last_turn": { "outcome": "interrupted" } }));
    until(
        || fixture.ok(&["logs", &id])["entries"].as_array().unwrap().last().unwrap().clone(),
        |last| includes(last, &json!({ "kind": "notice", "outcome": "interrupted" })),
    );
    assert_eq!(fixture.text(&["send", &id, "say: Next", "--print"]), "Next\n");
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn a_running_session_loads_the_bridge_keeps_it_over_a_clear_and_loses_it() {
    let fixture = AgentFixture::new();
    let agent = fixture.start(AgentKind::Claude);
    let old = agent.chat("Before");
    fixture.ok(&["control", "enable", "claude", "--yes"]);
    agent.submit("/reload-plugins");
    fixture.row(&old, json!({ "control": { "via": "bridge" } }));
    agent.submit("/clear");
    fixture.row(&old, json!({ "status": "ended" }));
    let id = agent.id();
    fixture.row(&id, json!({ "status": "idle", "control": { "via": "bridge" } }));
    assert_includes(
        &fixture.ok(&["send", &id, "say: After", "--print"]),
        json!({ "response": "After", "via": "bridge" }),
    );

    fixture.ok(&["control", "disable"]);
    assert!(!fixture.home.join(".claude/skills/herdr-spyglass").exists());
    agent.submit("/reload-plugins");
    fixture.row(&id, json!({ "control": { "via": "keys" } }));
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn the_folder_works_as_a_plugin_dir_and_holds_up_no_script() {
    let fixture = fixture_with_control(AgentKind::Claude);
    let script = fixture.open(AgentKind::Claude, "claude -p 'run: touch scripted'; echo ended-$?");
    script.shows("ended-0");
    assert!(!fixture.project().join("scripted").exists());

    fs::rename(fixture.home.join(".claude/skills/herdr-spyglass"), fixture.home.join("plugin")).unwrap();
    let agent = fixture.start_with(AgentKind::Claude, "claude --plugin-dir ~/plugin");
    let id = agent.row(json!({ "status": "idle", "control": { "via": "bridge" } }))["id"].as_str().unwrap().to_owned();
    apply(&fixture, &["send", &id, "run: touch approved"]);
    apply(&fixture, &["approve", &id, "--request", &wait_for_request(&fixture, &id, json!({}))]);
    eventually(|| fixture.project().join("approved").exists());
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn a_job_is_answered_only_while_a_pane_shows_it() {
    let fixture = fixture_with_control(AgentKind::Claude);
    let (agent, _) = start_bridged(&fixture, AgentKind::Claude);
    agent.submit("/bg run: touch later");
    let is_blocked = |row: &Value| row["status"] == "blocked" && row["requests"][0].is_object();
    let job = until(|| fixture.rows(), |rows| rows.iter().any(is_blocked)).into_iter().find(is_blocked).unwrap();
    let id = job["id"].as_str().unwrap();
    let approve = ["approve", id, "--request", job["requests"][0]["id"].as_str().unwrap()];
    fixture.fails(&approve, 7, "state_conflict", "not_on_screen");

    let (_, job_id) = job["path"].as_str().unwrap().split_once("job_").unwrap();
    let viewer = fixture.open(AgentKind::Claude, &format!("claude attach {job_id}"));
    wait_for_request(&fixture, id, json!({}));
    apply(&fixture, &approve);
    viewer.shows("Done.");
    fixture.fails(&["kill", id, "--force"], 7, "state_conflict", "background_job");
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn each_act_that_is_in_flight_when_the_sidecar_dies_happens_once() {
    let fixture = fixture_with_control(AgentKind::Claude);
    // `exec` leaves no shell above the agent, since a shell would take the terminal back when the agent is stopped.
    let agent = fixture.start_with(AgentKind::Claude, "exec claude");
    let id = agent.chat("Ready");
    let pid = Pid::from_raw(fixture.row(&id, json!({}))["owner"]["pid"].as_i64().unwrap() as i32).unwrap();
    let crash_during = |act: &[&str]| {
        let act = [act, &["--command-id", act[0]]].concat();
        let sidecar = restart_sidecar_as_child(&fixture);
        fixture.row(&id, json!({ "control": { "via": "bridge", "reason": null } }));
        kill_process(pid, Signal::STOP).unwrap();
        assert_eq!(fixture.receipt(&act)["state"], "unconfirmed");
        drop(sidecar);
        kill_process(pid, Signal::CONT).unwrap();
        until(|| fixture.receipt(&act), |receipt| receipt["state"] == "applied");
    };
    crash_during(&["send", &id, "run: echo once >>ran"]);
    crash_during(&["approve", &id, "--request", &wait_for_request(&fixture, &id, json!({}))]);
    fixture.row(&id, json!({ "status": "idle" }));
    assert_eq!(fixture.messages(&id)[2..], ["run: echo once >>ran", "Done."]);
    assert_eq!(fs::read_to_string(fixture.project().join("ran")).unwrap(), "once\n");

    apply(&fixture, &["send", &id, "slow: 600"]);
    let running = fixture.row(&id, json!({ "turn": { "external": false } }));
    crash_during(&["interrupt", &id, "--turn", running["turn"]["id"].as_str().unwrap()]);
    fixture.row(&id, json!({ "status": "idle", "last_turn": { "outcome": "interrupted" } }));
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn uninstalling_ends_a_waiting_hook_and_leaves_its_dialog_to_the_terminal() {
    let fixture = fixture_with_control(AgentKind::Claude);
    let (agent, id) = start_bridged(&fixture, AgentKind::Claude);
    apply(&fixture, &["send", &id, "run: touch late"]);
    wait_for_request(&fixture, &id, json!({ "text": "touch late" }));
    assert!(fixture.text(&["uninstall", "--yes"]).contains("These agents keep their loaded bridge"));
    eventually(|| hooks_running(&fixture) == 0);
    agent.shows("1. Yes");
    agent.confirm();
    eventually(|| fixture.project().join("late").exists());
}
