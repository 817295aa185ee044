//! Acting on real agents through their bridges, and checking that their terminals show the effect.

use rustix::process::Signal;

use super::harness::*;

on_each_bridged_agent!(
    two_agents_each_answer_their_own_prompts_and_a_draft_survives,
    an_approval_is_given_once_and_a_denial_runs_nothing,
    a_question_is_answered,
    an_interrupt_ends_the_turn_its_dialog_and_its_command,
    an_answer_after_one_in_the_terminal_is_refused,
    a_queued_prompt_goes_after_the_turn,
    a_failed_turn_is_no_answer,
    a_request_returns_under_its_id_after_the_sidecar_is_killed,
    dialogs_work_in_the_terminal_while_the_sidecar_is_stopped,
);

pub fn fixture_with_control(kind: AgentKind) -> AgentFixture {
    let fixture = AgentFixture::new();
    fixture.ok(&["control", "enable", kind.name(), "--yes"]);
    fixture
}

/// By default Pi refuses to compact a conversation as short as a test's.
pub fn fixture_where_pi_compacts_anything() -> AgentFixture {
    let fixture = fixture_with_control(AgentKind::Pi);
    let path = fixture.home.join(".pi/agent/settings.json");
    let mut settings = read_json(&path);
    settings["compaction"] = json!({ "keepRecentTokens": 1 });
    write(path, settings.to_string());
    fixture
}

/// Starts an agent with its bridge and completes one turn. Returns the agent and the id of its conversation.
pub fn start_bridged(fixture: &AgentFixture, kind: AgentKind) -> (Agent<'_>, String) {
    let agent = match kind {
        AgentKind::Copilot => {
            fixture.start_with(kind, "copilot --allow-tool='extension-permission-access(user:spyglass)'")
        }
        _ => fixture.start(kind),
    };
    let id = chat_until_bridged(fixture, &agent);
    (agent, id)
}

/// Runs a first turn, waits for the agent's bridge, and returns the id of the conversation.
pub fn chat_until_bridged(fixture: &AgentFixture, agent: &Agent) -> String {
    let id = agent.chat("Ready");
    fixture.row(&id, json!({ "status": "idle", "control": { "via": "bridge", "reason": null } }));
    id
}

/// Waits for the conversation's one request, and returns its id.
#[track_caller]
pub fn wait_for_request(fixture: &AgentFixture, id: &str, mut expected: Value) -> String {
    expected["answerable"] = true.into();
    fixture.row(id, json!({ "status": "blocked", "requests": [expected] }))["requests"][0]["id"]
        .as_str()
        .unwrap()
        .into()
}

#[track_caller]
pub fn apply(fixture: &AgentFixture, args: &[&str]) {
    assert_includes(&fixture.ok(args), json!({ "state": "applied", "via": "bridge" }));
}

fn two_agents_each_answer_their_own_prompts_and_a_draft_survives(kind: AgentKind) {
    let fixture = fixture_with_control(kind);
    let agents = [start_bridged(&fixture, kind), start_bridged(&fixture, kind)];
    agents[0].0.type_text("half-typed");
    for round in 0..4 {
        for (_, id) in &agents {
            let answer = format!("{round} for {}", &id[..8]);
            let result = fixture.ok(&["send", id, &format!("say: {answer}"), "--print"]);
            assert_includes(&result, json!({ "response": answer, "state": "applied", "via": "bridge" }));
        }
    }
    let long = format!("say: Long{}", "\nlínea 日本語 número".repeat(120));
    let (agent, id) = &agents[1];
    assert_eq!(fixture.text(&["send", id, &long, "--print"]), "Long\n");
    assert_eq!(fixture.messages(id).iter().filter(|message| **message == long).count(), 1);
    agent.shows("Long");
    agents[0].0.shows("half-typed");
    assert_eq!(fixture.messages(&agents[0].1).len(), 10);
}

fn an_approval_is_given_once_and_a_denial_runs_nothing(kind: AgentKind) {
    let fixture = fixture_with_control(kind);
    let (agent, id) = start_bridged(&fixture, kind);
    fixture.fails(&["send", &id, "run: touch approved", "--print"], 4, "blocked", "blocked");
    let first = wait_for_request(&fixture, &id, json!({ "kind": "approval" }));
    assert!(fixture.text(&["requests"]).contains("touch approved"));
    fixture.row(&id, json!({ "turn": { "external": false } }));
    apply(&fixture, &["approve", &id, "--request", &first]);
    fixture.row(&id, json!({ "status": "idle", "last_message": "Done." }));
    agent.shows("Done.");
    std::fs::remove_file(fixture.project().join("approved")).unwrap();

    apply(&fixture, &["send", &id, "run: touch approved"]);
    let second = wait_for_request(&fixture, &id, json!({}));
    fixture.fails(&["approve", &id, "--request", &first], 7, "state_conflict", "request_gone");
    let receipt = fixture.ok(&["deny", &id, "--request", &second, "--message", "Not that file"]);
    assert_eq!(receipt["state"], "applied");
    fixture.row(&id, json!({ "status": "idle", "requests": [] }));
    assert!(!fixture.project().join("approved").exists());
    // Either the agent was told why, or the receipt says that it could not be.
    eventually(|| receipt["note"].is_string() || fixture.text(&["logs", &id]).contains("Not that file"));
}

fn a_question_is_answered(kind: AgentKind) {
    let fixture = fixture_with_control(kind);
    let (agent, id) = start_bridged(&fixture, kind);
    agent.raise_question("Which colour?");
    let asked =
        wait_for_request(&fixture, &id, json!({ "kind": "question", "questions": [{ "options": ["Red", "Blue"] }] }));
    apply(&fixture, &["answer", &id, "Blue", "--request", &asked]);
    agent.shows("Done.");
    let is_result = |entry: &Value| entry["kind"] == "tool_result" && entry["text"].as_str().unwrap().contains("Blue");
    until(|| fixture.ok(&["logs", &id]), |logs| logs["entries"].as_array().unwrap().iter().any(is_result));
}

fn an_interrupt_ends_the_turn_its_dialog_and_its_command(kind: AgentKind) {
    let fixture = fixture_with_control(kind);
    let (agent, id) = start_bridged(&fixture, kind);
    let interrupt = || {
        apply(&fixture, &["interrupt", &id]);
        fixture.row(&id, json!({ "status": "idle", "requests": [], "last_turn": { "outcome": "interrupted" } }));
    };
    let waiter = fixture.spawn(&["send", &id, "slow: 600", "--print", "--json"]);
    fixture.row(&id, json!({ "turn": { "external": false } }));
    interrupt();
    assert_eq!(waiter.json()["error"]["details"]["reason"], "turn_interrupted");
    fixture.fails(&["interrupt", &id], 7, "state_conflict", "turn_over");

    apply(&fixture, &["send", &id, "run: touch never"]);
    let withdrawn = wait_for_request(&fixture, &id, json!({}));
    interrupt();
    fixture.fails(&["approve", &id, "--request", &withdrawn], 7, "state_conflict", "request_gone");

    apply(&fixture, &["send", &id, "run: touch begun; sh -c 'echo $$ >pid; exec sleep 600'"]);
    apply(&fixture, &["approve", &id, "--request", &wait_for_request(&fixture, &id, json!({}))]);
    let pid =
        until(|| std::fs::read_to_string(fixture.project().join("pid")).unwrap_or_default(), |pid| pid.ends_with('\n'));
    interrupt();
    eventually(|| !fixture.processes().contains(&pid.trim().parse().unwrap()));

    agent.raise_question("Which colour?");
    wait_for_request(&fixture, &id, json!({ "kind": "question" }));
    interrupt();
    agent.chat("Still here");
    assert!(!fixture.project().join("never").exists());
}

fn an_answer_after_one_in_the_terminal_is_refused(kind: AgentKind) {
    let fixture = fixture_with_control(kind);
    let (agent, id) = start_bridged(&fixture, kind);
    agent.request_approval("echo once >>ran");
    let asked = wait_for_request(&fixture, &id, json!({}));
    agent.confirm();
    fixture.row(&id, json!({ "requests": [] }));
    fixture.fails(&["deny", &id, "--request", &asked], 7, "state_conflict", "request_gone");
    fixture.row(&id, json!({ "status": "idle", "last_message": "Done." }));
    assert_eq!(std::fs::read_to_string(fixture.project().join("ran")).unwrap(), "once\n");
}

fn a_queued_prompt_goes_after_the_turn(kind: AgentKind) {
    let fixture = fixture_with_control(kind);
    let (_agent, id) = start_bridged(&fixture, kind);
    apply(&fixture, &["send", &id, "run: touch first"]);
    let asked = wait_for_request(&fixture, &id, json!({}));
    let waiter = fixture.spawn(&["send", &id, "say: Second", "--queue", "--print"]);
    fixture.row(&id, json!({ "queued_prompts": [{ "text": "say: Second" }] }));
    apply(&fixture, &["approve", &id, "--request", &asked]);
    assert_eq!(waiter.line(), "Second");
    assert_eq!(fixture.messages(&id)[2..], ["run: touch first", "Done.", "say: Second", "Second"]);

    apply(&fixture, &["send", &id, "slow: 3"]);
    assert_eq!(fixture.text(&["send", &id, "say: Steered", "--steer", "--print"]), "Steered\n");
}

fn a_failed_turn_is_no_answer(kind: AgentKind) {
    let fixture = fixture_with_control(kind);
    let (_agent, id) = start_bridged(&fixture, kind);
    fixture.fails(&["send", &id, "fail: 400", "--print"], 1, "transcript_unavailable", "turn_failed");
    fixture.row(&id, json!({ "status": "idle", "last_turn": { "outcome": "failed" } }));
}

/// Replaces the sidecar that `control enable` started with a child of the test, which the test can signal.
pub fn restart_sidecar_as_child(fixture: &AgentFixture) -> Process {
    fixture.ok(&["stop"]);
    fixture.serve()
}

fn a_request_returns_under_its_id_after_the_sidecar_is_killed(kind: AgentKind) {
    let fixture = fixture_with_control(kind);
    let sidecar = restart_sidecar_as_child(&fixture);
    let (agent, id) = start_bridged(&fixture, kind);
    let send = ["send", &id, "run: echo once >>ran", "--command-id", "prompt"];
    apply(&fixture, &send);
    let asked = wait_for_request(&fixture, &id, json!({}));
    drop(sidecar);
    // This starts the next sidecar, which the bridge has yet to find.
    let approve = ["approve", &id, "--request", &asked, "--command-id", "answer"];
    for args in [&approve[..], &approve, &send] {
        apply(&fixture, args);
    }
    agent.shows("Done.");
    fixture.row(&id, json!({ "status": "idle" }));
    assert_eq!(std::fs::read_to_string(fixture.project().join("ran")).unwrap(), "once\n");
}

fn dialogs_work_in_the_terminal_while_the_sidecar_is_stopped(kind: AgentKind) {
    let fixture = fixture_with_control(kind);
    let sidecar = restart_sidecar_as_child(&fixture);
    let (agent, id) = start_bridged(&fixture, kind);
    for (signal, file) in [(Signal::STOP, "stopped"), (Signal::KILL, "killed")] {
        sidecar.signal(signal);
        agent.request_approval(&format!("touch {file}"));
        agent.confirm();
        eventually(|| fixture.project().join(file).exists());
        agent.wait_until_ready();
    }
    fixture.row(&id, json!({ "status": "idle", "requests": [], "control": { "via": "bridge" } }));
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn copilots_plan_and_edit_are_shown_whole_and_approved_and_a_hidden_session_is_left_alone() {
    let fixture = fixture_with_control(AgentKind::Copilot);
    let (agent, id) = start_bridged(&fixture, AgentKind::Copilot);
    let file = fixture.project().join("new.txt");
    apply(&fixture, &["send", &id, &format!("tool: create {}", json!({ "path": file, "file_text": "two  spaces\n" }))]);
    let edit = wait_for_request(&fixture, &id, json!({ "text": file }));
    assert!(fixture.text(&["requests", &id]).contains("+two  spaces"));
    apply(&fixture, &["approve", &id, "--request", &edit]);
    fixture.row(&id, json!({ "status": "idle" }));
    assert!(file.exists());

    let plan =
        json!({ "summary": "Step one", "actions": ["interactive", "autopilot"], "recommendedAction": "autopilot" });
    agent.submit(&format!("/plan tool: exit_plan_mode {plan}"));
    let asked = wait_for_request(&fixture, &id, json!({ "kind": "plan", "text": "Step one" }));
    apply(&fixture, &["approve", &id, "--request", &asked]);
    fixture.row(&id, json!({ "status": "idle" }));
    agent.shows("Interactive");

    agent.new_conversation();
    fixture.row(&id, json!({ "control": { "via": "none", "reason": "not_on_screen" } }));
    fixture.fails(&["send", &id, "say: Unseen"], 7, "state_conflict", "not_on_screen");
}
