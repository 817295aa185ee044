//! A change of the sidecar's clock neither expires a receipt nor undoes a hold.

#![cfg(target_os = "linux")]

use jiff::{SignedDuration, Timestamp};

use super::{control, lab};
use crate::support::{
    clock::{FakeClockSidecar, JUMP_BACK, JUMP_FORWARD},
    *,
};

#[test]
#[ignore = "needs libfaketime"]
fn rigged_a_receipt_outlives_a_jump_of_a_day_and_back() {
    let (lab, ..) = lab();
    let sidecar = FakeClockSidecar::start(&lab);
    let mut bridge = lab.bridge("w1:p1", "native").with_heartbeats();
    let send = ["send", "native", "once", "--command-id", "once"];
    let sender = lab.spawn(&[&send[..], &["--json"]].concat());
    bridge.apply(json!({ "turn": "t1" }));
    sender.json();
    let queue = ["send", "native", "later", "--queue", "--command-id", "later"];
    let mut waiter = lab.spawn(&[&queue[..], &["--json", "--wait"]].concat());
    lab.row("native", json!({ "queued_prompts": [{ "text": "later" }] }));

    sidecar.set_clock(&lab, JUMP_FORWARD);
    control(&lab, "prompt.cancel", json!({ "command_id": "c", "target": "native", "prompt_command_id": "later" }));
    assert_eq!(waiter.json()["error"]["details"]["reason"], "canceled");
    assert_eq!(waiter.exit_code(), Some(7));
    for offset in [JUMP_FORWARD, SignedDuration::ZERO] {
        sidecar.set_clock(&lab, offset);
        assert_eq!(lab.ok(&send)["state"], "applied");
        lab.fails(&queue, 7, "state_conflict", "canceled");
    }
    bridge.assert_nothing_was_sent(&lab);
}

#[test]
#[ignore = "needs libfaketime"]
fn rigged_an_interrupt_holds_the_queue_after_the_clock_has_been_set_back() {
    let (lab, ..) = lab();
    let sidecar = FakeClockSidecar::start(&lab);
    let mut bridge = lab.bridge("w1:p1", "native").with_heartbeats();
    bridge.state(json!({ "turn": "t1" }));
    lab.row("native", json!({ "status": "working" }));
    lab.ok(&["send", "native", "later", "--queue"]);
    sidecar.set_clock(&lab, JUMP_BACK);
    bridge.state(json!({ "mishap": { "at": Timestamp::now() + JUMP_BACK } }));
    lab.row("native", json!({ "status": "idle", "queued_prompts": [{ "held": true }] }));
}
