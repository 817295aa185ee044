//! Streamed answers and usage through the bridges that are scripts: Copilot's, OpenCode's and Pi's.

use super::{
    control::{apply, fixture_where_pi_compacts_anything, fixture_with_control, start_bridged},
    harness::*,
};

const ANSWER: &str = "One two thrée 日本語\n\n- five six";
const PROMPT: &str = r"stream: One two thrée 日本語\n\n- five six";

#[track_caller]
fn send_when_idle(fixture: &AgentFixture, id: &str, prompt: &str) {
    fixture.row(id, json!({ "status": "idle" }));
    apply(fixture, &["send", id, prompt]);
}

/// Watches one answer from its middle to its end, and another until it is interrupted.
fn watch_a_finished_and_an_interrupted_answer(fixture: &AgentFixture, agent: &Agent, id: &str) {
    fixture.hold_answers_after(2);
    send_when_idle(fixture, id, PROMPT);
    // The prompt has these words too.
    agent.screen_until(|screen| screen.lines().any(|line| line.contains("One") && !line.contains("stream:")));
    let mut first = fixture.watch_answers(id);
    assert!(!first.wait_for_text("One two").lacks_beginning);
    fixture.hold_answers_after(3);
    let partial = first.wait_for_text("One two thrée");
    let mut second = fixture.watch_answers(id);
    assert_eq!(second.wait_for_text("One two thrée"), partial);

    fixture.release_answers();
    for watcher in [&mut first, &mut second] {
        let answer = watcher.wait_for_end();
        assert_eq!((answer.text.as_str(), answer.interrupted), (ANSWER, Some(false)));
    }
    until(|| fixture.messages(id), |messages| messages.last().is_some_and(|text| text == ANSWER));

    fixture.hold_answers_after(2);
    send_when_idle(fixture, id, "stream: Never quite finished");
    first.wait_for_text("Never quite");
    apply(fixture, &["interrupt", id]);
    assert_eq!(first.wait_for_end().interrupted, Some(true));
    fixture.release_answers();
}

/// `call` is the prompt that has a subagent write an answer about a secret.
fn assert_a_subagent_is_not_streamed(fixture: &AgentFixture, id: &str, call: &str) {
    let mut watcher = fixture.watch_answers(id);
    fixture.row(id, json!({ "status": "idle" }));
    assert_eq!(fixture.ok(&["send", id, call, "--print"])["response"], "Done.");
    let entries = fixture.ok(&["logs", id])["entries"].take();
    let is_its_result = |entry: &Value| entry["kind"] == "tool_result" && entry.to_string().contains("Secret");
    assert!(entries.as_array().unwrap().iter().any(is_its_result), "{entries:#}");

    fixture.hold_answers_after(2);
    send_when_idle(fixture, id, "stream: The parent again");
    watcher.wait_for_text("The parent");
    fixture.release_answers();
    watcher.wait_for_end();
    assert!(watcher.answers.iter().all(|answer| !answer.text.contains("Secret")), "{:#?}", watcher.answers);
}

fn subagent_prompt() -> String {
    format!("stream:{}", " Secret".repeat(30))
}

/// The model reports a large context, which the agent forgets when it compacts.
fn assert_context_is_reported_until_compacted(fixture: &AgentFixture, id: &str) {
    fixture.report_input_tokens(50_000);
    send_when_idle(fixture, id, "say: Counted");
    let row = fixture.row(id, json!({ "status": "idle", "usage": { "context": { "tokens": 50_030 } } }));
    assert!(row["usage"]["context"]["window"].as_u64().unwrap() > 100_000);
    apply(fixture, &["compact", id]);
    fixture.row(id, json!({ "status": "idle", "usage": null }));
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn copilot_streams_and_reports_its_context() {
    let fixture = fixture_with_control(AgentKind::Copilot);
    let (agent, id) = start_bridged(&fixture, AgentKind::Copilot);
    watch_a_finished_and_an_interrupted_answer(&fixture, &agent, &id);
    let task = json!({ "agent_type": "explore", "name": "look", "description": "Look", "prompt": subagent_prompt() });
    assert_a_subagent_is_not_streamed(&fixture, &id, &format!("tool: task {task}"));

    // Copilot counts the tokens itself, and only before a model call.
    let tokens = || fixture.row(&id, json!({ "status": "idle" }))["usage"]["context"]["tokens"].as_u64();
    let small = tokens().unwrap();
    let notes = fixture.project().join("notes.txt");
    write(&notes, (0..600).map(|number| format!("Line {number} of the notes")).collect::<Vec<_>>().join("\n"));
    fixture.ok(&["send", &id, &format!("tool: view {}", json!({ "path": notes })), "--print"]);
    let large = until(tokens, |count| *count > Some(small + 2000));
    fixture.row(&id, json!({ "usage": { "context": { "window": 128_000 }, "limits": [] } }));
    apply(&fixture, &["compact", &id]);
    until(tokens, |count| count.is_some() && *count < large);
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn opencode_streams_and_reports_its_context() {
    let fixture = fixture_with_control(AgentKind::OpenCode);
    let (agent, id) = start_bridged(&fixture, AgentKind::OpenCode);
    watch_a_finished_and_an_interrupted_answer(&fixture, &agent, &id);
    let task = json!({ "agent": "general", "description": "Look", "prompt": subagent_prompt() });
    assert_a_subagent_is_not_streamed(&fixture, &id, &format!("tool: subagent {task}"));
    assert_context_is_reported_until_compacted(&fixture, &id);
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn pi_streams_and_reports_its_context() {
    let fixture = fixture_where_pi_compacts_anything();
    let agent = fixture.start(AgentKind::Pi);
    let row = agent.row(json!({ "status": "idle", "control": { "via": "bridge" } }));
    let id = row["id"].as_str().unwrap();
    watch_a_finished_and_an_interrupted_answer(&fixture, &agent, id);
    assert_context_is_reported_until_compacted(&fixture, id);
}
