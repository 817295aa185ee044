//! Claude Code's requests show what its own dialogs show, and its answers arrive as those dialogs give them.

use std::fs;

use super::{
    control::{apply, fixture_with_control, start_bridged},
    harness::*,
};

const BUTTONS: &str = "Do you want to proceed? Yes No tab to amend esc to cancel enter to confirm";
const REMEMBER: &str = "Yes, and don't ask again for commands in";
const AUTO_MODE: &str = "Yes, and switch to auto mode · auto mode handles these prompts for you";
const EDIT_BUTTONS: &str = "make this edit to, and switch to accept edits (auto-approve file edits and common file \
                            commands) for this session (shift+tab)";
const RULE_SOURCE: &str = "from user settings /permissions to update rules";

/// Has the model call a tool, and waits for the request, which must include `expected`.
#[track_caller]
fn raise(fixture: &AgentFixture, agent: &Agent, tool: &str, input: Value, mut expected: Value) -> Value {
    apply(fixture, &["send", &agent.id(), &format!("tool: {tool} {input}")]);
    expected["answerable"] = true.into();
    agent.request(expected)
}

/// `verb` is `approve` or `deny`.
#[track_caller]
fn decide(fixture: &AgentFixture, agent: &Agent, verb: &str, request: &Value) {
    apply(fixture, &[verb, &agent.id(), "--request", request["id"].as_str().unwrap()]);
    agent.row(json!({ "status": "idle", "requests": [] }));
}

fn newest_entry(fixture: &AgentFixture, agent: &Agent, kind: &str) -> Value {
    let logs = fixture.ok(&["logs", &agent.id()]);
    logs["entries"].as_array().unwrap().iter().rfind(|entry| entry["kind"] == kind).unwrap().clone()
}

fn set_config_key(fixture: &AgentFixture, key: &str, value: Value) {
    let path = fixture.home.join(".claude.json");
    let mut config = read_json(&path);
    config[key] = value;
    write(&path, config.to_string());
}

pub fn add_mcp_server(fixture: &AgentFixture) {
    let server = json!({ "command": "node", "args": [MCP_SERVER], "alwaysLoad": true });
    set_config_key(fixture, "mcpServers", json!({ "notes": server }));
}

fn set_ask_rules(fixture: &AgentFixture, rules: &[&str]) {
    let settings = json!({ "permissions": { "defaultMode": "default", "ask": rules } });
    write(fixture.home.join(".claude/settings.json"), settings.to_string());
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn an_edit_is_shown_against_the_file_and_is_what_then_happens() {
    let fixture = fixture_with_control(AgentKind::Claude);
    let file = fixture.project().join("list.txt");
    let notebook = fixture.project().join("sums.ipynb");
    let cell = json!({ "id": "a", "cell_type": "code", "source": ["kept\n", "lost\n"], "metadata": {}, "outputs": [] });
    write(&notebook, json!({ "cells": [cell], "metadata": {}, "nbformat": 4, "nbformat_minor": 5 }).to_string());
    let (agent, id) = start_bridged(&fixture, AgentKind::Claude);
    let edit = |tool: &str, input: Value, title: &str, hunks: &str| {
        let path = if tool == "NotebookEdit" { notebook.display() } else { file.display() };
        let diff = format!("--- {path}\n+++ {path}\n{hunks}");
        let request = raise(&fixture, &agent, tool, input, json!({ "diff": diff }));
        assert!(request["title"].as_str().unwrap().starts_with(title), "{request}");
        agent.assert_shows_dialog(title, &[BUTTONS, EDIT_BUTTONS]);
        decide(&fixture, &agent, "approve", &request);
        // Claude Code itself has recorded this diff.
        assert_eq!(newest_entry(&fixture, &agent, "tool_call")["diff"], diff);
    };
    let write_file = |content: &str| json!({ "file_path": file, "content": content });
    edit("Write", write_file("precious\ndata\n"), "Create file", "@@ -0,0 +1,2 @@\n+precious\n+data\n");
    let hunk = "@@ -1,2 +1,6 @@\n-precious\n-data\n+one\n+two\n+six\n+ten\n+old a\n+old b\n";
    edit("Write", write_file("one\ntwo\nsix\nten\nold a\nold b\n"), "Overwrite file", hunk);
    let replace = json!({ "file_path": file, "old_string": "old", "new_string": "new", "replace_all": true });
    edit("Edit", replace, "Edit file", "@@ -2,5 +2,5 @@\n two\n six\n ten\n-old a\n-old b\n+new a\n+new b\n");
    let delete = json!({ "file_path": file, "old_string": "new b", "new_string": "" });
    edit("Edit", delete, "Edit file", "@@ -3,4 +3,3 @@\n six\n ten\n new a\n-new b\n");

    fixture.text(&["send", &id, &format!("tool: Read {}", json!({ "file_path": notebook })), "--print"]);
    let replace = json!({ "notebook_path": notebook, "cell_id": "a", "new_source": "kept\nfound\n" });
    let hunk = "@@ -1,2 +1,2 @@ line numbers are the cell's\n kept\n-lost\n+found\n";
    edit("NotebookEdit", replace, "Edit notebook", hunk);

    let request = raise(&fixture, &agent, "Write", write_file("last\n"), json!({}));
    fs::write(&file, "meanwhile\n").unwrap();
    let diff = format!("--- {0}\n+++ {0}\n@@ -1 +1 @@\n-meanwhile\n+last\n", file.display());
    agent.request(json!({ "diff": diff, "answerable": true }));
    let approve_old_diff = ["approve", &id, "--request", request["id"].as_str().unwrap()];
    fixture.fails(&approve_old_diff, 7, "state_conflict", "request_gone");
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn commands_fetches_and_questions_show_their_whole_dialog() {
    let fixture = fixture_with_control(AgentKind::Claude);
    set_ask_rules(&fixture, &["Bash(git push:*)", "Agent"]);
    let skill = "---\nname: ship\ndescription: Publishes the release\nallowed-tools: Bash\n---\nPush it.\n";
    write(fixture.home.join(".claude/skills/ship/SKILL.md"), skill);
    let (agent, id) = start_bridged(&fixture, AgentKind::Claude);
    let compare = |tool: &str, input: Value, expected: Value, start: &str, fixed: &str| {
        let request = raise(&fixture, &agent, tool, input, expected);
        agent.assert_shows_dialog(start, &[BUTTONS, REMEMBER, AUTO_MODE, fixed]);
        decide(&fixture, &agent, "deny", &request);
    };
    let bash = |input, expected, fixed| compare("Bash", input, expected, "Bash command", fixed);
    let build = json!({ "command": "npm run x", "description": "tidy up", "run_in_background": true, "timeout": 5000 });
    let rule = json!({ "text": "npm run *", "lasts": "until this Claude Code exits" });
    let facts = json!({
        "reason": "tidy up", "cwd": null, "rule": rule,
        "warnings": ["Runs in the background"], "other_arguments": "timeout: 5000",
    });
    bash(build, facts, "command");
    bash(json!({ "command": "echo $(id) > who", "description": "note it" }), json!({ "rule": null }), "");
    let warnings = ["The rule Bash(git push:*) says to ask"];
    let push = json!({ "command": "git push", "description": "a command to publish" });
    bash(push, json!({ "warnings": warnings, "can_remember": false }), RULE_SOURCE);

    let fetch = json!({ "url": "http://127.0.0.1:9/x", "prompt": "find the price" });
    let fixed = "Claude wants to fetch content from, url, prompt, allow this, tell what to do differently";
    compare("WebFetch", fetch, json!({ "reason": "find the price" }), "Claude wants to fetch", fixed);
    let outside = fixture.home.join("outside.txt");
    write(&outside, "text");
    let link = fixture.project().join("link.txt");
    std::os::unix::fs::symlink(&outside, &link).unwrap();
    let fixed = "file, will, allow reading from during this session";
    compare("Read", json!({ "file_path": link }), json!({ "text": link }), "Read file", fixed);
    let project = fixture.project().display().to_string();
    let fixed = format!("Use, Claude may use, or, from this {project}");
    compare("Skill", json!({ "skill": "ship" }), json!({ "title": "Publishes the release" }), "Use skill", &fixed);
    let watch = json!({ "command": "npm run x", "description": "watch the build", "timeout_ms": 5000 });
    compare("Monitor", watch, json!({ "text": "npm run x" }), " Monitor", "Bash");
    fs::create_dir(fixture.project().join("sub")).unwrap();
    fixture.text(&["send", &id, "run: cd sub", "--print"]);
    let elsewhere = json!({ "cwd": fixture.project().join("sub"), "warnings": [] });
    let remove = raise(&fixture, &agent, "Bash", json!({ "command": "rm -rf build" }), elsewhere);
    decide(&fixture, &agent, "deny", &remove);
    let task = json!({ "description": "sub", "prompt": "hello", "subagent_type": "general-purpose" });
    let fixed = format!("Tool use, Launch a new agent, {RULE_SOURCE} {project}");
    compare("Agent", task.clone(), json!({ "text": task.to_string() }), "Tool use", &fixed);

    let labels = ["Lint, format", "Say \"hi\"", "a,b"];
    let options = labels.map(|label| json!({ "label": label, "description": "Drops the users table" }));
    let question = json!({ "question": "Which?", "header": "Checks", "options": options, "multiSelect": true });
    let request = raise(&fixture, &agent, "AskUserQuestion", json!({ "questions": [question] }), json!({}));
    agent.assert_shows_dialog("Ask · ", &[BUTTONS, "Ask Type something else Submit navigate space toggle"]);
    apply(&fixture, &["answer", &id, "1,2,3", "--request", request["id"].as_str().unwrap()]);
    agent.row(json!({ "status": "idle" }));
    let result = newest_entry(&fixture, &agent, "tool_result");
    assert!(result["text"].as_str().unwrap().contains(r#"=""Lint, format", "Say \"hi\"", a,b""#), "{result}");
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn the_note_on_a_destructive_command_is_a_warning_of_that_command_alone() {
    let fixture = fixture_with_control(AgentKind::Claude);
    // An account's feature flags are cached here. Claude Code heeds them only if it may fetch newer ones.
    set_config_key(&fixture, "cachedGrowthBookFeatures", json!({ "tengu_destructive_command_warning": true }));
    let agent = fixture.start_with(AgentKind::Claude, "env -u CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC claude");
    agent.row(json!({ "control": { "via": "bridge" } }));
    for (command, warnings) in
        [("git reset --hard", json!(["Note: may discard uncommitted changes"])), ("git commit -m done", json!([]))]
    {
        let request = raise(&fixture, &agent, "Bash", json!({ "command": command }), json!({ "warnings": warnings }));
        agent.assert_shows_dialog("Bash command", &[BUTTONS, REMEMBER, AUTO_MODE, "Run shell command"]);
        decide(&fixture, &agent, "deny", &request);
    }
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn an_mcp_servers_tools_and_forms_name_it_and_say_what_can_be_answered() {
    let fixture = fixture_with_control(AgentKind::Claude);
    add_mcp_server(&fixture);
    let (agent, id) = start_bridged(&fixture, AgentKind::Claude);
    let project = fixture.project().display().to_string();
    let fixed = [BUTTONS, REMEMBER, "Tool use (MCP) About the", &project];

    let expected = json!({ "source": "notes", "title": "Saves a note on a host", "deny_only": false });
    let save = raise(&fixture, &agent, "mcp__notes__save", json!({ "host": "db-1", "force": true }), expected);
    agent.assert_shows_dialog("Tool use", &fixed);
    decide(&fixture, &agent, "approve", &save);

    let pay = raise(&fixture, &agent, "mcp__notes__pay", json!({ "sum": 100 }), json!({ "deny_only": true }));
    agent.assert_shows_dialog("Tool use", &fixed);
    fixture.fails(&["approve", &id, "--request", pay["id"].as_str().unwrap()], 7, "state_conflict", "deny_only");
    decide(&fixture, &agent, "deny", &pay);
    assert_eq!(newest_entry(&fixture, &agent, "tool_call")["outcome"], "rejected");

    let elicit = |input: Value, expected: Value, fixed: &str| {
        let call = raise(&fixture, &agent, "mcp__notes__ask", input, json!({}));
        apply(&fixture, &["approve", &id, "--request", call["id"].as_str().unwrap()]);
        assert_includes(&agent.request(expected), json!({ "source": "notes", "answerable": false }));
        agent.assert_shows_dialog("MCP server", &["MCP server Accept Decline esc to cancel enter confirm", fixed]);
        agent.press_until("esc", |screen| !screen.contains("Decline"));
        agent.row(json!({ "status": "idle", "requests": [] }));
    };
    let shelf = json!({ "type": "string", "title": "Shelf", "description": "Where it goes", "enum": ["top", "low"] });
    let schema = json!({ "type": "object", "properties": { "shelf": shelf }, "required": ["shelf"] });
    let expected = json!({ "text": "Which shelf?", "questions": [{ "text": "Shelf", "options": ["top", "low"] }] });
    let hints = "requests your input, not set, navigate, backspace to unset, expand";
    elicit(json!({ "message": "Which shelf?", "requestedSchema": schema }), expected, hints);
    let link = json!({ "mode": "url", "message": "Sign in", "url": "http://127.0.0.1:9/a", "elicitationId": "e" });
    elicit(link, json!({ "text": "Sign in\nhttp://127.0.0.1:9/a" }), "wants to switch");
}
