//! Codex's answers are streamed to a watcher, and its row has its context and limits.

use std::thread;

use super::{
    act_steps::wait_until_idle,
    control::{apply, fixture_with_control, start_bridged, wait_for_request},
    harness::*,
};

/// More than `eventually` lets through before it gives up.
const LONG_ANSWER_WORDS: usize = 5000;

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn it_streams_its_answers_and_reports_its_usage() {
    let fixture = fixture_with_control(AgentKind::Codex);
    let (agent, id) = start_bridged(&fixture, AgentKind::Codex);
    let row = fixture.row(&id, json!({ "usage": { "context": { "tokens": 1230 }, "limits": [] } }));
    assert!(row["usage"]["context"]["window"].is_u64(), "{row}");

    // Nothing says when the bridge has begun to listen, so words are let through until the watcher has one.
    let mut words = 1;
    fixture.hold_answers_after(words);
    apply(&fixture, &["send", &id, &format!("stream: First\\n\\n{}", " w".repeat(LONG_ANSWER_WORDS))]);
    agent.shows("• First");
    let mut watcher = fixture.watch_answers(&id);
    let joined = thread::scope(|scope| {
        let watching = scope.spawn(|| watcher.wait_for(|_| true));
        eventually(|| {
            words += 1;
            fixture.hold_answers_after(words);
            watching.is_finished()
        });
        watching.join().unwrap()
    });
    assert!(joined.lacks_beginning && joined.text.starts_with(" w"), "{joined:?}");
    apply(&fixture, &["interrupt", &id]);
    assert_eq!(watcher.wait_for_end().interrupted, Some(true));
    wait_until_idle(&fixture, &id);

    let resets = fixture.report_limits(42, 97).map(|reset| format!("{reset:.3}"));
    fixture.report_input_tokens(50_000);
    fixture.hold_answers_after(2);
    apply(&fixture, &["send", &id, "stream: one\\n two 🙂 four"]);
    let open = watcher.wait_for_text("one\n two");
    assert!(!open.lacks_beginning);
    assert_eq!(fixture.watch_answers(&id).wait_for_text("one\n two"), open);
    fixture.release_answers();
    let answer = watcher.wait_for_end();
    assert_eq!((answer.text.as_str(), answer.interrupted), ("one\n two 🙂 four", Some(false)));
    until(|| fixture.messages(&id), |messages| messages.last() == Some(&answer.text));
    let limits = json!([
        { "name": "weekly", "percent": 97.0, "resets_at": resets[1] },
        { "name": "5-hour", "percent": 42.0, "resets_at": resets[0] },
    ]);
    let usage = json!({ "context": { "tokens": 50_030 }, "limits": limits });
    fixture.row(&id, json!({ "status": "idle", "usage": usage }));

    // The watcher's connection is sent the request too, and closes while that is open.
    apply(&fixture, &["send", &id, "run: touch asked"]);
    let request = wait_for_request(&fixture, &id, json!({}));
    drop(watcher);
    agent.shows("touch asked");
    apply(&fixture, &["approve", &id, "--request", &request]);
    fixture.row(&id, json!({ "status": "idle", "last_message": "Done." }));

    fixture.ok(&["stop"]);
    fixture.row(&id, json!({ "control": { "via": "bridge", "reason": null }, "usage": usage }));

    fixture.report_input_tokens(60_000);
    apply(&fixture, &["compact", &id]);
    agent.shows("ompacted");
    let is_smaller = |row: &Value| row["usage"]["context"]["tokens"].as_u64().is_some_and(|tokens| tokens < 50_000);
    until(|| fixture.row(&id, json!({ "status": "idle" })), is_smaller);

    let [reset, _] = fixture.report_limits(100, 97);
    apply(&fixture, &["send", &id, "fail: 429"]);
    let spent = json!({ "name": "5-hour", "percent": 100.0, "resets_at": format!("{reset:.3}") });
    fixture.row(&id, json!({ "last_turn": { "outcome": "failed" }, "usage": { "limits": [spent, {}] } }));
}
