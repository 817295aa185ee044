//! Compacting, clearing, switching and remembering through the bridges that are scripts: Copilot's, OpenCode's and Pi's.

use std::{collections::BTreeMap, fs};

use super::{
    control::{apply, fixture_with_control, start_bridged, wait_for_request},
    harness::*,
    request_steps::Asker,
};

const COPILOT_SETTINGS: &[&str] = &[
    ".copilot/settings.json",
    ".copilot/config.json",
    ".copilot/permissions-config.json",
    "demo/.github/copilot/settings.json",
    "demo/.github/copilot/settings.local.json",
];

/// The content of each of these files in the home, or `None` where it does not exist.
fn read_files<'a>(fixture: &AgentFixture, paths: &[&'a str]) -> BTreeMap<&'a str, Option<String>> {
    paths.iter().map(|path| (*path, fs::read_to_string(fixture.home.join(path)).ok())).collect()
}

#[track_caller]
fn assert_answers(fixture: &AgentFixture, id: &str, answer: &str) {
    let result = fixture.ok(&["send", id, &format!("say: {answer}"), "--print"]);
    assert_includes(&result, json!({ "response": answer, "via": "bridge" }));
}

/// Approves a request with `remember`, and returns the reply.
fn remember(fixture: &AgentFixture, id: &str, request: &str) -> Value {
    let params =
        json!({ "command_id": request, "target": id, "request_id": request, "decision": "approve", "remember": true });
    let call = json!({ "id": 1, "method": "request.respond", "params": params }).to_string();
    serde_json::from_slice(&fixture.run_with_input(&["control", "rpc"], call.as_bytes()).stdout).unwrap()
}

/// Clears the conversation, checks that the pane's new one works, and returns the new one's id.
#[track_caller]
fn clear(fixture: &AgentFixture, agent: &Agent, id: &str) -> String {
    let receipt = fixture.ok(&["clear", id]);
    assert_includes(&receipt, json!({ "state": "applied", "conversation_id": id }));
    let new_id = receipt["new_conversation_id"].as_str().unwrap().to_owned();
    assert_ne!(new_id, id);
    assert_answers(fixture, &new_id, "Afresh");
    assert_eq!(agent.id(), new_id);
    assert_eq!(fixture.messages(&new_id).len(), 2);
    new_id
}

/// Compacts the conversation while the model is held back, so that the compaction can be seen.
#[track_caller]
fn compact(fixture: &AgentFixture, id: &str) {
    let paused = fixture.pause_model();
    apply(fixture, &["compact", id]);
    fixture.row(id, json!({ "status": "working", "activity": "compacting" }));
    fixture.fails(&["clear", id], 7, "state_conflict", "working");
    drop(paused);
    fixture.row(id, json!({ "status": "idle" }));
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn copilot_switches_compacts_and_clears_and_its_settings_stay() {
    let fixture = fixture_with_control(AgentKind::Copilot);
    let (agent, id) = start_bridged(&fixture, AgentKind::Copilot);
    let settings = read_files(&fixture, COPILOT_SETTINGS);
    let control = json!({ "actions": ["prompt", "attach_file", "interrupt", "respond", "compact", "clear", "model", "mode", "attach_image"] });
    fixture.row(&id, json!({ "model": "scripted", "mode": "default", "skips_approvals": false, "control": control }));

    let receipt = fixture.ok(&["model", &id, "other"]);
    assert_eq!(receipt["state"], "applied");
    assert!(receipt["note"].as_str().unwrap().contains("not checked"), "{receipt}");
    agent.screen_until(|screen| screen.trim_end().ends_with("other"));
    apply(&fixture, &["mode", &id, "plan"]);
    agent.shows("Plan · Manual Approval");
    assert_answers(&fixture, &id, "Planned");
    fixture.row(&id, json!({ "status": "idle", "model": "other", "mode": "plan" }));
    fixture.fails(&["mode", &id, "allow-all"], 1, "invalid_request", "unknown_mode");
    apply(&fixture, &["mode", &id, "default"]);

    agent.submit("/plan");
    agent.shows("Execution mode: Plan");
    fixture.row(&id, json!({ "mode": "plan" }));
    apply(&fixture, &["mode", &id, "default"]);
    agent.submit("/allow-all on");
    fixture.row(&id, json!({ "skips_approvals": true }));
    agent.submit("/allow-all off");
    fixture.row(&id, json!({ "skips_approvals": false }));

    agent.type_text("half-typed");
    compact(&fixture, &id);
    agent.shows("Compaction completed");
    fixture.fails(&["clear", &id], 7, "state_conflict", "draft_present");
    agent.shows("half-typed");
    agent.press_until("ctrl+u", |screen| !screen.contains("half-typed"));
    let id = clear(&fixture, &agent, &id);

    // A command in Copilot's queue would wait for background work.
    let command = json!({ "command": "sleep 600", "description": "wait", "mode": "async" });
    apply(&fixture, &["send", &id, &format!("tool: bash {command}")]);
    apply(&fixture, &["approve", &id, "--request", &wait_for_request(&fixture, &id, json!({}))]);
    fixture.row(&id, json!({ "status": "idle", "background_work": true }));
    fixture.fails(&["clear", &id], 7, "state_conflict", "background_work");
    compact(&fixture, &id);
    assert_eq!(read_files(&fixture, COPILOT_SETTINGS), settings);
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn copilot_remembers_exactly_its_rule_for_one_conversation() {
    let fixture = fixture_with_control(AgentKind::Copilot);
    let notes = json!({ "type": "local", "command": "node", "args": [MCP_SERVER], "tools": ["*"] });
    write(fixture.home.join(".copilot/mcp-config.json"), json!({ "mcpServers": { "notes": notes } }).to_string());
    let project = fixture.project();
    write(project.join("package.json"), json!({ "scripts": { "test": "echo ran >> runs.txt" } }).to_string());
    let mut asker = Asker::start(&fixture, AgentKind::Copilot);
    let settings = read_files(&fixture, COPILOT_SETTINGS);
    let shell = |command: &str| json!({ "command": command, "description": "check" });
    let offer = |text: &str| json!({ "can_remember": true, "rule": { "text": text, "lasts": "for this conversation, until Copilot exits" } });

    asker.call("bash", shell("npm test"));
    assert_eq!(remember(&fixture, &asker.id, &asker.request(offer("npm test")))["result"]["state"], "applied");
    asker.result();
    for _ in 0..2 {
        asker.call("bash", shell("npm test"));
        asker.result();
    }
    asker.call("bash", shell("npm test; touch other.txt"));
    asker.respond(&asker.request(offer("touch")), &["deny"]);
    assert_eq!(fs::read_to_string(project.join("runs.txt")).unwrap().lines().count(), 3);

    asker.call("bash", shell("touch $(echo other.txt)"));
    let request = asker.request(json!({ "can_remember": false, "rule": null }));
    assert_eq!(remember(&fixture, &asker.id, &request)["error"]["details"]["reason"], "no_rule");
    asker.respond(&request, &["deny"]);
    assert!(!project.join("other.txt").exists());

    asker.call("notes-save", json!({ "path": "a.txt", "host": "first" }));
    assert_eq!(
        remember(&fixture, &asker.id, &asker.request(offer("the tool save of notes")))["result"]["state"],
        "applied"
    );
    asker.result();
    asker.call("notes-save", json!({ "path": "a.txt", "host": "second" }));
    assert_eq!(asker.received()["host"], "second");
    asker.call("notes-ask", json!({ "message": "Sure?" }));
    asker.respond(&asker.request(offer("the tool ask of notes")), &["deny"]);

    asker.call("create", json!({ "path": project.join("a.txt"), "file_text": "a" }));
    assert_eq!(
        remember(&fixture, &asker.id, &asker.request(offer("all file operations")))["result"]["state"],
        "applied"
    );
    asker.result();
    asker.call("create", json!({ "path": project.join("b.txt"), "file_text": "b" }));
    asker.result();
    assert!(project.join("b.txt").exists());

    asker.id = clear(&fixture, &asker.agent, &asker.id);
    asker.call("bash", shell("npm test"));
    asker.request(offer("npm test"));
    assert_eq!(read_files(&fixture, COPILOT_SETTINGS), settings);
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn pi_switches_compacts_and_clears_and_its_settings_and_draft_stay() {
    let fixture = fixture_with_control(AgentKind::Pi);
    let files = [".pi/agent/settings.json"];
    // By default Pi keeps more of a conversation than this test writes.
    let compaction = json!({ "keepRecentTokens": 1 });
    let defaults = json!({ "defaultProvider": "scripted", "defaultModel": "scripted", "compaction": compaction });
    write(fixture.home.join(files[0]), defaults.to_string());
    let agent = fixture.start(AgentKind::Pi);
    let control = json!({ "actions": ["prompt", "attach_file", "interrupt", "compact", "clear", "model"] });
    let row = agent.row(json!({ "model": "scripted", "mode": null, "skips_approvals": true, "control": control }));
    let id = row["id"].as_str().unwrap();
    let settings = read_files(&fixture, &files);
    agent.paste_until("half-typed", |screen| screen.contains("half-typed"));

    fixture.fails(&["compact", id], 7, "state_conflict", "nothing_to_compact");
    fixture.fails(&["model", id, "made-up"], 1, "invalid_request", "unknown_model");
    fixture.fails(&["mode", id, "plan"], 7, "state_conflict", "not_supported");
    apply(&fixture, &["model", id, "other"]);
    fixture.row(id, json!({ "model": "other" }));
    agent.screen_until(|screen| screen.trim_end().ends_with("other"));
    assert_answers(&fixture, id, "One");
    assert_answers(&fixture, id, "Two");
    compact(&fixture, id);

    let id = clear(&fixture, &agent, id);
    clear(&fixture, &agent, &id);
    agent.shows("half-typed");
    assert_eq!(read_files(&fixture, &files), settings);
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn opencode_switches_compacts_and_clears_and_its_settings_stay() {
    let fixture = fixture_with_control(AgentKind::OpenCode);
    let files = [".config/opencode/opencode.json", ".config/opencode/cli.json", ".local/state/opencode/model.json"];
    let mut config: Value = serde_json::from_str(&fs::read_to_string(fixture.home.join(files[0])).unwrap()).unwrap();
    config["provider"]["scripted"]["models"]["other"] = json!({});
    write(fixture.home.join(files[0]), config.to_string());
    let (agent, id) = start_bridged(&fixture, AgentKind::OpenCode);
    let settings = read_files(&fixture, &files);
    let control = json!({ "actions": ["prompt", "attach_file", "interrupt", "respond", "compact", "clear", "model", "attach_image"] });
    fixture.row(&id, json!({ "model": "scripted", "mode": "default", "control": control }));

    fixture.fails(&["model", &id, "made-up"], 1, "invalid_request", "unknown_model");
    apply(&fixture, &["model", &id, "other"]);
    agent.shows("Build · other");
    fixture.row(&id, json!({ "model": "other" }));
    compact(&fixture, &id);

    // OpenCode would save its rule for the project.
    apply(&fixture, &["send", &id, "run: touch a.txt"]);
    let request = wait_for_request(&fixture, &id, json!({ "can_remember": false }));
    assert_eq!(remember(&fixture, &id, &request)["error"]["details"]["reason"], "no_rule");
    apply(&fixture, &["approve", &id, "--request", &request]);
    fixture.row(&id, json!({ "status": "idle" }));

    agent.paste_until("half-typed", |screen| screen.contains("half-typed"));
    fixture.fails(&["clear", &id], 7, "state_conflict", "draft_present");
    agent.press_until("ctrl+u", |screen| !screen.contains("half-typed"));
    let id = clear(&fixture, &agent, &id);
    fixture.row(&id, json!({ "model": "other" }));
    assert_eq!(read_files(&fixture, &files), settings);
}

#[test]
#[ignore = "needs the agent CLIs on PATH, and HERDR_BIN"]
fn on_real_herdr_a_managed_copilot_keeps_its_path_and_still_asks_after_a_clear() {
    let fixture = ManagedFixture::new("");
    let path = fixture.launch(&["--agent", "copilot", "--gc", "never", "--prompt", "say: Ready"]);
    let before = fixture.row(&path, json!({ "status": "idle", "last_message": "Ready" }));
    let receipt = fixture.ok(&["clear", before["id"].as_str().unwrap()]);
    let id = receipt["new_conversation_id"].as_str().unwrap();
    fixture.row(id, json!({ "managed": true, "path": before["path"], "skips_approvals": false }));
    apply(&fixture, &["send", before["path"].as_str().unwrap(), "run: touch a.txt"]);
    fixture.row(id, json!({ "status": "blocked", "requests": [{ "text": "touch a.txt" }] }));
    fixture.ok(&["kill", id]);
    fixture.assert_nothing_is_left();
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn a_clear_names_the_new_conversation_although_copilot_asks_for_trust_again() {
    let fixture = fixture_with_control(AgentKind::Copilot);
    let agent = fixture.open(AgentKind::Copilot, "copilot");
    agent.shows("wants elevated permissions");
    agent.confirm();
    agent.row(json!({ "status": "idle", "control": { "via": "bridge" } }));
    let id = agent.chat("Ready");
    fixture.row(&id, json!({ "status": "idle" }));
    let receipt = fixture.ok(&["clear", &id]);
    assert_includes(&receipt, json!({ "state": "applied", "note": "the new conversation has a dialog open" }));
    let new_id = receipt["new_conversation_id"].as_str().unwrap();
    agent.shows("wants elevated permissions");
    agent.confirm();
    fixture.row(new_id, json!({ "status": "idle", "control": { "via": "bridge" } }));
    assert_answers(&fixture, new_id, "Afresh");
}
