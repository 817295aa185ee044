//! Codex remembers an approval, switches its mode and model, compacts and clears, and none of that changes its config.

use super::{
    act_steps::*,
    codex_requests::extend_config,
    control::{apply, fixture_with_control, start_bridged},
    harness::*,
};

const SETTINGS: &[&str] = &[".codex/config.toml", ".codex/rules/default.rules", "demo/.codex/config.toml"];

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn it_remembers_plans_switches_compacts_and_clears_and_saves_nothing() {
    let fixture = fixture_with_control(AgentKind::Codex);
    add_npm_test(&fixture);
    let (agent, id) = start_bridged(&fixture, AgentKind::Codex);
    let settings = read_settings(&fixture, SETTINGS);

    let rule = json!({ "text": "npm test", "lasts": "until Codex closes this conversation" });
    remember(&fixture, &id, "run: npm test", rule);
    assert_runs_unasked(&fixture, &id, "run: npm test");
    assert_asks(&fixture, &id, "run: npm test; touch other", json!({}));
    assert_asks(&fixture, &id, "run: npm test --silent", json!({}));
    assert_eq!(npm_test_runs(&fixture), 2);

    fixture.row(&id, json!({ "model": "scripted", "mode": "default", "skips_approvals": false }));
    let other = choices(&fixture, &id, "models").pop().unwrap();
    apply(&fixture, &["model", &id, &other]);
    apply(&fixture, &["mode", &id, "plan"]);
    agent.shows("Plan mode");
    assert_eq!(fixture.text(&["send", &id, "say: Planned", "--print"]), "Planned\n");
    fixture.row(&id, json!({ "model": other, "mode": "plan" }));
    fixture.fails(&["model", &id, "made-up"], 1, "invalid_request", "unknown_model");
    apply(&fixture, &["model", &id, "scripted"]);
    fixture.ok(&["stop"]);
    fixture.row(&id, json!({ "model": "scripted", "mode": "plan" }));
    agent.press_until("shift+tab", |screen| !screen.contains("Plan mode"));
    fixture.row(&id, json!({ "mode": "default" }));

    let paused = fixture.pause_model();
    apply(&fixture, &["send", &id, "say: Finished"]);
    fixture.fails(&["compact", &id], 7, "state_conflict", "working");
    drop(paused);
    fixture.row(&id, json!({ "status": "idle", "last_message": "Finished" }));
    apply(&fixture, &["compact", &id]);
    agent.shows("ompacted");
    wait_until_idle(&fixture, &id);
    assert_runs_unasked(&fixture, &id, "run: npm test");

    let id = clear(&fixture, &id);
    until(|| choices(&fixture, &id, "models"), |models| models.contains(&other));
    apply(&fixture, &["model", &id, &other]);
    fixture.row(&id, json!({ "model": other, "mode": null }));
    apply(&fixture, &["model", &id, "scripted"]);
    assert_asks(&fixture, &id, "run: npm test", json!({}));
    assert_eq!(npm_test_runs(&fixture), 3);
    assert_eq!(read_settings(&fixture, SETTINGS), settings);
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn it_remembers_an_edit_an_mcp_tool_and_permissions() {
    let fixture = fixture_with_control(AgentKind::Codex);
    extend_config(&fixture);
    let other = fixture.home.join("other");
    write(other.join("kept"), "");
    let agent = fixture.start_with(AgentKind::Codex, "codex --sandbox read-only");
    let id = agent.chat("Ready");
    fixture.row(&id, json!({ "control": { "via": "bridge" } }));
    let settings = read_settings(&fixture, SETTINGS);

    let edit = |file: &str, line: &str| {
        let patch = format!("apply_patch <<'END'\n*** Begin Patch\n*** Add File: {file}\n+{line}\n*** End Patch\nEND");
        format!("tool: exec_command {}", json!({ "cmd": patch }))
    };
    remember(&fixture, &id, &edit("a.txt", "one"), json!({ "text": "edits to these files" }));
    assert_runs_unasked(&fixture, &id, &edit("a.txt", "two"));
    assert_eq!(std::fs::read_to_string(fixture.project().join("a.txt")).unwrap(), "two\n");
    assert_asks(&fixture, &id, &edit("b.txt", "one"), json!({}));

    let save = |host: &str| format!("tool: mcp__notes.save {}", json!({ "host": host, "force": true }));
    remember(&fixture, &id, &save("db-1"), json!({ "text": "any call of this tool" }));
    assert_runs_unasked(&fixture, &id, &save("db-2"));
    assert_asks(&fixture, &id, r#"tool: mcp__notes.ask {"message":"Go on?"}"#, json!({ "tool": "mcp__notes__ask" }));

    let grant = json!({ "reason": "to publish", "permissions": { "file_system": { "write": [other] } } });
    let prompt = format!("tool: permissions.request_permissions {grant}");
    remember(&fixture, &id, &prompt, json!({ "text": "these permissions" }));
    let result = fixture.ok(&["logs", &id])["entries"].take();
    let result = result.as_array().unwrap().iter().rfind(|entry| entry["kind"] == "tool_result").unwrap();
    assert!(result["text"].as_str().unwrap().contains(r#""scope":"session""#), "{result}");
    assert_eq!(read_settings(&fixture, SETTINGS), settings);
}
