//! The bridge of Pi and oh-my-pi, which prompts, steers and interrupts, and answers no dialog.

use std::fs;

use super::{
    control::{apply, fixture_with_control, restart_sidecar_as_child},
    harness::*,
};

macro_rules! on_pi_and_its_fork {
    ($($test:ident),+ $(,)?) => {$(
        mod $test {
            on_each_agent!(@one $test, pi, Pi);
            on_each_agent!(@one $test, oh_my_pi, OhMyPi);
        }
    )+};
}

on_pi_and_its_fork!(
    two_agents_each_get_their_own_prompts_as_written_and_a_draft_survives,
    a_prompt_during_a_turn_is_refused_queued_or_steered,
    an_interrupt_ends_its_turn_and_its_command_and_keeps_the_draft,
    a_turn_that_fails_or_is_stopped_in_the_terminal_is_no_answer,
    the_bridge_follows_a_new_conversation_and_a_new_sidecar,
    on_real_herdr_an_agent_is_run_prompted_and_killed,
);

/// The bridge names the conversation, so neither a first prompt nor herdr's integration is needed.
fn start(fixture: &AgentFixture, kind: AgentKind) -> (Agent<'_>, String) {
    let agent = fixture.start(kind);
    let control = json!({ "via": "bridge", "reason": "not_answerable" });
    let id = agent.row(json!({ "status": "idle", "control": control }))["id"].as_str().unwrap().to_owned();
    (agent, id)
}

fn type_draft(agent: &Agent, text: &str) {
    agent.paste_until(text, |screen| screen.contains(text));
}

fn begin_long_step(fixture: &AgentFixture, id: &str) -> Process {
    let earlier = fixture.slow_replies();
    let waiter = fixture.spawn(&["send", id, "slow: 600", "--print", "--json"]);
    eventually(|| fixture.slow_replies() > earlier);
    fixture.row(id, json!({ "status": "working", "turn": { "external": false } }));
    waiter
}

fn two_agents_each_get_their_own_prompts_as_written_and_a_draft_survives(kind: AgentKind) {
    let fixture = fixture_with_control(kind);
    let agents = [start(&fixture, kind), start(&fixture, kind)];
    type_draft(&agents[0].0, "half-typed");
    for round in 0..3 {
        for (_, id) in &agents {
            let answer = format!("{round} for {}", &id[..8]);
            let result = fixture.ok(&["send", id, &format!("say: {answer}"), "--print"]);
            assert_includes(&result, json!({ "response": answer, "state": "applied", "via": "bridge" }));
        }
    }
    agents[0].0.shows("half-typed");
    assert_eq!(fixture.messages(&agents[0].1).len(), 6);

    let (_, id) = &agents[1];
    for text in ["!touch ran", "/tmp is full", "exit", "línea\n日本語"] {
        assert_eq!(fixture.text(&["send", id, text, "--print"]), format!("You said: {text}\n"));
    }
    assert!(!fixture.project().join("ran").exists());
}

fn a_prompt_during_a_turn_is_refused_queued_or_steered(kind: AgentKind) {
    let fixture = fixture_with_control(kind);
    let (_agent, id) = start(&fixture, kind);
    let first = "run: touch begun; until [ -e go ]; do sleep 0.1; done";
    apply(&fixture, &["send", &id, first]);
    eventually(|| fixture.project().join("begun").exists());
    fixture.fails(&["send", &id, "say: Refused"], 7, "state_conflict", "working");

    let queued = fixture.spawn(&["send", &id, "say: Queued", "--queue", "--print"]);
    fixture.row(&id, json!({ "queued_prompts": [{ "text": "say: Queued" }] }));
    let steered = fixture.ok(&["send", &id, "say: Steered", "--steer"]);
    assert_includes(&steered, json!({ "state": "applied", "via": "bridge" }));
    write(fixture.project().join("go"), "");
    assert_eq!(queued.line(), "Queued");
    // A steering prompt makes oh-my-pi put the command in the background, and tell the model when it has ended.
    let mut messages = fixture.messages(&id);
    messages.retain(|text| !text.contains("Background job"));
    assert_eq!(messages, [first, "say: Steered", "Steered", "say: Queued", "Queued"]);
}

fn an_interrupt_ends_its_turn_and_its_command_and_keeps_the_draft(kind: AgentKind) {
    let fixture = fixture_with_control(kind);
    let (agent, id) = start(&fixture, kind);
    let interrupt = || {
        apply(&fixture, &["interrupt", &id]);
        fixture.row(&id, json!({ "status": "idle", "last_turn": { "outcome": "interrupted" } }));
    };
    let waiter = begin_long_step(&fixture, &id);
    let first_turn = fixture.row(&id, json!({}))["turn"]["id"].as_str().unwrap().to_owned();
    interrupt();
    assert_eq!(waiter.json()["error"]["details"]["reason"], "turn_interrupted");
    fixture.fails(&["interrupt", &id], 7, "state_conflict", "turn_over");

    apply(&fixture, &["send", &id, "run: sh -c 'echo $$ >pid; exec sleep 600'"]);
    let pid =
        until(|| fs::read_to_string(fixture.project().join("pid")).unwrap_or_default(), |pid| pid.ends_with('\n'));
    fixture.fails(&["interrupt", &id, "--turn", &first_turn], 7, "state_conflict", "turn_over");
    interrupt();
    eventually(|| !fixture.processes().contains(&pid.trim().parse().unwrap()));

    let _waiter = begin_long_step(&fixture, &id);
    type_draft(&agent, "half-typed");
    apply(&fixture, &["send", &id, "say: Steered", "--steer"]);
    apply(&fixture, &["interrupt", &id]);
    fixture.row(&id, json!({ "status": "idle" }));
    agent.press_until("enter", |screen| screen.contains("You said"));
    fixture.row(&id, json!({ "last_message": "You said: half-typed" }));
}

fn a_turn_that_fails_or_is_stopped_in_the_terminal_is_no_answer(kind: AgentKind) {
    let fixture = fixture_with_control(kind);
    let (agent, id) = start(&fixture, kind);
    fixture.fails(&["send", &id, "fail: 400", "--print"], 1, "transcript_unavailable", "turn_failed");
    fixture.row(&id, json!({ "status": "idle", "last_turn": { "outcome": "failed" } }));

    let waiter = begin_long_step(&fixture, &id);
    agent.press(&["esc"]);
    assert_eq!(waiter.json()["error"]["details"]["reason"], "turn_interrupted");
    fixture.row(&id, json!({ "status": "idle", "last_turn": { "outcome": "interrupted" } }));
}

fn the_bridge_follows_a_new_conversation_and_a_new_sidecar(kind: AgentKind) {
    let fixture = fixture_with_control(kind);
    let (agent, first) = start(&fixture, kind);
    assert_eq!(fixture.text(&["send", &first, "say: One", "--print"]), "One\n");
    type_draft(&agent, "/new");
    agent.press_until("enter", |screen| !screen.contains("say: One"));
    fixture.row(&first, json!({ "status": "ended" }));
    let second = agent.row(json!({ "control": { "via": "bridge" } }))["id"].as_str().unwrap().to_owned();
    assert_ne!(second, first);

    let _sidecar = restart_sidecar_as_child(&fixture);
    assert_eq!(fixture.text(&["send", &second, "say: Two", "--print"]), "Two\n");
    assert_eq!(fixture.messages(&first), ["say: One", "One"]);
    assert_eq!(fixture.messages(&second), ["say: Two", "Two"]);
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn an_interrupt_of_pi_gives_the_person_their_own_waiting_prompt_back_whole() {
    let fixture = fixture_with_control(AgentKind::Pi);
    let (agent, id) = start(&fixture, AgentKind::Pi);
    let _waiter = begin_long_step(&fixture, &id);
    type_draft(&agent, "do not stop");
    agent.press_until("enter", |screen| screen.contains("Steering: do not stop"));
    apply(&fixture, &["send", &id, "stop", "--steer"]);
    apply(&fixture, &["interrupt", &id]);
    agent.press_until("enter", |screen| screen.contains("You said"));
    fixture.row(&id, json!({ "last_message": "You said: do not stop" }));
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn a_pi_without_a_model_refuses_a_prompt() {
    let fixture = fixture_with_control(AgentKind::Pi);
    fs::remove_file(fixture.home.join(".pi/agent/models.json")).unwrap();
    let agent = fixture.open(AgentKind::Pi, "env -u ANTHROPIC_AUTH_TOKEN pi");
    let row = agent.row(json!({ "status": "idle", "control": { "via": "bridge" } }));
    fixture.fails(&["send", row["id"].as_str().unwrap(), "say: No", "--print"], 7, "state_conflict", "no_model");
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn a_conversation_does_not_end_when_pi_unloads_its_bridge() {
    let fixture = fixture_with_control(AgentKind::Pi);
    let (agent, id) = start(&fixture, AgentKind::Pi);
    assert_eq!(fixture.text(&["send", &id, "say: One", "--print"]), "One\n");
    let reload = || {
        type_draft(&agent, "/reload");
        agent.press_until("enter", |screen| !screen.contains("/reload"));
    };
    fixture.ok(&["control", "disable"]);
    reload();
    let row = fixture.row(&id, json!({ "locations": [{ "on_screen": null }] }));
    assert_ne!(row["status"], "ended");
    fixture.fails(&["send", &id, "say: No"], 7, "state_conflict", "not_on_screen");

    fixture.ok(&["control", "enable", "pi", "--yes"]);
    reload();
    fixture.row(&id, json!({ "status": "idle", "control": { "via": "bridge" } }));
    until(|| fixture.rows(), |rows| rows.len() == 1);
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn another_extensions_dialog_blocks_pi_and_is_answered_in_the_terminal() {
    let fixture = fixture_with_control(AgentKind::Pi);
    let gate = r#"export default (pi) => pi.on("tool_call", async (_, { ui }) => {
        if (!(await ui.confirm("Run this command?", "It changes files."))) return { block: true };
    });"#;
    write(fixture.home.join(".pi/agent/extensions/gate.js"), gate);
    let (agent, id) = start(&fixture, AgentKind::Pi);
    wait_at_dialog(&fixture, &id, "Run this command?\n\nIt changes files.");
    approve_in_terminal(&fixture, &agent, &id);
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn an_approval_blocks_oh_my_pi_and_is_answered_in_the_terminal() {
    let fixture = fixture_with_control(AgentKind::OhMyPi);
    let settings = fixture.home.join(".omp/agent/config.yml");
    write(&settings, fs::read_to_string(&settings).unwrap() + "tools:\n  approvalMode: always-ask\n");
    let (agent, id) = start(&fixture, AgentKind::OhMyPi);
    wait_at_dialog(&fixture, &id, "touch ran");
    approve_in_terminal(&fixture, &agent, &id);
}

#[test]
#[ignore = "needs the agent CLIs on PATH, and real herdr"]
fn on_real_herdr_a_managed_oh_my_pi_asks_unless_it_is_run_with_bypass() {
    let fixture = ManagedFixture::new("");
    let asking = fixture.launch(&["-a", "omp", "-p", "run: touch unapproved"]);
    fixture.row(&asking, json!({ "status": "blocked", "requests": [{ "text": "touch unapproved" }] }));
    let bypassing = fixture.launch(&["-a", "omp", "--permissions", "bypass", "-p", "run: touch ran"]);
    fixture.row(&bypassing, json!({ "status": "idle", "last_message": "Done." }));
    assert!(fixture.project().join("ran").exists());
    assert!(!fixture.project().join("unapproved").exists());
}

fn wait_at_dialog(fixture: &AgentFixture, id: &str, request_text: &str) {
    apply(fixture, &["send", id, "run: touch ran"]);
    let row =
        fixture.row(id, json!({ "status": "blocked", "requests": [{ "text": request_text, "answerable": false }] }));
    let request = row["requests"][0]["id"].as_str().unwrap();
    fixture.fails(&["approve", id, "--request", request], 7, "state_conflict", "not_answerable");
    fixture.fails(&["send", id, "say: No", "--steer"], 7, "state_conflict", "blocked");
    fixture.fails(&["interrupt", id], 7, "state_conflict", "blocked");
    assert!(!fixture.project().join("ran").exists());
}

fn approve_in_terminal(fixture: &AgentFixture, agent: &Agent, id: &str) {
    agent.press_until("enter", |screen| screen.contains("Done."));
    fixture.row(id, json!({ "status": "idle", "requests": [], "last_message": "Done." }));
    assert!(fixture.project().join("ran").exists());
}

fn on_real_herdr_an_agent_is_run_prompted_and_killed(kind: AgentKind) {
    let fixture = ManagedFixture::new("");
    let id = fixture.launch(&["-a", kind.name(), "--model", "other", "-p", "say: First"]);
    fixture.ok(&["wait", &id, "--timeout", "40s"]);
    let expected =
        json!({ "managed": true, "model": "other", "last_message": "First", "control": { "via": "bridge" } });
    fixture.row(&id, expected);
    assert_eq!(fixture.rows().len(), 1);
    assert_eq!(fixture.text(&["send", &id, "say: Again", "--print"]), "Again\n");
    fixture.ok(&["kill", &id]);

    // The agent now loads two copies of the bridge, of which only one may dial.
    fixture.ok(&["control", "enable", kind.name(), "--yes"]);
    let id = fixture.launch(&["-a", kind.name(), "--permissions", "bypass", "-p", "say: Second"]);
    fixture.row(&id, json!({ "status": "idle", "last_message": "Second", "notes": [] }));
    fixture.ok(&["kill", &id]);
    let answer = fixture.ask(kind, "say: Asked").wait_with_output().unwrap();
    assert_eq!(String::from_utf8_lossy(&answer.stdout), "Asked\n", "{answer:?}");
    fixture.assert_nothing_is_left();
}
