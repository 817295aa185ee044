//! Our `PermissionRequest` hook beside another one.

use std::fs;

use super::{
    claude_requests::add_mcp_server,
    control::{apply, fixture_with_control, wait_for_request},
    harness::*,
};

/// Settings with one hook, which allows a call if its input has the word `harmless`.
fn allow_hook_settings(matcher: &str) -> String {
    let allow = json!({ "hookEventName": "PermissionRequest", "decision": { "behavior": "allow" } });
    let command = format!("if grep -q harmless; then echo '{}'; fi", json!({ "hookSpecificOutput": allow }));
    let group = json!({ "matcher": matcher, "hooks": [{ "type": "command", "command": command }] });
    json!({ "hooks": { "PermissionRequest": [group] } }).to_string()
}

fn add_plugin(fixture: &AgentFixture, folder: &str, hooks: &str) {
    let folder = fixture.home.join(folder);
    let name = folder.file_name().unwrap().to_str().unwrap();
    write(folder.join(".claude-plugin/plugin.json"), json!({ "name": name }).to_string());
    write(folder.join("hooks/hooks.json"), hooks);
}

/// Adds a mod that makes Claude Code wait for all hooks, as the mod for an organization's policy does.
fn add_mod(fixture: &AgentFixture, folder: &str) {
    add_plugin(fixture, folder, &json!({ "modules": ["./mod.js"] }).to_string());
    let code = r#"export function register(on) { on("classic.*", ($, event, next) => next(event)); }"#;
    write(fixture.home.join(folder).join("hooks/mod.js"), code);
}

#[track_caller]
fn assert_the_other_hook_allows(fixture: &AgentFixture, agent: &Agent) {
    agent.submit("run: touch harmless");
    agent.shows("Allowed by PermissionRequest hook");
    eventually(|| fixture.project().join("harmless").exists());
}

#[track_caller]
fn assert_we_can_approve(fixture: &AgentFixture, agent: &Agent) {
    let id = agent.chat("Ready");
    agent.request_approval("touch other");
    apply(fixture, &["approve", &id, "--request", &wait_for_request(fixture, &id, json!({}))]);
    fixture.row(&id, json!({ "status": "idle", "last_message": "Done." }));
    assert!(fixture.project().join("other").exists());
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn both_hooks_can_answer_where_claude_code_takes_the_first_decision() {
    let fixture = fixture_with_control(AgentKind::Claude);
    write(fixture.project().join(".claude/settings.json"), allow_hook_settings("*"));
    let agent = fixture.start(AgentKind::Claude);
    assert_we_can_approve(&fixture, &agent);
    assert_the_other_hook_allows(&fixture, &agent);
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn a_hook_in_settings_is_not_held_up_after_a_mod_that_waits_for_all() {
    let fixture = fixture_with_control(AgentKind::Claude);
    add_mod(&fixture, "first");
    write(fixture.home.join("more.json"), allow_hook_settings("Bash"));
    let agent = fixture.start_with(AgentKind::Claude, "claude --plugin-dir ~/first --settings ~/more.json");
    assert_the_other_hook_allows(&fixture, &agent);

    agent.row(json!({ "status": "idle", "last_message": "Done." }));
    // With the reply left open the call is surely not in the transcript, so without our hook only the screen has it.
    fixture.hold_closing_events();
    agent.request_approval("touch other");
    let row = agent.row(json!({ "status": "blocked", "requests": [{ "kind": "dialog" }] }));
    assert!(row["requests"][0]["text"].as_str().unwrap().contains("touch other"), "{row}");
    fixture.release_closing_events();
    agent.confirm();
    eventually(|| fixture.project().join("other").exists());
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn a_plugins_hook_is_not_held_up_before_a_mod_that_waits_for_all() {
    let fixture = fixture_with_control(AgentKind::Claude);
    fs::rename(fixture.home.join(".claude/skills/herdr-spyglass"), fixture.home.join("ours")).unwrap();
    add_mod(&fixture, ".claude/skills/later");
    add_plugin(&fixture, ".claude/skills/allowing", &allow_hook_settings("*"));
    assert_the_other_hook_allows(&fixture, &fixture.start_with(AgentKind::Claude, "claude --plugin-dir ~/ours"));
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn a_projects_hook_is_not_held_up_without_our_mod() {
    let fixture = fixture_with_control(AgentKind::Claude);
    let manifest = fixture.home.join(".claude/skills/herdr-spyglass/hooks/hooks.json");
    write(&manifest, json!({ "hooks": read_json(&manifest)["hooks"] }).to_string());
    add_mod(&fixture, ".claude/skills/waiting");
    write(fixture.project().join(".claude/settings.json"), allow_hook_settings("*"));
    assert_the_other_hook_allows(&fixture, &fixture.start(AgentKind::Claude));
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn a_hook_for_another_tool_leaves_the_request_to_us() {
    let fixture = fixture_with_control(AgentKind::Claude);
    add_mod(&fixture, "first");
    write(fixture.project().join(".claude/settings.json"), allow_hook_settings("Edit|Write"));
    assert_we_can_approve(&fixture, &fixture.start_with(AgentKind::Claude, "claude --plugin-dir ~/first"));
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn a_tool_that_insists_on_a_person_can_only_be_denied_even_if_a_hook_asks_about_it() {
    let fixture = fixture_with_control(AgentKind::Claude);
    add_mcp_server(&fixture);
    let ask =
        json!({ "hookEventName": "PreToolUse", "permissionDecision": "ask", "permissionDecisionReason": "Costs" });
    let hook = json!({ "type": "command", "command": format!("touch asked; echo '{}'", json!({ "hookSpecificOutput": ask })) });
    add_plugin(&fixture, "asking", &json!({ "hooks": { "PreToolUse": [{ "hooks": [hook] }] } }).to_string());
    let agent = fixture.start_with(AgentKind::Claude, "claude --plugin-dir ~/asking");
    let id = agent.chat("Ready");
    agent.submit(r#"tool: mcp__notes__pay {"sum": 100}"#);
    wait_for_request(&fixture, &id, json!({ "deny_only": true, "title": "Pays an invoice" }));
    assert!(fixture.project().join("asked").exists());
}
