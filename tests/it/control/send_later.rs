//! Prompts that are queued for a time.

use jiff::{SignedDuration, Timestamp};

use super::{control, lab, lab_with_config, receipt_becomes};
use crate::support::{bridge::FakeBridge, device::DEVICES_CONFIG, *};

/// Queues a prompt that is due in a second. The agent is in a turn, so the prompt cannot go until the test lets it.
fn queue_soon(lab: &Lab, bridge: &mut FakeBridge) -> Timestamp {
    bridge.state(json!({ "turn": "t1" }));
    lab.row("native", json!({ "status": "working" }));
    let receipt = lab.ok(&["send", "native", "Continue", "--at", "+1s", "--command-id", "later"]);
    assert_eq!(receipt["state"], "queued");
    receipt["not_before"].as_str().unwrap().parse().unwrap()
}

#[test]
fn a_prompt_goes_by_itself_and_not_before_its_time() {
    let (lab, _sidecar, mut bridge) = lab();
    let time = Timestamp::from_second(Timestamp::now().as_second() + 3).unwrap();
    let _sender = lab.spawn(&["send", "native", "Continue", "--at", &time.to_string(), "--command-id", "later"]);
    assert_eq!(bridge.apply(json!({ "turn": "t1" }))["args"]["text"], "Continue");
    assert!(Timestamp::now() >= time);
    receipt_becomes(&lab, "later", json!({ "state": "applied", "not_before": format!("{time:.3}") }));
}

#[test]
fn a_prompt_whose_time_passed_while_the_sidecar_was_down_goes_once() {
    let (lab, sidecar, mut bridge) = lab();
    let time = queue_soon(&lab, &mut bridge);
    drop((sidecar, bridge));
    eventually(|| Timestamp::now() > time);
    let sidecar = lab.serve();
    let mut bridge = lab.bridge("w1:p1", "native");
    assert_eq!(bridge.apply(json!({ "turn": "t2" }))["args"]["text"], "Continue");
    receipt_becomes(&lab, "later", json!({ "state": "applied" }));

    drop((sidecar, bridge));
    let _sidecar = lab.serve();
    let mut bridge = lab.bridge("w1:p1", "native");
    lab.row("native", json!({ "status": "idle", "queued_prompts": [] }));
    bridge.assert_nothing_was_sent(&lab);
}

#[test]
fn a_prompt_typed_while_the_sidecar_was_down_holds_it_until_someone_asks_for_that_prompt() {
    let (lab, sidecar, mut bridge) = lab();
    let time = queue_soon(&lab, &mut bridge);
    drop((sidecar, bridge));
    lab.prompt("native", "typed");
    lab.answer("native", "done");
    eventually(|| Timestamp::now() > time);
    let _sidecar = lab.serve();
    let mut bridge = lab.bridge("w1:p1", "native");
    let held = json!({ "status": "idle", "queued_prompts": [{ "held": true, "held_by_typing": true }] });
    lab.row("native", held.clone());
    assert!(lab.text(&["show", "native"]).contains("held since a prompt was typed at the terminal"));

    let sender = lab.spawn(&["send", "native", "other", "--json"]);
    assert_eq!(bridge.apply(json!({ "turn": "t2" }))["args"]["text"], "other");
    sender.json();
    bridge.state(json!({}));
    lab.row("native", held);
    let _sender = lab.spawn(&["send-now", "native"]);
    assert_eq!(bridge.apply(json!({ "turn": "t3" }))["args"]["text"], "Continue");
    receipt_becomes(&lab, "later", json!({ "state": "applied" }));
}

#[test]
fn it_blocks_no_other_prompt_and_only_one_that_we_did_not_send_holds_it() {
    let (lab, _sidecar, mut bridge) = lab();
    assert!(lab.text(&["send", "native", "tomorrow", "--at", "1d", "--command-id", "far"]).contains("as far, due 20"));
    assert!(lab.text(&["ls"]).contains("1 queued, due 20"));
    queue_soon(&lab, &mut bridge);
    lab.ok(&["send", "native", "next", "--queue"]);
    bridge.state(json!({}));
    for (text, turn) in [("next", "t2"), ("Continue", "t3")] {
        assert_eq!(bridge.apply(json!({ "turn": turn }))["args"]["text"], text);
        lab.prompt("native", text);
        lab.row("native", json!({ "turn": { "id": turn, "external": false } }));
        lab.answer("native", "done");
        bridge.state(json!({}));
    }
    lab.row("native", json!({ "status": "idle", "queued_prompts": [{ "text": "tomorrow", "held": false }] }));

    lab.prompt("native", "Continue");
    lab.row("native", json!({ "queued_prompts": [{ "held": true, "held_by_typing": true }] }));
}

#[test]
fn our_own_steering_that_enters_the_transcript_later_does_not_hold_it() {
    let (lab, _sidecar, mut bridge) = lab();
    lab.prompt("native", "first");
    bridge.state(json!({ "turn": "t1" }));
    lab.row("native", json!({ "turn": { "id": "t1" } }));
    let sender = lab.spawn(&["send", "native", "also this", "--steer", "--json"]);
    bridge.apply(json!({ "turn": "t1" }));
    sender.json();
    queue_soon(&lab, &mut bridge);
    lab.prompt("native", "also this");
    lab.answer("native", "done");
    bridge.state(json!({}));
    assert_eq!(bridge.apply(json!({ "turn": "t2" }))["args"]["text"], "Continue");
}

#[test]
fn it_can_be_cancelled_and_an_interrupt_holds_it() {
    let (lab, _sidecar, mut bridge) = lab();
    queue_soon(&lab, &mut bridge);
    bridge.state(json!({ "mishap": { "at": Timestamp::now() + SignedDuration::from_secs(1) } }));
    lab.row("native", json!({ "status": "idle", "queued_prompts": [{ "held": true }] }));
    lab.ok(&["send", "native", "far", "--at", "2h", "--command-id", "far"]);
    lab.row("native", json!({ "queued_prompts": [{ "held": true }, { "held": false }] }));
    lab.fails(&["cancel", "native"], 1, "invalid_request", "prompt_required");
    lab.ok(&["cancel", "native", "later"]);
    lab.ok(&["cancel", "native"]);
    lab.fails(&["send-now", "native", "far"], 7, "state_conflict", "prompt_gone");
    receipt_becomes(&lab, "later", json!({ "state": "dropped", "reason": "canceled" }));
    bridge.assert_nothing_was_sent(&lab);
}

#[test]
fn a_revoked_devices_prompt_is_dropped() {
    let (lab, _sidecar, _bridge) = lab_with_config(DEVICES_CONFIG);
    let phone = lab.pair("Lost", &["--control"]);
    let time = Timestamp::now() + SignedDuration::from_hours(7 * 24);
    let params = json!({ "command_id": "later", "target": "native", "text": "Continue", "not_before": time });
    assert_eq!(phone.act("prompt.send", params)["state"], "queued");
    lab.ok(&["devices", "revoke", &phone.id]);
    receipt_becomes(&lab, "later", json!({ "state": "dropped", "reason": "device_revoked" }));
}

#[test]
fn reset_is_just_after_the_binding_limit_resets_and_a_time_that_cannot_be_kept_is_refused() {
    let (lab, _sidecar, mut bridge) = lab();
    let send_at = |time| ["send", "native", "Continue", "--at", time];
    lab.fails(&send_at("reset"), 7, "state_conflict", "no_reset_time");
    lab.fails(&send_at("2020-01-01 09:00"), 1, "invalid_request", "time_passed");
    lab.fails(&send_at("9d"), 1, "invalid_request", "time_too_far");
    assert!(String::from_utf8_lossy(&lab.run(&send_at("soon")).stderr).contains("expected 15:30"));
    let steer =
        json!({ "command_id": "s", "target": "native", "text": "a", "when": "steer", "not_before": Timestamp::now() });
    assert_eq!(control(&lab, "prompt.send", steer)["error"]["details"]["reason"], "steer_later");

    let reset = Timestamp::from_second(Timestamp::now().as_second() + 3600).unwrap();
    bridge.state(json!({ "usage": { "limits": [{ "name": "5-hour", "percent": 100, "resets_at": reset }] } }));
    lab.row("native", json!({ "usage": { "limits": [{ "name": "5-hour" }] } }));
    let time = format!("{:.3}", reset + SignedDuration::from_mins(1));
    assert_includes(&lab.ok(&send_at("reset")), json!({ "state": "queued", "not_before": time }));
    lab.row("native", json!({ "queued_prompts": [{ "not_before": time }] }));
}
