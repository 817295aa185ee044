//! What each agent's own record says of its turns and requests.

use super::harness::*;

on_each_agent!(a_turn_ends_with_its_prompt_and_outcome, a_call_has_its_request_and_outcome, a_question_has_its_choices);

fn entries(fixture: &AgentFixture, id: &str) -> Vec<Value> {
    fixture.ok(&["logs", id])["entries"].as_array().unwrap().clone()
}

/// Waits for the end of the turn that this prompt began, and returns how it ended.
fn end_of(fixture: &AgentFixture, id: &str, prompt: &str) -> Value {
    let is_it = |entry: &Value| entry["text"] == prompt;
    until(|| entries(fixture, id), |entries| entries.iter().any(is_it));
    let asked = entries(fixture, id).into_iter().find(is_it).unwrap();
    fixture.row(id, json!({ "last_turn": { "prompt_id": asked["id"] } }))["last_turn"].clone()
}

fn a_turn_ends_with_its_prompt_and_outcome(kind: AgentKind) {
    let fixture = AgentFixture::new();
    let agent = fixture.start(kind);
    let id = agent.chat("One");
    assert_eq!(end_of(&fixture, &id, "say: One")["outcome"], "completed");

    agent.request_approval("touch never");
    agent.press_until("esc", |screen| !screen.contains("1. Yes"));
    assert_eq!(end_of(&fixture, &id, "run: touch never")["outcome"], "interrupted");

    agent.submit("fail: 400");
    let end = end_of(&fixture, &id, "fail: 400");
    assert_eq!(end["outcome"], "failed");
    let notice = entries(&fixture, &id).pop().unwrap();
    assert_includes(
        &notice,
        json!({ "outcome": "failed", "text": format!("Error: {}", end["error"].as_str().unwrap()) }),
    );
}

fn a_call_has_its_request_and_outcome(kind: AgentKind) {
    let fixture = AgentFixture::new();
    let agent = fixture.start(kind);
    let command = "touch 'my  file'; false";
    agent.request_approval(command);
    let id = agent.id();
    if kind != AgentKind::Codex {
        let row = fixture.row(&id, json!({ "requests": [{ "kind": "approval", "text": command, "clipped": false }] }));
        assert!(row["turn"]["id"].is_string(), "{row}");
    }
    agent.confirm();
    fixture.row(&id, json!({ "requests": [], "turn": null, "last_turn": { "outcome": "completed" } }));
    assert_includes(&entries(&fixture, &id)[1], json!({ "text": command, "outcome": "failed" }));
}

fn a_question_has_its_choices(kind: AgentKind) {
    let fixture = AgentFixture::new();
    let agent = fixture.start(kind);
    agent.raise_question("Which colour?");
    let id = agent.id();
    // An agent may draw the question before it has written its transcript.
    fixture.row(&id, json!({ "views": { "transcript": { "available": true } } }));
    let is_call = |entry: &Value| entry["kind"] == "tool_call";
    until(|| entries(&fixture, &id), |entries| entries.iter().any(is_call));
    let call = entries(&fixture, &id).into_iter().find(is_call).unwrap();
    assert_includes(
        &call,
        json!({ "text": "Which colour?", "outcome": "running", "questions": [{ "options": ["Red", "Blue"] }] }),
    );
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn claude_shows_what_its_subagent_asks() {
    let fixture = AgentFixture::new();
    let agent = fixture.start(AgentKind::Claude);
    agent.submit(r#"tool: Agent {"description":"Help","prompt":"run: touch sub"}"#);
    // Only the subagent's log says whose request it is. The dialog replaces the log's text as soon as it is read.
    let dialog = json!({ "kind": "dialog", "subagent": true, "answerable": true });
    let row = agent.row(json!({ "status": "blocked", "requests": [dialog] }));
    assert!(row["requests"][0]["text"].as_str().unwrap().contains("touch sub"), "{row}");
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn claude_is_read_from_a_home_that_only_its_pane_knows() {
    let fixture = AgentFixture::new();
    let moved = "cp -r ~/.claude ~/work && cp ~/.claude.json ~/work/ && CLAUDE_CONFIG_DIR=~/work claude";
    let agent = fixture.start_with(AgentKind::Claude, moved);
    let id = agent.chat("Elsewhere");
    assert_eq!(fixture.messages(&id), ["say: Elsewhere", "Elsewhere"]);
    fixture.row(&id, json!({ "status": "idle", "status_source": "provider" }));
}
