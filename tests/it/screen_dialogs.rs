//! Dialogs that only the screen shows, from recordings. `real_agents/screen_dialogs.rs` raises the real ones.

use crate::{dialog_answers::recording, support::*};

fn draw(lab: &Lab, screen: String) {
    lab.herdr.state().pane("w1:p1").unwrap().screen = screen;
}

#[test]
fn a_dialog_that_herdr_calls_idle_blocks_its_row_from_the_first_look() {
    let trust = recording("codex-folder-trust");
    let lab = Lab::new([FakePane { screen: trust.clone(), ..FakePane::agent("w1:p1", "codex", "idle", None) }]);
    lab.fails(&["wait", "w1:p1"], 4, "blocked", "blocked");
    let question = json!({ "options": ["Trust and continue", "Back to Agent Command Center"] });
    let request = json!({ "kind": "dialog", "answerable": true, "questions": [question] });
    let first = lab.row("w1:p1", json!({ "status": "blocked", "requests": [request] }));
    let shown = lab.text(&["show", "w1:p1"]);
    assert!(shown.contains("blocked (its screen shows a dialog)") && shown.contains("Trust this folder?"), "{shown}");
    assert!(!shown.contains("herdr's integration"), "{shown}");

    draw(&lab, trust.replace("› 1.", "  1.").replace("  2.", "› 2."));
    lab.fails(&["send", "w1:p1", "hi"], 7, "state_conflict", "blocked");
    lab.row("w1:p1", json!({ "requests": first["requests"], "status_changed_at": first["status_changed_at"] }));

    draw(&lab, recording("codex-hook-trust"));
    let second = lab.row("w1:p1", json!({ "requests": [{ "questions": [{ "default": "Review hooks" }] }] }));
    assert_ne!(second["requests"][0]["id"], first["requests"][0]["id"]);

    draw(&lab, recording("codex-list-answer"));
    lab.row("w1:p1", json!({ "status": "idle", "requests": [], "waiting_for": null }));
    assert_eq!(lab.herdr_requests("pane.send_input"), [Value::Null; 0]);
    assert!(lab.herdr_requests("pane.read").iter().all(|params| params["source"] == "visible"));
}

#[test]
fn a_menu_that_nothing_announces_is_found_and_keeps_a_prompt_queued() {
    let lab = Lab::new([FakePane::agent("w1:p1", "codex", "idle", Some("native"))]);
    lab.row("native", json!({ "status": "idle" }));
    draw(&lab, recording("codex-new-conversation"));
    assert_eq!(lab.ok(&["send", "native", "hi", "--queue"])["state"], "queued");
    lab.row(
        "native",
        json!({ "status": "blocked", "requests": [{ "text": "Where should the new conversation run?" }] }),
    );
    assert_eq!(lab.herdr_requests("pane.send_input"), [Value::Null; 0]);
    draw(&lab, String::new());
    eventually(|| !lab.herdr_requests("pane.send_keys").is_empty());
}

#[test]
fn any_blocked_agents_words_are_shown() {
    let screen = "Delete the branch? (y/n)".to_owned();
    let lab = Lab::new([FakePane { screen, ..FakePane::agent("w1:p1", "gemini", "blocked", None) }]);
    lab.row(
        "w1:p1",
        json!({ "requests": [{ "kind": "dialog", "text": "Delete the branch? (y/n)", "questions": [] }] }),
    );
    lab.herdr.state().set_status("w1:p1", "idle");
    lab.row("w1:p1", json!({ "status": "idle", "requests": [] }));
}

#[test]
fn a_dialog_gives_way_to_its_description() {
    let lab = Lab::new([FakePane::agent("w1:p1", "copilot", "idle", Some("native"))]);
    lab.prompt("native", "earlier");
    let _owner = lab.spawn_owner("w1:p1", "native");
    draw(&lab, recording("copilot-extension-trust"));
    lab.row("native", json!({ "status": "blocked", "requests": [{ "kind": "dialog" }] }));
    lab.ask_to_run("native", "call", "touch x");
    lab.row("native", json!({ "status": "blocked", "requests": [{ "kind": "approval", "text": "touch x" }] }));
}
