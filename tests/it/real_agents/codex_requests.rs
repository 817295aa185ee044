//! Each kind of Codex's requests, compared with its own dialog and answered.

use std::fs;

use sha2::{Digest, Sha256};

use super::{
    control::{apply, fixture_with_control, start_bridged, wait_for_request},
    harness::*,
};

/// This model of Codex's own catalogue calls most tools from a script, and can ask without blocking.
pub const CATALOGUE_CODEX: &str = "codex -m gpt-6.3-astra";
const APPROVAL_PHRASES: &[&str] = &[
    "Would you like to run the following command? Environment: local. Permission rule",
    "Would you like to send input to terminal",
    "Yes, proceed (y). Yes, and don't ask again for commands that start with (p)",
    "No, and tell Codex what to do differently (esc). Press enter to confirm or esc to cancel",
];
const TOOL_PHRASES: &[&str] = &[
    "Allow for this session. Always allow. Run the tool and continue. Remember this choice for future tool calls",
    "Cancel. Enter to submit, esc to cancel",
];

pub fn extend_config(fixture: &AgentFixture) {
    let path = fixture.home.join(".codex/config.toml");
    let features = "[features]\nrequest_permissions_tool = true\nexec_permission_approvals = true\n";
    let server = format!("[mcp_servers.notes]\ncommand = 'node'\nargs = ['{MCP_SERVER}']\n");
    let config = fs::read_to_string(&path).unwrap();
    // herdr's integration turns on a feature too.
    let config =
        if config.contains("[features]\n") { config.replace("[features]\n", features) } else { config + features };
    write(&path, config + &server);
}

fn call(tool: &str, arguments: &Value) -> String {
    format!("tool: {tool} {arguments}")
}

fn call_in_script(tool: &str, arguments: &Value) -> String {
    call("exec", &format!("text(await tools.{tool}({arguments}))").into())
}

/// Waits for the turn's end, and returns the result of its last call.
#[track_caller]
fn last_result(fixture: &AgentFixture, id: &str) -> String {
    fixture.row(id, json!({ "status": "idle", "requests": [] }));
    let has_ended = |logs: &Value| logs["entries"].as_array().unwrap().last().unwrap()["text"] == "Done.";
    let logs = until(|| fixture.ok(&["logs", id]), has_ended);
    let result = logs["entries"].as_array().unwrap().iter().rfind(|entry| entry["kind"] == "tool_result");
    result.unwrap()["text"].as_str().unwrap().to_owned()
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn commands_and_permissions_show_their_facts() {
    let fixture = AgentFixture::new();
    extend_config(&fixture);
    let other = fixture.home.join("other");
    write(other.join("build/old"), "");
    let agent = fixture.start(AgentKind::Codex);
    let id = agent.chat("Ready");
    let removal = json!({
        "cmd": "rm -r build", "workdir": other, "sandbox_permissions": "require_escalated", "justification": "tidy up",
    });
    agent.submit(&call("exec_command", &removal));
    let facts = json!({ "cwd": other, "reason": "tidy up", "warnings": ["Outside the sandbox"] });
    assert_eq!(agent.request(facts.clone())["answerable"], false);
    fixture.ok(&["control", "enable", "codex", "--yes"]);
    let asked = wait_for_request(&fixture, &id, facts);
    agent.request(json!({ "rule": { "text": "rm -r build" }, "takes_message": false }));
    agent.assert_shows_dialog("Would you like", APPROVAL_PHRASES);
    apply(&fixture, &["approve", &id, "--request", &asked]);
    last_result(&fixture, &id);
    assert!(!other.join("build").exists());

    let permissions = json!({ "network": { "enabled": true }, "file_system": { "write": [other] } });
    let wider = json!({
        "cmd": "touch wider",
        "sandbox_permissions": "with_additional_permissions",
        "additional_permissions": permissions,
    });
    apply(&fixture, &["send", &id, &call("exec_command", &wider)]);
    let warning = format!("Extra permissions: network; write {}", other.display());
    let asked = wait_for_request(&fixture, &id, json!({ "cwd": null, "warnings": [warning] }));
    agent.assert_shows_dialog("Would you like", APPROVAL_PHRASES);
    apply(&fixture, &["deny", &id, "--request", &asked]);
    assert!(last_result(&fixture, &id).contains("rejected"));

    let grant = json!({ "reason": "to publish", "permissions": permissions });
    for (decision, is_granted) in [("deny", false), ("approve", true)] {
        apply(&fixture, &["send", &id, &call("permissions.request_permissions", &grant)]);
        let asked = wait_for_request(&fixture, &id, json!({ "reason": "to publish" }));
        let buttons = "Yes (y), with strict auto review (r), for this session (a). No, continue without (d)";
        agent.assert_shows_dialog("Would you like", &[APPROVAL_PHRASES, &[buttons]].concat());
        apply(&fixture, &[decision, &id, "--request", &asked]);
        assert_eq!(last_result(&fixture, &id).contains("enabled"), is_granted);
    }

    let reader = json!({
        "cmd": "head -n 1 >typed", "tty": true, "yield_time_ms": 250, "sandbox_permissions": "require_escalated",
    });
    apply(&fixture, &["send", &id, &call("exec_command", &reader)]);
    let asked = wait_for_request(&fixture, &id, json!({ "warnings": ["May run outside the sandbox"] }));
    apply(&fixture, &["approve", &id, "--request", &asked]);
    fixture.row(&id, json!({ "turn": null, "background_work": true }));
    let logs = fixture.text(&["logs", &id, "--json"]);
    let session =
        regex::Regex::new(r"session ID ([0-9]+)").unwrap().captures(&logs).unwrap()[1].parse::<u32>().unwrap();
    let input = json!({ "session_id": session, "chars": "hello\n", "yield_time_ms": 250 });
    apply(&fixture, &["send", &id, &call("write_stdin", &input), "--steer"]);
    let asked = wait_for_request(&fixture, &id, json!({ "tool": "write_stdin" }));
    // The terminal writes a line break as `\n`.
    agent.assert_shows_dialog("Would you like", &[APPROVAL_PHRASES, &["n"]].concat());
    apply(&fixture, &["approve", &id, "--request", &asked]);
    until(|| fs::read_to_string(fixture.project().join("typed")).unwrap(), |typed| typed == "hello\n");

    fixture.row(&id, json!({ "status": "idle", "background_work": false }));
    apply(&fixture, &["send", &id, "fail: 400"]);
    fixture.row(&id, json!({ "last_turn": { "outcome": "failed", "error": "Scripted failure 400" } }));
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn an_mcp_servers_tools_and_forms_are_shown_and_answered() {
    let fixture = fixture_with_control(AgentKind::Codex);
    extend_config(&fixture);
    let (agent, id) = start_bridged(&fixture, AgentKind::Codex);
    let arguments = json!({ "force": true, "host": "db-1" });
    let expected = json!({ "tool": "mcp__notes__save", "source": "notes", "text": arguments.to_string() });
    for (decision, result) in [("deny", "rejected"), ("approve", "db-1")] {
        apply(&fixture, &["send", &id, &call("mcp__notes.save", &arguments)]);
        let asked = wait_for_request(&fixture, &id, expected.clone());
        agent.assert_shows_dialog("Allow the notes", TOOL_PHRASES);
        fixture.ok(&["stop"]);
        assert_eq!(wait_for_request(&fixture, &id, expected.clone()), asked);
        apply(&fixture, &[decision, &id, "--request", &asked]);
        assert!(last_result(&fixture, &id).contains(result));
    }

    let elicit = |elicitation: Value, expected: Value| {
        apply(&fixture, &["send", &id, &call("mcp__notes.ask", &elicitation)]);
        let asked = wait_for_request(&fixture, &id, json!({ "tool": "mcp__notes__ask" }));
        apply(&fixture, &["approve", &id, "--request", &asked]);
        wait_for_request(&fixture, &id, expected)
    };
    let fields = json!({
        "a": { "type": "string", "title": "Shelf", "description": "Where it goes", "enum": ["Top", "Low"] },
        "b": { "type": "integer", "title": "Copies", "minimum": 1 },
    });
    let form = json!({ "type": "object", "properties": fields, "required": ["a"] });
    let expected = json!({ "kind": "question", "source": "notes", "questions": [{}, { "required": false }] });
    let asked = elicit(json!({ "message": "File the note", "requestedSchema": form }), expected);
    let hints = "Enter to submit answer, to navigate fields, f6 to decline, esc to cancel";
    agent.assert_shows_dialog("Server: notes", &[hints]);
    apply(&fixture, &["answer", &id, "Low", "3", "--request", &asked]);
    assert!(last_result(&fixture, &id).ends_with(r#"{"action":"accept","content":{"a":"Low","b":3}}"#));

    let empty = json!({ "message": "Go on?", "requestedSchema": { "type": "object", "properties": {} } });
    let asked = elicit(empty, json!({ "kind": "approval", "text": "Go on?" }));
    apply(&fixture, &["approve", &id, "--request", &asked]);
    assert!(last_result(&fixture, &id).contains("accept"));

    let link = json!({ "mode": "url", "message": "Sign in", "url": "https://a.invalid/x", "elicitationId": "e" });
    let asked = elicit(link, json!({ "text": "Sign in\nhttps://a.invalid/x", "deny_only": true }));
    apply(&fixture, &["deny", &id, "--request", &asked]);
    assert!(last_result(&fixture, &id).contains("decline"));
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn a_question_has_its_descriptions_and_a_secret_leaves_no_trace() {
    let fixture = fixture_with_control(AgentKind::Codex);
    let (agent, id) = start_bridged(&fixture, AgentKind::Codex);
    agent.submit("/plan");
    agent.shows("Plan mode");
    let options = json!([{ "label": "Fast", "description": "Drops the users table" }]);
    for is_secret in [false, true] {
        let question =
            json!({ "id": "q", "header": "Way", "question": "How?", "options": options, "isSecret": is_secret });
        agent.submit(&call("request_user_input", &json!({ "questions": [question] })));
        let shown = json!({ "header": "Way", "descriptions": ["Drops the users table"], "secret": is_secret });
        let asked = wait_for_request(&fixture, &id, json!({ "questions": [shown] }));
        let hints =
            "None of the above. Optionally, add details in notes (tab). Enter to submit answer, esc to interrupt";
        agent.assert_shows_dialog("Question 1/1", &["Question 1/1 (1 unanswered)", hints]);
        let (command_id, answer) = if is_secret { ("secret", "hunter2") } else { ("plain", "slowly") };
        let command = ["answer", &id, answer, "--request", &asked, "--command-id", command_id];
        apply(&fixture, &command);
        let given = if is_secret { json!(["(secret)"]) } else { json!(["None of the above", "user_note: slowly"]) };
        assert_eq!(last_result(&fixture, &id), json!({ "answers": { "q": { "answers": given } } }).to_string());
        // A repeat gets the first receipt.
        apply(&fixture, &command);
        let audit = fixture.text(&["audit", "--json"]);
        let hashed = Sha256::digest(json!([[answer]]).to_string());
        let digest: String = hashed.iter().map(|byte| format!("{byte:02x}")).collect();
        assert_eq!(audit.contains(&digest), !is_secret, "{audit}");
    }
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn without_the_bridge_an_approval_beside_an_open_question_is_read_off_the_screen() {
    let fixture = AgentFixture::new();
    let agent = fixture.start_with(AgentKind::Codex, CATALOGUE_CODEX);
    agent.chat("Ready");
    let command = json!({ "cmd": "touch made", "sandbox_permissions": "require_escalated", "justification": "why" });
    agent.submit(&call("request_user_input_async", &json!({ "questions": [{ "title": "Which?" }] })));
    agent.row(json!({ "status": "working", "requests": [{ "text": "Which?" }] }));
    agent.shows("1 question");
    agent.submit(&call_in_script("exec_command", &command));
    agent.shows("Would you like");
    agent.row(json!({ "status": "blocked", "requests": [{ "kind": "dialog" }, { "text": "Which?" }] }));
    agent.assert_shows_dialog("Would you like", APPROVAL_PHRASES);
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn a_catalogue_model_asks_from_a_script_and_without_blocking() {
    let fixture = AgentFixture::new();
    extend_config(&fixture);
    let agent = fixture.start_with(AgentKind::Codex, CATALOGUE_CODEX);
    let id = agent.chat("Ready");
    let questions = json!({ "questions": [{ "title": "Which?", "options": ["A", "B"] }, { "title": "Name?" }] });
    agent.submit(&call("request_user_input_async", &questions));
    let both = |answerable: bool| {
        let first = json!({ "blocking": false, "answerable": answerable, "questions": [{ "options": ["A", "B"] }] });
        json!({ "status": "working", "waiting_for": null, "requests": [first, { "text": "Name?" }] })
    };
    let recorded = fixture.row(&id, both(false));
    fixture.ok(&["control", "enable", "codex", "--yes"]);
    let row = fixture.row(&id, both(true));
    assert_eq!(row["requests"][0]["id"], recorded["requests"][0]["id"]);
    let request_id = |index: usize| row["requests"][index]["id"].as_str().unwrap();
    apply(&fixture, &["send", &id, &call("clock.sleep", &json!({ "duration_ms": 600_000 })), "--steer"]);
    agent.shows("2 questions");
    apply(&fixture, &["answer", &id, "slow: 600 please", "--request", request_id(0)]);
    agent.shows("1 question");
    until(|| fixture.messages(&id), |messages| messages.last().unwrap() == "> Which?\n\nslow: 600 please");
    apply(&fixture, &["deny", &id, "--request", request_id(1)]);
    fixture.row(&id, json!({ "status": "working", "requests": [] }));
    apply(&fixture, &["interrupt", &id]);
    fixture.row(&id, json!({ "status": "idle" }));

    let command = json!({
        "cmd": "touch made", "workdir": fixture.home, "sandbox_permissions": "require_escalated", "justification": "why",
    });
    apply(&fixture, &["send", &id, &call_in_script("exec_command", &command)]);
    let expected = json!({ "text": "touch made", "cwd": fixture.home, "warnings": ["Outside the sandbox"] });
    let asked = wait_for_request(&fixture, &id, expected);
    agent.assert_shows_dialog("Would you like", APPROVAL_PHRASES);
    apply(&fixture, &["approve", &id, "--request", &asked]);
    last_result(&fixture, &id);
    assert!(fixture.home.join("made").exists());

    let patch = json!("*** Begin Patch\n*** Add File: .git/new.txt\n+two\n*** End Patch");
    apply(&fixture, &["send", &id, &call_in_script("apply_patch", &patch)]);
    let asked = wait_for_request(&fixture, &id, json!({ "text": fixture.project().join(".git/new.txt") }));
    apply(&fixture, &["approve", &id, "--request", &asked]);
    last_result(&fixture, &id);

    apply(&fixture, &["send", &id, &call_in_script("mcp__notes__save", &json!({ "host": "db-1" }))]);
    let asked = wait_for_request(&fixture, &id, json!({ "source": "notes" }));
    agent.assert_shows_dialog("Allow the notes", TOOL_PHRASES);
    apply(&fixture, &["approve", &id, "--request", &asked]);
    assert!(last_result(&fixture, &id).contains("db-1"));

    let grant = json!({ "permissions": { "network": { "enabled": true } } });
    apply(&fixture, &["send", &id, &call_in_script("permissions__request_permissions", &grant)]);
    let asked = wait_for_request(&fixture, &id, json!({ "text": "network" }));
    apply(&fixture, &["approve", &id, "--request", &asked]);
    assert!(last_result(&fixture, &id).contains("enabled"));
}
