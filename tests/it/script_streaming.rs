//! The sidecar's side of the lines with which a bridge script streams and reports usage, and the demo's use of them.

use crate::support::{bridge::FakeBridge, demo::Demo, *};

fn lab_with_bridge() -> (Lab, Process, FakeBridge) {
    let lab = Lab::new([FakePane::agent("w1:p1", "copilot", "idle", Some("native"))]);
    lab.append_event("native", "session.start", json!({}));
    let sidecar = lab.serve();
    let bridge = lab.bridge("w1:p1", "native");
    (lab, sidecar, bridge)
}

#[test]
fn a_script_is_switched_on_by_its_first_watcher_and_off_by_its_last() {
    let (lab, _sidecar, mut bridge) = lab_with_bridge();
    let mut first = lab.watch_answers("native");
    bridge.expect_switch(true);
    bridge.live(json!({ "type": "start", "id": "m1", "text": "One", "lacks_beginning": false }));
    bridge.live(json!({ "type": "from_a_newer_script" }));
    bridge.live(json!({ "type": "delta", "text": " two" }));
    first.wait_for_text("One two");

    let mut second = lab.watch_answers("native");
    assert_eq!(second.wait_for_text("One two").id, "m1");
    drop(first);
    bridge.live(json!({ "type": "end", "interrupted": true }));
    assert_eq!(second.wait_for_end().interrupted, Some(true));
    drop(second);
    bridge.expect_switch(false);
}

#[test]
fn an_answer_ends_when_its_script_goes() {
    let (lab, _sidecar, mut bridge) = lab_with_bridge();
    let mut watcher = lab.watch_answers("native");
    bridge.expect_switch(true);
    bridge.live(json!({ "type": "start", "id": "m1", "text": "later words", "lacks_beginning": true }));
    assert!(watcher.wait_for_text("later words").lacks_beginning);
    drop(bridge);
    assert_eq!(watcher.wait_for_end().interrupted, Some(true));
}

#[test]
fn figures_that_make_no_sense_are_left_out_and_the_rest_of_the_state_counts() {
    let (lab, _sidecar, mut bridge) = lab_with_bridge();
    bridge.state(json!({ "usage": { "context": { "tokens": 900, "window": 0 } } }));
    lab.row("native", json!({ "usage": { "context": { "tokens": 900, "window": null }, "limits": [] } }));
    bridge.state(json!({ "turn": "t1", "usage": { "context": { "tokens": "many" } } }));
    lab.row("native", json!({ "status": "working", "turn": { "id": "t1" } }));
}

#[test]
fn the_demo_streams_what_its_transcript_then_has_and_a_compaction_empties_its_context() {
    let demo = Demo::start();
    let lab = &demo.lab;
    lab.row("engine", json!({ "usage": { "limits": [{ "name": "5-hour", "percent": 64.0 }] } }));
    lab.row("billing", json!({ "usage": { "context": { "tokens": 180_000, "window": 200_000 } } }));

    let (request, _) = demo.request("api");
    let mut watcher = lab.watch_answers("api");
    lab.ok(&["approve", "api", "--request", &request]);
    let answer = watcher.wait_for(|answer| answer.text.contains("840 ms") && answer.interrupted.is_some());
    assert_eq!(answer.interrupted, Some(false));
    until(|| lab.messages("api"), |messages| messages.contains(&answer.text));

    lab.row("api", json!({ "status": "idle" }));
    lab.ok(&["compact", "api"]);
    lab.row("api", json!({ "usage": { "context": { "tokens": 12_000 } } }));
}
