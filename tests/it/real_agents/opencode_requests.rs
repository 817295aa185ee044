//! Each of OpenCode's dialogs, compared with our request for it.

use std::fs;

use super::{
    control::fixture_with_control,
    harness::*,
    request_steps::{Asker, FORM, form_questions},
};

const CHOICES: &str = "Permission required. Allow once, Always allow, Reject. ctrl+f fullscreen, select, enter confirm";
const FORM_KEYS: &str = "Type your own answer. Submit. tab, select, enter confirm, submit, esc dismiss";

fn fixture() -> AgentFixture {
    let fixture = fixture_with_control(AgentKind::OpenCode);
    let path = fixture.home.join(".config/opencode/opencode.json");
    let mut config = read_json(&path);
    config["permission"] = json!({ "*": "ask", "question": "allow" });
    config["mcp"] = json!({ "notes": { "type": "local", "command": ["node", MCP_SERVER] } });
    write(path, config.to_string());
    fixture
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn each_permission_shows_what_its_dialog_shows() {
    let fixture = fixture();
    let asker = Asker::start(&fixture, AgentKind::OpenCode);
    let agent = &asker.agent;

    let other = fixture.home.join("other");
    fs::create_dir(&other).unwrap();
    asker.call("shell", json!({ "command": "rm -r build && ls", "workdir": other }));
    let request = asker.request(json!({ "tool": "external_directory", "text": "rm -r build && ls" }));
    agent.assert_shows_dialog("Access external directory", &[CHOICES, "Patterns"]);
    asker.respond(&request, &["approve"]);
    let request = asker.request(json!({ "tool": "shell", "cwd": other, "rule": { "text": "rm *, ls *" } }));
    agent.screen_until(|screen| !screen.contains("Access external directory"));
    agent.assert_shows_dialog("Permission required", &[CHOICES]);
    asker.respond(&request, &["deny"]);

    let file = fixture.project().join("a.txt");
    write(&file, "first\nsecond\nthird\n");
    let calls = [
        ("edit", json!({ "path": file, "oldString": "second", "newString": "other" }), "Edit a.txt"),
        ("read", json!({ "path": file }), "Read a.txt"),
        ("grep", json!({ "pattern": "needle" }), "Grep \"needle"),
        ("glob", json!({ "pattern": "*.log" }), "Glob \"*.log"),
        ("webfetch", json!({ "url": "http://127.0.0.1:9/x" }), "WebFetch http"),
    ];
    for (tool, arguments, heading) in calls {
        asker.call(tool, arguments);
        let request = asker.request(json!({ "tool": tool }));
        agent.assert_shows_dialog(heading, &[CHOICES, "Path, Pattern, URL"]);
        asker.respond(&request, &["deny"]);
    }

    asker.call("execute", json!({ "code": r#"return await tools.notes.save({ host: "live" })"# }));
    let request = asker.request(json!({ "tool": "notes_save", "source": "notes", "text": r#"{"host":"live"}"# }));
    agent.assert_shows_dialog("Call tool", &[CHOICES, "Call tool"]);
    asker.respond(&request, &["approve"]);
    assert_eq!(asker.received(), json!({ "host": "live" }));
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn each_form_shows_what_its_dialog_shows_and_is_answered_as_there() {
    let fixture = fixture();
    let asker = Asker::start(&fixture, AgentKind::OpenCode);
    let agent = &asker.agent;
    let ask_server = |form: &str| {
        asker.call("execute", json!({ "code": format!("return await tools.notes.ask({form})") }));
        asker.respond(&asker.request(json!({ "tool": "notes_ask" })), &["approve"]);
    };

    let options = json!([
        { "label": "Safe", "description": "Keeps the data" },
        { "label": "Fast", "description": "Drops the users table" },
    ]);
    let question = json!({ "question": "Which migration?", "header": "Method", "options": options });
    asker.call("question", json!({ "questions": [question] }));
    let descriptions = ["Keeps the data", "Drops the users table"];
    let request = asker.request(json!({ "questions": [{ "header": "Method", "descriptions": descriptions }] }));
    agent.shows("1. Safe");
    agent.assert_shows_dialog("Which migration?", &[FORM_KEYS]);
    asker.respond(&request, &["answer", "2"]);
    assert!(asker.result().contains("Fast"));

    ask_server(FORM);
    let request = asker.request(json!({ "source": "notes", "takes_message": false, "questions": form_questions() }));
    agent.assert_shows_dialog("notes is requesting input", &[FORM_KEYS]);
    asker.fill_in_form(&request);
    agent.screen_until(|screen| !screen.contains("is requesting input"));

    let link = json!({ "mode": "url", "message": "Sign in", "url": "http://127.0.0.1:9/login", "elicitationId": "1" });
    ask_server(&link.to_string());
    let request = asker.request(json!({ "text": "Sign in\n\nhttp://127.0.0.1:9/login", "deny_only": true }));
    asker.respond(&request, &["deny"]);
    assert_eq!(asker.received(), json!({ "action": "cancel" }));
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn the_bridge_is_loaded_from_a_config_folder_that_a_variable_has_moved() {
    let fixture = AgentFixture::new();
    let moved = fixture.home.join("moved");
    fs::rename(fixture.home.join(".config/opencode"), &moved).unwrap();
    let mut enable = fixture.command(&["control", "enable", "opencode", "--yes"]);
    assert!(enable.env("OPENCODE_CONFIG_DIR", &moved).output().unwrap().status.success());
    let agent = fixture.start_with(AgentKind::OpenCode, "OPENCODE_CONFIG_DIR=~/moved opencode");
    agent.chat("Ready");
    agent.row(json!({ "control": { "via": "bridge" } }));
}
