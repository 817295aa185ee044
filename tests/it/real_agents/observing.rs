//! What `ls`, `show` and `logs` say while someone uses an agent in its terminal.

use super::harness::*;

on_each_agent!(
    a_prompt_and_its_answer_are_shown,
    an_approval_blocks_until_it_is_given_in_the_terminal,
    a_question_blocks_until_it_is_answered_in_the_terminal,
    a_new_conversation_gets_a_row_of_its_own,
    an_interrupted_turn_leaves_it_idle,
    exit_ends_the_row_and_keeps_the_transcript,
);

fn a_prompt_and_its_answer_are_shown(kind: AgentKind) {
    let fixture = AgentFixture::new();
    let agent = fixture.start(kind);
    let id = agent.chat("Hello there");
    fixture.row(&id, json!({ "provider": kind.name(), "cwd": fixture.project(), "availability": "live" }));
    assert_eq!(fixture.messages(&id), ["say: Hello there", "Hello there"]);
    assert_eq!(fixture.rows().len(), 1);
    assert!(fixture.text(&["screen", &id]).contains("say: Hello there"));
}

fn an_approval_blocks_until_it_is_given_in_the_terminal(kind: AgentKind) {
    let fixture = AgentFixture::new();
    let agent = fixture.start(kind);
    agent.request_approval("touch approved");
    agent.row(json!({ "status": "blocked", "herdr_status": "blocked" }));
    agent.row(json!({ "waiting_for": { "kind": "approval", "command": "touch approved" } }));
    assert_eq!(fixture.ok(&["ls", "--status", "blocked"])["conversations"].as_array().unwrap().len(), 1);
    assert!(!fixture.project().join("approved").exists());

    agent.confirm();
    agent.row(json!({ "status": "idle", "waiting_for": null, "last_message": "Done." }));
    assert!(fixture.project().join("approved").exists());
    let logs = fixture.ok(&["logs", &agent.id()]);
    assert_includes(&logs["entries"][1], json!({ "kind": "tool_call", "text": "touch approved" }));
}

fn a_question_blocks_until_it_is_answered_in_the_terminal(kind: AgentKind) {
    let fixture = AgentFixture::new();
    let agent = fixture.start(kind);
    agent.raise_question("Which colour?");
    agent.row(json!({ "status": "blocked", "herdr_status": "blocked" }));
    agent.row(json!({ "waiting_for": { "kind": "question", "question": "Which colour?" } }));

    agent.confirm();
    agent.row(json!({ "status": "idle", "waiting_for": null, "last_message": "Done." }));
    let logs = fixture.ok(&["logs", &agent.id()]);
    let result = logs["entries"].as_array().unwrap().iter().find(|entry| entry["kind"] == "tool_result").unwrap();
    assert!(result["text"].as_str().unwrap().contains("Red"), "{result}");
}

fn a_new_conversation_gets_a_row_of_its_own(kind: AgentKind) {
    let fixture = AgentFixture::new();
    let agent = fixture.start(kind);
    let old = agent.chat("One");
    agent.new_conversation();
    let new = agent.chat("Two");
    assert_ne!(old, new);
    assert_eq!(fixture.messages(&old), ["say: One", "One"]);
    assert_eq!(fixture.messages(&new), ["say: Two", "Two"]);
    fixture.row(&old, json!({ "views": { "terminal": { "available": false } } }));
}

fn an_interrupted_turn_leaves_it_idle(kind: AgentKind) {
    let fixture = AgentFixture::new();
    let agent = fixture.start(kind);
    let id = agent.chat("One");
    agent.submit("slow: 600");
    fixture.row(&id, json!({ "status": "working" }));
    until(|| fixture.messages(&id), |messages| messages.len() == 3);
    agent.interrupt();
    fixture.row(&id, json!({ "status": "idle" }));
    assert_eq!(fixture.messages(&id)[..2], ["say: One", "One"]);
}

fn exit_ends_the_row_and_keeps_the_transcript(kind: AgentKind) {
    let fixture = AgentFixture::new();
    let agent = fixture.start(kind);
    let id = agent.chat("Goodbye");
    agent.submit("/exit");
    let row = fixture.row(&id, json!({ "status": "ended", "locations": [] }));
    assert!(row["resume_command"].as_str().unwrap().contains(row["native_session_id"].as_str().unwrap()));
    assert_eq!(fixture.messages(&id), ["say: Goodbye", "Goodbye"]);
    assert_eq!(fixture.ok(&["ls"])["conversations"], json!([]));
}
