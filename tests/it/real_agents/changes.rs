//! Each agent's own ways of editing a file are marked in the list of changes.

use super::{
    codex_requests::CATALOGUE_CODEX,
    control::{fixture_with_control, start_bridged},
    harness::*,
};

on_each_bridged_agent!(an_edit_is_marked_and_a_failed_one_is_not);

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn on_pi_an_edit_is_marked_and_a_failed_one_is_not() {
    an_edit_is_marked_and_a_failed_one_is_not(AgentKind::Pi);
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn a_patch_in_a_script_of_codex_is_marked_and_a_failed_one_is_not() {
    let fixture = fixture_with_control(AgentKind::Codex);
    let agent = fixture.start_with(AgentKind::Codex, CATALOGUE_CODEX);
    let id = agent.chat("Ready");
    fixture.row(&id, json!({ "status": "idle", "control": { "via": "bridge" } }));
    let script = |patch: String| format!("exec {}", json!(format!("text(await tools.apply_patch({}))", json!(patch))));
    assert_marks(&fixture, &id, [ADD, FAILED_UPDATE].map(patch).map(script));
}

const ADD: &str = "Add File: made\n+one";
const FAILED_UPDATE: &str = "Update File: other\n@@\n-absent\n+two";

fn patch(body: &str) -> String {
    format!("*** Begin Patch\n*** {body}\n*** End Patch")
}

/// A call that makes the file `made`, and one that fails to edit `other`.
fn calls(fixture: &AgentFixture, kind: AgentKind) -> [String; 2] {
    let [made, other] = ["made", "other"].map(|name| fixture.project().join(name));
    let in_shell = |body| ("exec_command", json!({ "cmd": format!("apply_patch <<'END'\n{}\nEND", patch(body)) }));
    let calls = match kind {
        AgentKind::Copilot => [
            ("create", json!({ "path": made, "file_text": "one\n" })),
            ("edit", json!({ "path": other, "old_str": "absent", "new_str": "two" })),
        ],
        AgentKind::Claude => [
            ("Write", json!({ "file_path": made, "content": "one\n" })),
            ("Edit", json!({ "file_path": other, "old_string": "absent", "new_string": "two" })),
        ],
        AgentKind::Codex => [ADD, FAILED_UPDATE].map(in_shell),
        AgentKind::OpenCode => [
            ("write", json!({ "path": "made", "content": "one\n" })),
            ("edit", json!({ "path": "other", "oldString": "absent", "newString": "two" })),
        ],
        AgentKind::Pi | AgentKind::OhMyPi => [
            ("write", json!({ "path": "made", "content": "one\n" })),
            ("edit", json!({ "path": "other", "edits": [{ "oldText": "absent", "newText": "two" }] })),
        ],
    };
    calls.map(|(tool, arguments)| format!("{tool} {arguments}"))
}

fn an_edit_is_marked_and_a_failed_one_is_not(kind: AgentKind) {
    let fixture = fixture_with_control(kind);
    let (_agent, id) = if kind == AgentKind::Pi {
        let agent = fixture.start(kind);
        let row = agent.row(json!({ "status": "idle", "control": { "via": "bridge" } }));
        (agent, row["id"].as_str().unwrap().to_owned())
    } else {
        start_bridged(&fixture, kind)
    };
    assert_marks(&fixture, &id, calls(&fixture, kind));
}

fn assert_marks(fixture: &AgentFixture, id: &str, calls: [String; 2]) {
    write(fixture.project().join("other"), "someone else's\n");
    for (earlier, call) in calls.iter().enumerate() {
        fixture.ok(&["send", id, &format!("tool: {call}"), "--queue"]);
        let approve_and_read = || {
            if let Some(request) = fixture.row(id, json!({}))["requests"][0]["id"].as_str() {
                fixture.run(&["approve", id, "--request", request]);
            }
            // Pi writes no transcript until it has answered once.
            fixture.envelope(&["logs", id]).1.to_string()
        };
        until(approve_and_read, |logs| logs.matches(r#""text":"Done.""#).count() > earlier);
    }
    let files = json!([{ "path": "made", "edited_here": true, "added": 1 }, { "path": "other", "edited_here": false }]);
    let list = fixture.ok(&["diff", id, "--stat"]);
    assert!(includes(&list["files"], &files), "{list:#}\n{}", fixture.text(&["logs", id]));
}
