//! Each pane gets its own conversation, whatever herdr reports.

use super::harness::*;

on_each_agent!(a_resumed_conversation_is_open_before_its_next_prompt, a_suspended_agent_keeps_its_row);

fn native_id(desk: &Desk, id: &str) -> String {
    desk.row(id, json!({}))["native_session_id"].as_str().unwrap().to_owned()
}

#[track_caller]
fn assert_shown(agent: &Agent, desk: &Desk, id: &str) {
    let place = json!([{ "pane_id": agent.pane, "on_screen": true }]);
    desk.row(id, json!({ "status": "idle", "locations": place, "owner": { "kind": "herdr_pane" } }));
}

/// The id of a Codex's thread, which it has before its first prompt.
fn thread_of(agent: &Agent) -> String {
    agent.row(json!({ "identity_source": "provider" }))["id"].as_str().unwrap().to_owned()
}

fn a_resumed_conversation_is_open_before_its_next_prompt(kind: Kind) {
    let desk = Desk::new();
    let first = desk.start(kind);
    let id = first.chat("One");
    first.submit("/exit");
    let ended = desk.row(&id, json!({ "status": "ended" }));
    let second = desk.start_with(kind, ended["resume_command"].as_str().unwrap());
    assert_shown(&second, &desk, &id);
    assert_eq!(desk.ok(&["ls"])["conversations"].as_array().unwrap().len(), 1);
}

fn a_suspended_agent_keeps_its_row(kind: Kind) {
    let desk = Desk::new();
    let agent = desk.start(kind);
    let id = agent.chat("One");
    agent.suspend();
    let row = desk.row(&id, json!({ "notes": [{ "kind": "suspended" }], "resume_command": null }));
    assert_ne!(row["status"], "ended");
    assert_eq!(desk.envelope(&["send", &id, "say: lost"]).0, 7);
    desk.call("pane.send_text", json!({ "pane_id": agent.pane, "text": "fg\n" }));
    assert_shown(&agent, &desk, &id);
    assert_eq!(agent.chat("Two"), id);
    assert_eq!(desk.rows().len(), 1);
}

fn two_codexes_of_one_name(command: &str) {
    let desk = Desk::new();
    let a = desk.start_with(Kind::Codex, command);
    let b = desk.start_with(Kind::Codex, command);
    let id_a = thread_of(&a);
    let id_b = thread_of(&b);
    assert_eq!([a.chat("Same"), b.chat("Same")], [id_a.clone(), id_b.clone()]);
    for id in [&id_a, &id_b] {
        desk.row(id, json!({ "title": "say: Same" }));
    }
    desk.ok(&["send", &id_b, "say: For B", "--wait"]);
    b.shows("• For B");
    assert_eq!(desk.messages(&id_a).len(), 2);

    b.request_approval("touch b");
    desk.row(&id_b, json!({ "status": "blocked", "waiting_for": { "command": "touch b" } }));
    assert_shown(&a, &desk, &id_a);
    desk.ok(&["kill", &id_b, "--force"]);
    desk.row(&id_b, json!({ "status": "ended" }));
    assert_eq!(a.chat("Still here"), id_a);
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn two_codexes_of_one_name_on_the_daemon_are_told_apart() {
    two_codexes_of_one_name("codex");
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn two_codexes_of_one_name_without_the_daemon_are_told_apart() {
    two_codexes_of_one_name("codex --no-daemon");
}

fn codex_is_followed_through_new_and_resume(command: &str) {
    let desk = Desk::new();
    let agent = desk.start_with(Kind::Codex, command);
    let old = agent.chat("Same");
    agent.new_conversation();
    desk.row(&old, json!({ "locations": [{ "on_screen": false }] }));
    desk.fails(&["send", &old, "say: x"], 7, "state_conflict", "not_on_screen");
    let new = agent.chat("Same");
    desk.row(&new, json!({ "title": "say: Same" }));
    assert_ne!(old, new);
    assert_shown(&agent, &desk, &new);

    agent.submit(&format!("/resume {}", native_id(&desk, &old)));
    assert_shown(&agent, &desk, &old);
    desk.fails(&["send", &new, "say: x"], 7, "state_conflict", "not_on_screen");
    assert_eq!(agent.chat("Back"), old);
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn codex_on_the_daemon_is_followed_through_new_and_resume() {
    codex_is_followed_through_new_and_resume("codex");
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn codex_without_the_daemon_is_followed_through_new_and_resume() {
    codex_is_followed_through_new_and_resume("codex --no-daemon");
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn a_thread_that_two_codexes_show_is_one_row_that_takes_no_prompt() {
    let desk = Desk::new();
    let a = desk.start(Kind::Codex);
    let id = a.chat("Shared");
    let b = desk.start(Kind::Codex);
    b.submit(&format!("/resume {}", native_id(&desk, &id)));
    desk.row(&id, json!({ "locations": [{ "on_screen": true }, { "on_screen": true }] }));
    desk.fails(&["send", &id, "say: x"], 7, "state_conflict", "multiple_panes");
    a.submit("/exit");
    assert_shown(&b, &desk, &id);
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn codexs_side_chat_is_a_conversation_of_its_own_once_it_has_a_name() {
    let desk = Desk::new();
    let agent = desk.start(Kind::Codex);
    let main = agent.chat("Main");
    desk.row(&main, json!({ "title": "say: Main" }));
    agent.submit("/side");
    desk.row(&main, json!({ "notes": [{ "kind": "on_screen_unknown" }] }));
    // In a wide terminal the side chat's input box is beside the main one.
    agent.shows("Ask a follow-up question");
    agent.paste_until("say: Aside", |screen| screen.contains("say: Aside"));
    // The placeholder returns once the box is empty.
    agent.press_until("enter", |screen| screen.contains("Ask a follow-up question"));
    let side = agent.row(json!({ "last_message": "Aside" }))["id"].as_str().unwrap().to_owned();
    assert_shown(&agent, &desk, &side);
    desk.row(&main, json!({ "locations": [{ "on_screen": false }] }));
    // This is Ctrl-/, which switches between the two.
    agent.write_until("\x1f", |screen| !screen.contains("Side from main thread"));
    assert_shown(&agent, &desk, &main);
}

#[test]
#[ignore = "needs the agent CLIs on PATH, and a real herdr in HERDR_BIN"]
fn restored_codexes_keep_their_threads_on_real_herdr() {
    let desk = Desk::new();
    let agents = [0, 1].map(|_| desk.start_with(Kind::Codex, "codex --no-daemon"));
    let ids = agents.each_ref().map(|agent| agent.chat("Same"));
    for agent in &agents {
        until(|| agent.herdr_pane(), |pane| pane["agent_session"].is_object());
    }
    // The agents come back as clients of Codex's daemon, which then reports both ids to one pane.
    desk.restart_herdr();
    for (agent, id) in agents.iter().zip(&ids) {
        agent.wait_until_ready();
        assert_shown(agent, &desk, id);
        assert_eq!(&agent.chat("Again"), id);
    }
    assert_shown(&agents[0], &desk, &ids[0]);
}
