//! Each of Copilot's dialogs, compared with our request for it.

use super::{
    control::fixture_with_control,
    harness::*,
    request_steps::{Asker, FORM, form_questions},
};

const CHOICES: &str = "Do you want to allow this? Yes, and don't ask again for, in this repo (~/demo). \
    No, and tell Copilot what to do differently (Esc to stop). to navigate, enter to select, esc to cancel";
const FORM_KEYS: &str = "needs information. Other (type your answer). select, adjust, enter accept, tab next, \
    ctrl+d decline, esc cancel";

fn fixture() -> AgentFixture {
    let fixture = fixture_with_control(AgentKind::Copilot);
    let notes = json!({ "type": "local", "command": "node", "args": [MCP_SERVER], "tools": ["*"] });
    write(fixture.home.join(".copilot/mcp-config.json"), json!({ "mcpServers": { "notes": notes } }).to_string());
    fixture
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn each_permission_shows_what_its_dialog_shows() {
    let fixture = fixture();
    let answer = json!({ "permissionDecision": "ask", "permissionDecisionReason": "Policy wants a check" });
    let hook = json!({ "type": "command", "bash": format!("grep -q hooked && echo '{answer}'; true") });
    let hooks = json!({ "version": 1, "hooks": { "preToolUse": [hook] } });
    write(fixture.home.join(".copilot/hooks/policy.json"), hooks.to_string());
    let asker = Asker::start(&fixture, AgentKind::Copilot);
    let agent = &asker.agent;

    asker.call("bash", json!({ "command": "npm run x && git commit", "description": "tidy up" }));
    let request = asker.request(json!({ "reason": "tidy up", "rule": { "text": "npm run, git commit" } }));
    agent.assert_shows_dialog("│ tidy up", &[CHOICES, "run this command"]);
    asker.respond(&request, &["deny"]);
    eventually(|| fixture.text(&["logs", &asker.id]).contains("The request was denied, so the turn ended"));

    let outside = "/usr/bin/env";
    asker.call("bash", json!({ "command": format!("cat {outside}"), "description": "look" }));
    let warning = format!("May read or write {outside}, outside the allowed paths");
    let request = asker.request(json!({ "title": "Allow path access", "warnings": [warning] }));
    agent.assert_shows_dialog("Allow path access", &[CHOICES, "This action, following, currently, remember"]);
    asker.respond(&request, &["deny", "--message", "Not that path"]);
    assert!(asker.result().contains("Not that path"));

    asker.call("view", json!({ "path": outside }));
    let request = asker.request(json!({ "warnings": [format!("May read {outside}, outside the allowed paths")] }));
    asker.respond(&request, &["deny"]);

    asker.call("bash", json!({ "command": "curl http://127.0.0.1:9/x", "description": "fetch it" }));
    let request = asker.request(json!({ "title": "Allow access to http://127.0.0.1:9/x" }));
    let fixed = "is attempting, the following URL, approve, rest of the running";
    agent.assert_shows_dialog("│ fetch it", &[CHOICES, fixed]);
    asker.respond(&request, &["deny"]);

    let file = fixture.project().join("a.txt");
    write(&file, "first\nsecond\nthird\n");
    asker.call("edit", json!({ "path": file, "old_str": "second", "new_str": "other" }));
    let request = asker.request(json!({ "title": "Edit file", "text": file }));
    agent.assert_shows_dialog("Edit file", &[CHOICES, "when"]);
    asker.respond(&request, &["deny"]);

    asker.call("notes-save", json!({ "path": "a.txt", "host": "live" }));
    let request = asker.request(json!({ "source": "notes", "tool": "notes-save" }));
    agent.assert_shows_dialog("│ save", &[CHOICES, "use, from"]);
    asker.respond(&request, &["approve"]);
    assert_eq!(asker.received(), json!({ "path": "a.txt", "host": "live" }));

    asker.call("bash", json!({ "command": "echo hooked", "description": "greet" }));
    let request = asker.request(json!({ "reason": "Policy wants a check" }));
    agent.assert_shows_dialog("Hook permission request", &[CHOICES, "request, Tool, Args, call"]);
    asker.respond(&request, &["approve"]);
    assert!(asker.result().contains("hooked"));
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn each_form_shows_what_its_dialog_shows_and_is_answered_as_there() {
    let fixture = fixture();
    let asker = Asker::start(&fixture, AgentKind::Copilot);
    let agent = &asker.agent;
    let call_server = |tool: &str, arguments: &str| {
        asker.call(tool, arguments);
        asker.respond(&asker.request(json!({ "kind": "approval", "tool": tool })), &["approve"]);
    };

    asker.call("ask_user", FORM);
    let request = asker.request(json!({ "source": null, "takes_message": false, "questions": form_questions() }));
    agent.assert_shows_dialog("Copilot needs information", &[FORM_KEYS, "Copilot"]);
    asker.assert_wrong_answers(&request, &["answer", "Live", "No", "99"]);
    asker.respond(&request, &["answer", "Elsewhere", "Only the logs"]);
    let result = asker.result();
    assert!(["Elsewhere", "Only the logs", "1080"].iter().all(|answer| result.contains(answer)), "{result}");
    assert!(!result.contains("note"), "{result}");

    let untitled = json!({ "properties": { "delete_backups": { "type": "boolean" } } });
    asker.call("ask_user", json!({ "message": "Before I go on", "requestedSchema": untitled }));
    let request = asker.request(json!({ "text": "Before I go on" }));
    agent.assert_shows_dialog("Copilot needs information", &[FORM_KEYS, "Copilot"]);
    asker.respond(&request, &["answer", "yes"]);
    assert!(asker.result().contains("true"));

    call_server("notes-ask", FORM);
    let request = asker.request(json!({ "kind": "question", "source": "notes", "questions": form_questions() }));
    agent.assert_shows_dialog("notes needs information", &[FORM_KEYS]);
    asker.fill_in_form(&request);

    let link = json!({ "mode": "url", "message": "Sign in", "url": "http://127.0.0.1:9/login", "elicitationId": "1" });
    call_server("notes-ask", &link.to_string());
    let request = asker.request(json!({ "kind": "question", "source": "notes", "deny_only": true }));
    agent.assert_shows_dialog("notes wants you to visit", &["wants you to", "enter open, esc cancel"]);
    asker.respond(&request, &["deny"]);
    assert_eq!(asker.received(), json!({ "action": "cancel" }));
    agent.screen_until(|screen| !screen.contains("wants you to visit"));

    let message = json!({ "role": "user", "content": { "type": "text", "text": "Sum it up" } });
    call_server("notes-infer", &json!({ "messages": [message], "maxTokens": 9 }).to_string());
    let request = asker.request(json!({ "kind": "dialog" }));
    agent.assert_shows_dialog("Approve inference request?", &["to navigate, enter to select, esc to cancel"]);
    let receipt = fixture.ok(&["deny", &agent.pane, "--request", &request]);
    assert_includes(&receipt, json!({ "state": "applied", "via": "keys" }));
    assert_eq!(asker.received()["stopReason"], "cancelled");

    agent.submit("/plan");
    agent.shows("Execution mode: Plan");
    asker.call("exit_plan_mode", json!({ "summary": "Rename the module" }));
    let request = asker.request(json!({ "kind": "plan", "text": "Rename the module" }));
    asker.respond(&request, &["deny", "--message", "Keep its name"]);
    assert!(asker.result().contains("Keep its name"));
}
