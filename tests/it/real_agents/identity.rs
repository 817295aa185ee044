//! Each pane gets its own conversation, whatever herdr reports.

use super::harness::*;

on_each_agent!(a_resumed_conversation_is_open_before_its_next_prompt, a_suspended_agent_keeps_its_row);

fn native_id(fixture: &AgentFixture, id: &str) -> String {
    fixture.row(id, json!({}))["native_session_id"].as_str().unwrap().to_owned()
}

#[track_caller]
fn assert_shown(agent: &Agent, fixture: &AgentFixture, id: &str) {
    let place = json!([{ "pane_id": agent.pane, "on_screen": true }]);
    fixture.row(id, json!({ "status": "idle", "locations": place, "owner": { "kind": "herdr_pane" } }));
}

/// The id of a Codex's thread, which it has before its first prompt.
fn thread_of(agent: &Agent) -> String {
    agent.row(json!({ "identity_source": "provider" }))["id"].as_str().unwrap().to_owned()
}

fn a_resumed_conversation_is_open_before_its_next_prompt(kind: AgentKind) {
    let fixture = AgentFixture::new();
    let first = fixture.start(kind);
    let id = first.chat("One");
    first.submit("/exit");
    let ended = fixture.row(&id, json!({ "status": "ended" }));
    let second = fixture.start_with(kind, ended["resume_command"].as_str().unwrap());
    assert_shown(&second, &fixture, &id);
    assert_eq!(fixture.ok(&["ls"])["conversations"].as_array().unwrap().len(), 1);
}

fn a_suspended_agent_keeps_its_row(kind: AgentKind) {
    let fixture = AgentFixture::new();
    let agent = fixture.start(kind);
    let id = agent.chat("One");
    agent.suspend();
    let row = fixture.row(&id, json!({ "notes": [{ "kind": "suspended" }], "resume_command": null }));
    assert_ne!(row["status"], "ended");
    assert_eq!(fixture.envelope(&["send", &id, "say: lost"]).0, 7);
    fixture.call("pane.send_text", json!({ "pane_id": agent.pane, "text": "fg\n" }));
    assert_shown(&agent, &fixture, &id);
    assert_eq!(agent.chat("Two"), id);
    assert_eq!(fixture.rows().len(), 1);
}

fn two_codexes_of_one_name(command: &str) {
    let fixture = AgentFixture::new();
    let a = fixture.start_with(AgentKind::Codex, command);
    let b = fixture.start_with(AgentKind::Codex, command);
    let id_a = thread_of(&a);
    let id_b = thread_of(&b);
    assert_eq!([a.chat("Same"), b.chat("Same")], [id_a.clone(), id_b.clone()]);
    for id in [&id_a, &id_b] {
        fixture.row(id, json!({ "title": "say: Same" }));
    }
    fixture.ok(&["send", &id_b, "say: For B", "--wait"]);
    b.shows("• For B");
    assert_eq!(fixture.messages(&id_a).len(), 2);

    b.request_approval("touch b");
    fixture.row(&id_b, json!({ "status": "blocked", "waiting_for": { "command": "touch b" } }));
    assert_shown(&a, &fixture, &id_a);
    fixture.ok(&["kill", &id_b, "--force"]);
    fixture.row(&id_b, json!({ "status": "ended" }));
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
    let fixture = AgentFixture::new();
    let agent = fixture.start_with(AgentKind::Codex, command);
    let old = agent.chat("Same");
    agent.new_conversation();
    fixture.row(&old, json!({ "locations": [{ "on_screen": false }] }));
    fixture.fails(&["send", &old, "say: x"], 7, "state_conflict", "not_on_screen");
    let new = agent.chat("Same");
    fixture.row(&new, json!({ "title": "say: Same" }));
    assert_ne!(old, new);
    assert_shown(&agent, &fixture, &new);

    agent.submit(&format!("/resume {}", native_id(&fixture, &old)));
    assert_shown(&agent, &fixture, &old);
    fixture.fails(&["send", &new, "say: x"], 7, "state_conflict", "not_on_screen");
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
    let fixture = AgentFixture::new();
    let a = fixture.start(AgentKind::Codex);
    let id = a.chat("Shared");
    let b = fixture.start(AgentKind::Codex);
    b.submit(&format!("/resume {}", native_id(&fixture, &id)));
    fixture.row(&id, json!({ "locations": [{ "on_screen": true }, { "on_screen": true }] }));
    fixture.fails(&["send", &id, "say: x"], 7, "state_conflict", "multiple_panes");
    a.submit("/exit");
    assert_shown(&b, &fixture, &id);
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn codexs_side_chat_is_a_conversation_of_its_own_once_it_has_a_name() {
    let fixture = AgentFixture::new();
    let agent = fixture.start(AgentKind::Codex);
    let main = agent.chat("Main");
    fixture.row(&main, json!({ "title": "say: Main" }));
    agent.submit("/side");
    fixture.row(&main, json!({ "notes": [{ "kind": "on_screen_unknown" }] }));
    // In a wide terminal the side chat's input box is beside the main one.
    agent.shows("Ask a follow-up question");
    agent.paste_until("say: Aside", |screen| screen.contains("say: Aside"));
    // The placeholder returns once the box is empty.
    agent.press_until("enter", |screen| screen.contains("Ask a follow-up question"));
    let side = agent.row(json!({ "last_message": "Aside" }))["id"].as_str().unwrap().to_owned();
    assert_shown(&agent, &fixture, &side);
    fixture.row(&main, json!({ "locations": [{ "on_screen": false }] }));
    // This is Ctrl-/, which switches between the two.
    agent.write_until("\x1f", |screen| !screen.contains("Side from main thread"));
    assert_shown(&agent, &fixture, &main);
}

#[test]
#[ignore = "needs the agent CLIs on PATH, and a real herdr in HERDR_BIN"]
fn restored_codexes_keep_their_threads_on_real_herdr() {
    let fixture = AgentFixture::new();
    let agents = [0, 1].map(|_| fixture.start_with(AgentKind::Codex, "codex --no-daemon"));
    let ids = agents.each_ref().map(|agent| agent.chat("Same"));
    for agent in &agents {
        until(|| agent.herdr_pane(), |pane| pane["agent_session"].is_object());
    }
    // The agents come back as clients of Codex's daemon, which then reports both ids to one pane.
    fixture.restart_herdr();
    for (agent, id) in agents.iter().zip(&ids) {
        agent.wait_until_ready();
        assert_shown(agent, &fixture, id);
        assert_eq!(&agent.chat("Again"), id);
    }
    assert_shown(&agents[0], &fixture, &ids[0]);
}
