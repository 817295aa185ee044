//! Claude Code's answers are streamed to a watcher, and its row has its context and limits.

use super::{
    act_steps::{clear, wait_until_idle},
    control::{apply, chat_until_bridged, fixture_with_control, start_bridged, wait_for_request},
    harness::*,
};

/// Claude Code reports limits only for a subscription.
const WITH_SUBSCRIPTION: &str = "env -u ANTHROPIC_AUTH_TOKEN CLAUDE_CODE_OAUTH_TOKEN=scripted claude";

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn it_streams_its_own_answers_and_reports_its_usage() {
    let fixture = fixture_with_control(AgentKind::Claude);
    let resets = fixture.report_limits(42, 7).map(|reset| format!("{reset:.3}"));
    let agent = fixture.start_with(AgentKind::Claude, WITH_SUBSCRIPTION);
    let id = chat_until_bridged(&fixture, &agent);
    let limits = json!([
        { "name": "5-hour", "percent": 42.0, "resets_at": resets[0] },
        { "name": "weekly", "percent": 7.0, "resets_at": resets[1] },
    ]);
    let row = fixture.row(&id, json!({ "usage": { "context": { "tokens": 1200 }, "limits": limits } }));
    assert!(row["usage"]["context"]["window"].as_u64() >= Some(200_000), "{row}");

    // The first watcher joins midway, and so does the second, after the sidecar has restarted.
    fixture.hold_answers_after(2);
    apply(&fixture, &["send", &id, "stream: one\\n two 🙂 four"]);
    fixture.row(&id, json!({ "status": "working" }));
    let first = fixture.watch_answers(&id).wait_for_text("one\n two");
    fixture.ok(&["stop"]);
    fixture.row(&id, json!({ "control": { "via": "bridge", "reason": null } }));
    let mut watcher = fixture.watch_answers(&id);
    assert_eq!(watcher.wait_for_text("one\n two"), first);
    assert!(!first.lacks_beginning);
    fixture.hold_answers_after(3);
    watcher.wait_for_text("one\n two 🙂");
    fixture.release_answers();
    let answer = watcher.wait_for_end();
    assert_eq!((answer.text.as_str(), answer.interrupted), ("one\n two 🙂 four", Some(false)));
    until(|| fixture.messages(&id), |messages| messages.last() == Some(&answer.text));
    wait_until_idle(&fixture, &id);

    fixture.hold_answers_after(1);
    apply(&fixture, &["send", &id, "stream: cut short"]);
    watcher.wait_for_text("cut");
    apply(&fixture, &["interrupt", &id]);
    assert_eq!(watcher.wait_for_end().interrupted, Some(true));
    wait_until_idle(&fixture, &id);

    fixture.report_input_tokens(50_000);
    assert_eq!(fixture.text(&["send", &id, "say: Larger", "--print"]), "Larger\n");
    fixture.row(&id, json!({ "status": "idle", "usage": { "context": { "tokens": 50_000 } } }));
    apply(&fixture, &["compact", &id]);
    agent.shows("Compacted");
    let without_context = json!({ "status": "idle", "usage": { "context": null, "limits": limits } });
    fixture.row(&id, without_context.clone());
    assert_eq!(fixture.text(&["send", &id, "say: Again", "--print"]), "Again\n");
    wait_until_idle(&fixture, &id);
    let id = clear(&fixture, &id);
    fixture.row(&id, without_context);

    // The subagent's answer stays open, and gets a word while the parent's is open too.
    let mut watcher = fixture.watch_answers(&id);
    fixture.hold_answers_after(2);
    let prompt = "stream: below below below below";
    let task = json!({ "description": "sub", "prompt": prompt, "subagent_type": "general-purpose" });
    apply(&fixture, &["send", &id, &format!("tool: Agent {task}")]);
    fixture.row(&id, json!({ "status": "idle", "background_work": true, "last_message": "Done." }));
    apply(&fixture, &["send", &id, "stream: above above above above"]);
    watcher.wait_for_text("above above");
    fixture.hold_answers_after(3);
    watcher.wait_for_text("above above above");
    assert!(watcher.answers.iter().all(|answer| !answer.text.contains("below")), "{:?}", watcher.answers);
    apply(&fixture, &["interrupt", &id]);
    wait_until_idle(&fixture, &id);

    let [reset, _] = fixture.report_limits(100, 7);
    apply(&fixture, &["send", &id, "fail: 429"]);
    let spent = json!({ "name": "5-hour", "percent": 100.0, "resets_at": format!("{reset:.3}") });
    fixture.row(&id, json!({ "last_turn": { "outcome": "failed" }, "usage": { "limits": [spent, {}] } }));
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn a_call_that_is_not_recorded_yet_can_be_approved_and_becomes_the_step() {
    let fixture = fixture_with_control(AgentKind::Claude);
    let (_agent, id) = start_bridged(&fixture, AgentKind::Claude);
    let command = "touch ran; until [ -e over ]; do sleep 0.1; done";
    fixture.hold_closing_events();
    apply(&fixture, &["send", &id, &format!("explain: {command}")]);
    let request = wait_for_request(&fixture, &id, json!({ "kind": "approval", "text": command }));
    assert!(!fixture.messages(&id).contains(&"I will run touch.".to_owned()));
    fixture.release_closing_events();
    apply(&fixture, &["approve", &id, "--request", &request]);
    fixture.row(&id, json!({ "status": "working", "step": { "text": command } }));
    assert_eq!(fixture.messages(&id).last().unwrap(), "I will run touch.");
    write(fixture.project().join("over"), "");
    fixture.row(&id, json!({ "status": "idle", "last_message": "Done." }));
}
