//! Dialogs that neither a bridge nor the agent's record describes.

use super::{
    control::{fixture_with_control, start_bridged},
    harness::*,
};

/// Starts the agent in a repository that it has never seen, and returns the request for its question of trust.
fn open_untrusted<'a>(fixture: &'a AgentFixture, kind: AgentKind, options: &[&str]) -> (Agent<'a>, Value) {
    let command = format!("git init -q ../fresh && cd ../fresh && {}", kind.name());
    let agent = fixture.open(kind, &command);
    let request = agent.request(json!({ "kind": "dialog", "answerable": true, "questions": [{ "options": options }] }));
    agent.row(json!({ "status": "blocked" }));
    assert!(!fixture.text(&["show", &agent.id()]).contains("herdr's integration"));
    (agent, request)
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn copilots_question_of_trust_is_a_request() {
    let fixture = AgentFixture::new();
    let options = ["Yes", "Yes, and remember this folder for future sessions", "No (Esc)"];
    let (agent, _) = open_untrusted(&fixture, AgentKind::Copilot, &options);
    agent.assert_shows_dialog("Confirm folder trust", &["to navigate, enter to select, esc to cancel"]);
    agent.confirm();
    agent.row(json!({ "status": "idle", "requests": [] }));
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn claudes_question_of_trust_keeps_its_id_and_a_list_in_an_answer_is_no_dialog() {
    let fixture = AgentFixture::new();
    let (agent, request) = open_untrusted(&fixture, AgentKind::Claude, &["No, exit", "Yes, I trust this folder"]);
    agent.assert_shows_dialog("Trust this folder?", &["enter to confirm, esc to cancel"]);
    // Claude Code puts the pointer back on the first row about 150 ms after it has opened this dialog.
    agent.wait_until_settled(|| agent.screen().contains("❯ No"));
    agent.press_until("down", |screen| screen.contains("❯ Yes"));
    fixture.fails(&["send", &agent.id(), "hi"], 7, "state_conflict", "blocked");
    agent.row(json!({ "requests": [request] }));
    agent.confirm();
    agent.wait_until_ready();

    agent.submit(r"say: ❯ 1. Yes\n2. No\n\nenter select");
    agent.row(json!({ "status": "idle", "last_turn": { "outcome": "completed" }, "requests": [] }));
    let receipt = fixture.ok(&["send", &agent.id(), "/model"]);
    assert_eq!(receipt["turn_started"], false);
    agent.request(json!({ "kind": "dialog" }));
    agent.assert_shows_dialog("Select model", &["navigate, s to use this session only, enter to save, esc to cancel"]);
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn claudes_form_is_shown_in_its_own_words() {
    let fixture = AgentFixture::new();
    let servers = fixture.home.join("servers.json");
    write(&servers, json!({ "mcpServers": { "notes": { "command": "node", "args": [MCP_SERVER] } } }).to_string());
    let command = format!("claude --allowedTools mcp__notes__ask --mcp-config {}", servers.display());
    let agent = fixture.start_with(AgentKind::Claude, &command);
    let schema =
        json!({ "type": "object", "properties": { "shelf": { "type": "string", "description": "Its place" } } });
    agent.submit(&format!("tool: mcp__notes__ask {}", json!({ "message": "Which shelf?", "requestedSchema": schema })));
    agent.shows("requests your input");
    agent.row(json!({ "status": "blocked", "requests": [{ "kind": "dialog" }] }));
    agent.assert_shows_dialog("MCP server", &[]);
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn codex_is_blocked_at_its_question_of_trust() {
    let fixture = AgentFixture::new();
    let (agent, _) =
        open_untrusted(&fixture, AgentKind::Codex, &["Trust and continue", "Back to Agent Command Center"]);
    agent.assert_shows_dialog("Folder access", &["enter continue, esc back, c quit"]);
    agent.press_until("enter", |screen| !screen.contains("Folder access"));
    agent.request(json!({ "kind": "dialog", "questions": [{ "default": "Review hooks" }] }));
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn no_prompt_goes_through_codexs_bridge_behind_a_dialog() {
    let fixture = fixture_with_control(AgentKind::Codex);
    let (agent, id) = start_bridged(&fixture, AgentKind::Codex);
    agent.submit("/new");
    agent.shows("Where should the new conversation run?");
    fixture.fails(&["send", &id, "say: Afresh"], 7, "state_conflict", "blocked");
    agent.assert_shows_dialog("Where should", &["enter select, esc back"]);
    agent.press_until("esc", |screen| !screen.contains("Where should"));

    agent.submit("/plan");
    agent.shows("Plan mode");
    fixture.ok(&["send", &id, r"say: <proposed_plan>\n# Plan\n- Step one\n</proposed_plan>"]);
    let queued = fixture.ok(&["send", &id, "say: Later", "--queue"]);
    agent.request(json!({ "kind": "dialog", "text": "Implement this plan?" }));
    agent.assert_shows_dialog("Implement this plan?", &["enter select, esc back"]);
    fixture.row(&id, json!({ "status": "blocked", "queued_prompts": [{ "command_id": queued["command_id"] }] }));
    agent.press_until("esc", |screen| !screen.contains("Implement this plan?"));
    fixture.row(&id, json!({ "status": "idle", "last_message": "Later", "requests": [] }));
    assert!(!fixture.messages(&id).iter().any(|message| message.contains("Afresh")));

    // The turn has ended before its dialog is drawn.
    let pause = fixture.pause_model();
    fixture.ok(&["send", &id, r"say: <proposed_plan>\n# Plan\n- Step two\n</proposed_plan>"]);
    let mut until_idle = Process::spawn(&mut fixture.command(&["wait", &id, "--until", "idle"]));
    fixture.row(&id, json!({ "status": "working" }));
    drop(pause);
    fixture.fails(&["wait", &id], 4, "blocked", "blocked");
    assert!(until_idle.is_running());
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn opencodes_menu_is_a_request() {
    let fixture = fixture_with_control(AgentKind::OpenCode);
    let (agent, id) = start_bridged(&fixture, AgentKind::OpenCode);
    agent.press_until("ctrl+p", |screen| screen.contains("Switch session"));
    fixture.fails(&["send", &id, "hi"], 7, "state_conflict", "blocked");
    agent.request(json!({ "kind": "dialog", "text": "Commands", "answerable": true }));
    agent.press_until("esc", |screen| !screen.contains("Switch session"));
    fixture.row(&id, json!({ "status": "idle", "requests": [] }));
}
