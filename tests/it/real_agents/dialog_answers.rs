//! Answering the real agents' screen dialogs from afar.

use std::fs;

use super::{
    control::{fixture_with_control, start_bridged},
    harness::*,
};

/// Waits for a dialog that offers the row, and chooses it.
#[track_caller]
fn choose(fixture: &AgentFixture, agent: &Agent, label: &str) {
    let offers_row = |row: &Value| {
        let options = row["requests"][0]["questions"][0]["options"].as_array();
        options.is_some_and(|options| options.iter().any(|option| option == label))
    };
    let row = until(|| agent.row(json!({})), offers_row);
    let request = row["requests"][0]["id"].as_str().unwrap();
    let receipt = fixture.ok(&["answer", &agent.pane, label, "--request", request]);
    assert_includes(&receipt, json!({ "state": "applied", "via": "keys" }));
}

fn open_untrusted(fixture: &AgentFixture, kind: AgentKind) -> Agent<'_> {
    fixture.open(kind, &format!("git init -q ../fresh && cd ../fresh && {}", kind.name()))
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn copilot_is_trusted_and_its_session_in_use_is_only_left() {
    let fixture = fixture_with_control(AgentKind::Copilot);
    let agent = open_untrusted(&fixture, AgentKind::Copilot);
    choose(&fixture, &agent, "Yes, and remember this folder for future sessions");
    choose(&fixture, &agent, "Yes");
    agent.row(json!({ "status": "idle", "control": { "via": "bridge" } }));
    let id = agent.chat("Trusted");

    let native_id = fixture.row(&id, json!({}))["native_session_id"].as_str().unwrap().to_owned();
    let second = fixture.open(AgentKind::Copilot, &format!("cd ../fresh && copilot --resume {native_id}"));
    second.shows("Resume anyway");
    let question = json!({ "options": ["Go back (Esc)"] });
    let row = second.row(json!({ "requests": [{ "answerable": true, "questions": [question] }] }));
    let request = row["requests"][0]["id"].as_str().unwrap();
    fixture.ok(&["deny", row["id"].as_str().unwrap(), "--request", request]);
    second.screen_until(|screen| !screen.contains("Resume anyway"));
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn claude_is_trusted_its_subagent_approved_and_its_model_picked_without_saving() {
    let fixture = fixture_with_control(AgentKind::Claude);
    let agent = open_untrusted(&fixture, AgentKind::Claude);
    choose(&fixture, &agent, "Yes, I trust this folder");
    agent.wait_until_ready();
    let settings = || fs::read_to_string(fixture.home.join(".claude/settings.json")).unwrap();
    let before = settings();

    agent.submit("/model");
    choose(&fixture, &agent, "Sonnet");
    agent.shows("Sonnet");
    assert_eq!(settings(), before);

    let task = json!({ "description": "sub", "prompt": "run: touch made #", "subagent_type": "general-purpose" });
    agent.submit(&format!("tool: Agent {task}"));
    agent.request(json!({ "kind": "dialog", "questions": [{ "options": ["Yes", "No"] }] }));
    choose(&fixture, &agent, "Yes");
    eventually(|| fixture.home.join("fresh/made").exists());
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn codex_is_trusted_and_implements_its_plan() {
    let fixture = fixture_with_control(AgentKind::Codex);
    let agent = open_untrusted(&fixture, AgentKind::Codex);
    choose(&fixture, &agent, "Trust and continue");
    choose(&fixture, &agent, "Trust all and continue");
    agent.wait_until_ready();
    agent.submit("/plan");
    agent.shows("Plan mode");
    agent.submit(r"say: <proposed_plan>\n# Plan\n- Step one\n</proposed_plan>");
    choose(&fixture, &agent, "Yes, implement this plan");
    agent.shows("Implement the plan.");
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn opencodes_pointer_is_followed_by_its_colour() {
    let fixture = fixture_with_control(AgentKind::OpenCode);
    let (agent, id) = start_bridged(&fixture, AgentKind::OpenCode);
    agent.press_until("ctrl+p", |screen| screen.contains("Switch session"));
    choose(&fixture, &agent, "Switch model");
    let request = agent.request(json!({ "kind": "dialog", "text": "Select model" }));
    fixture.ok(&["deny", &id, "--request", request["id"].as_str().unwrap()]);
    fixture.row(&id, json!({ "status": "idle", "requests": [] }));
}
