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

pub fn enabled(kind: Kind) -> Desk {
    let desk = Desk::new();
    desk.ok(&["control", "enable", kind.name(), "--yes"]);
    desk
}

/// Starts an agent with its bridge and completes one turn. Returns the agent and the id of its conversation.
pub fn bridged(desk: &Desk, kind: Kind) -> (Agent<'_>, String) {
    let agent = match kind {
        Kind::Copilot => desk.start_with(kind, "copilot --allow-tool='extension-permission-access(user:spyglass)'"),
        _ => desk.start(kind),
    };
    let id = agent.chat("Ready");
    desk.row(&id, json!({ "status": "idle", "control": { "via": "bridge", "reason": null } }));
    (agent, id)
}

/// Waits for the conversation's one request, and returns its id.
#[track_caller]
pub fn request(desk: &Desk, id: &str, mut expected: Value) -> String {
    expected["answerable"] = true.into();
    desk.row(id, json!({ "status": "blocked", "requests": [expected] }))["requests"][0]["id"].as_str().unwrap().into()
}

#[track_caller]
pub fn apply(desk: &Desk, args: &[&str]) {
    assert_includes(&desk.ok(args), json!({ "state": "applied", "via": "bridge" }));
}

fn two_agents_each_answer_their_own_prompts_and_a_draft_survives(kind: Kind) {
    let desk = enabled(kind);
    let agents = [bridged(&desk, kind), bridged(&desk, kind)];
    agents[0].0.type_text("half-typed");
    for round in 0..4 {
        for (_, id) in &agents {
            let answer = format!("{round} for {}", &id[..8]);
            let result = desk.ok(&["send", id, &format!("say: {answer}"), "--print"]);
            assert_includes(&result, json!({ "response": answer, "state": "applied", "via": "bridge" }));
        }
    }
    let long = format!("say: Long{}", "\nlínea 日本語 número".repeat(120));
    let (agent, id) = &agents[1];
    assert_eq!(desk.text(&["send", id, &long, "--print"]), "Long\n");
    assert_eq!(desk.messages(id).iter().filter(|message| **message == long).count(), 1);
    agent.shows("Long");
    agents[0].0.shows("half-typed");
    assert_eq!(desk.messages(&agents[0].1).len(), 10);
}

fn an_approval_is_given_once_and_a_denial_runs_nothing(kind: Kind) {
    let desk = enabled(kind);
    let (agent, id) = bridged(&desk, kind);
    desk.fails(&["send", &id, "run: touch approved", "--print"], 4, "blocked", "blocked");
    let first = request(&desk, &id, json!({ "kind": "approval" }));
    assert!(desk.text(&["requests"]).contains("touch approved"));
    desk.row(&id, json!({ "turn": { "external": false } }));
    apply(&desk, &["approve", &id, "--request", &first]);
    desk.row(&id, json!({ "status": "idle", "last_message": "Done." }));
    agent.shows("Done.");
    std::fs::remove_file(desk.project().join("approved")).unwrap();

    apply(&desk, &["send", &id, "run: touch approved"]);
    let second = request(&desk, &id, json!({}));
    desk.fails(&["approve", &id, "--request", &first], 7, "state_conflict", "request_gone");
    let receipt = desk.ok(&["deny", &id, "--request", &second, "--message", "Not that file"]);
    assert_eq!(receipt["state"], "applied");
    desk.row(&id, json!({ "status": "idle", "requests": [] }));
    assert!(!desk.project().join("approved").exists());
    // Either the agent was told why, or the receipt says that it could not be.
    eventually(|| receipt["note"].is_string() || desk.text(&["logs", &id]).contains("Not that file"));
}

fn a_question_is_answered(kind: Kind) {
    let desk = enabled(kind);
    let (agent, id) = bridged(&desk, kind);
    agent.raise_question("Which colour?");
    let asked = request(&desk, &id, json!({ "kind": "question", "questions": [{ "options": ["Red", "Blue"] }] }));
    apply(&desk, &["answer", &id, "Blue", "--request", &asked]);
    agent.shows("Done.");
    let is_result = |entry: &Value| entry["kind"] == "tool_result" && entry["text"].as_str().unwrap().contains("Blue");
    until(|| desk.ok(&["logs", &id]), |logs| logs["entries"].as_array().unwrap().iter().any(is_result));
}

fn an_interrupt_ends_the_turn_its_dialog_and_its_command(kind: Kind) {
    let desk = enabled(kind);
    let (agent, id) = bridged(&desk, kind);
    let interrupt = || {
        apply(&desk, &["interrupt", &id]);
        desk.row(&id, json!({ "status": "idle", "requests": [], "last_turn": { "outcome": "interrupted" } }));
    };
    let waiter = desk.spawn(&["send", &id, "slow: 600", "--print", "--json"]);
    desk.row(&id, json!({ "turn": { "external": false } }));
    interrupt();
    assert_eq!(waiter.json()["error"]["details"]["reason"], "turn_interrupted");
    desk.fails(&["interrupt", &id], 7, "state_conflict", "turn_over");

    apply(&desk, &["send", &id, "run: touch never"]);
    let withdrawn = request(&desk, &id, json!({}));
    interrupt();
    desk.fails(&["approve", &id, "--request", &withdrawn], 7, "state_conflict", "request_gone");

    apply(&desk, &["send", &id, "run: touch begun; sh -c 'echo $$ >pid; exec sleep 600'"]);
    apply(&desk, &["approve", &id, "--request", &request(&desk, &id, json!({}))]);
    let pid =
        until(|| std::fs::read_to_string(desk.project().join("pid")).unwrap_or_default(), |pid| pid.ends_with('\n'));
    interrupt();
    eventually(|| !desk.processes().contains(&pid.trim().parse().unwrap()));

    agent.raise_question("Which colour?");
    request(&desk, &id, json!({ "kind": "question" }));
    interrupt();
    agent.chat("Still here");
    assert!(!desk.project().join("never").exists());
}

fn an_answer_after_one_in_the_terminal_is_refused(kind: Kind) {
    let desk = enabled(kind);
    let (agent, id) = bridged(&desk, kind);
    agent.request_approval("echo once >>ran");
    let asked = request(&desk, &id, json!({}));
    agent.confirm();
    desk.row(&id, json!({ "requests": [] }));
    desk.fails(&["deny", &id, "--request", &asked], 7, "state_conflict", "request_gone");
    desk.row(&id, json!({ "status": "idle", "last_message": "Done." }));
    assert_eq!(std::fs::read_to_string(desk.project().join("ran")).unwrap(), "once\n");
}

fn a_queued_prompt_goes_after_the_turn(kind: Kind) {
    let desk = enabled(kind);
    let (_agent, id) = bridged(&desk, kind);
    apply(&desk, &["send", &id, "run: touch first"]);
    let asked = request(&desk, &id, json!({}));
    let waiter = desk.spawn(&["send", &id, "say: Second", "--queue", "--print"]);
    desk.row(&id, json!({ "queued_prompts": [{ "text": "say: Second" }] }));
    apply(&desk, &["approve", &id, "--request", &asked]);
    assert_eq!(waiter.line(), "Second");
    assert_eq!(desk.messages(&id)[2..], ["run: touch first", "Done.", "say: Second", "Second"]);

    apply(&desk, &["send", &id, "slow: 3"]);
    assert_eq!(desk.text(&["send", &id, "say: Steered", "--steer", "--print"]), "Steered\n");
}

fn a_failed_turn_is_no_answer(kind: Kind) {
    let desk = enabled(kind);
    let (_agent, id) = bridged(&desk, kind);
    desk.fails(&["send", &id, "fail: 400", "--print"], 1, "transcript_unavailable", "turn_failed");
    desk.row(&id, json!({ "status": "idle", "last_turn": { "outcome": "failed" } }));
}

/// Replaces the sidecar that `control enable` started with a child of the test, which the test can signal.
pub fn own_sidecar(desk: &Desk) -> Process {
    desk.ok(&["stop"]);
    desk.serve()
}

fn a_request_returns_under_its_id_after_the_sidecar_is_killed(kind: Kind) {
    let desk = enabled(kind);
    let sidecar = own_sidecar(&desk);
    let (agent, id) = bridged(&desk, kind);
    let send = ["send", &id, "run: echo once >>ran", "--command-id", "prompt"];
    apply(&desk, &send);
    let asked = request(&desk, &id, json!({}));
    drop(sidecar);
    // This starts the next sidecar, which the bridge has yet to find.
    let approve = ["approve", &id, "--request", &asked, "--command-id", "answer"];
    for args in [&approve[..], &approve, &send] {
        apply(&desk, args);
    }
    agent.shows("Done.");
    desk.row(&id, json!({ "status": "idle" }));
    assert_eq!(std::fs::read_to_string(desk.project().join("ran")).unwrap(), "once\n");
}

fn dialogs_work_in_the_terminal_while_the_sidecar_is_stopped(kind: Kind) {
    let desk = enabled(kind);
    let sidecar = own_sidecar(&desk);
    let (agent, id) = bridged(&desk, kind);
    for (signal, file) in [(Signal::STOP, "stopped"), (Signal::KILL, "killed")] {
        sidecar.signal(signal);
        agent.request_approval(&format!("touch {file}"));
        agent.confirm();
        eventually(|| desk.project().join(file).exists());
        agent.wait_until_ready();
    }
    desk.row(&id, json!({ "status": "idle", "requests": [], "control": { "via": "bridge" } }));
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn copilots_plan_and_edit_are_shown_whole_and_approved_and_a_hidden_session_is_left_alone() {
    let desk = enabled(Kind::Copilot);
    let (agent, id) = bridged(&desk, Kind::Copilot);
    let file = desk.project().join("new.txt");
    apply(&desk, &["send", &id, &format!("tool: create {}", json!({ "path": file, "file_text": "two  spaces\n" }))]);
    let edit = request(&desk, &id, json!({ "text": file }));
    assert!(desk.text(&["requests", &id]).contains("+two  spaces"));
    apply(&desk, &["approve", &id, "--request", &edit]);
    desk.row(&id, json!({ "status": "idle" }));
    assert!(file.exists());

    let plan =
        json!({ "summary": "Step one", "actions": ["interactive", "autopilot"], "recommendedAction": "autopilot" });
    agent.submit(&format!("/plan tool: exit_plan_mode {plan}"));
    let asked = request(&desk, &id, json!({ "kind": "plan", "text": "Step one" }));
    apply(&desk, &["approve", &id, "--request", &asked]);
    desk.row(&id, json!({ "status": "idle" }));
    agent.shows("Interactive");

    agent.new_conversation();
    desk.row(&id, json!({ "control": { "via": "none", "reason": "not_on_screen" } }));
    desk.fails(&["send", &id, "say: Unseen"], 7, "state_conflict", "not_on_screen");
}
