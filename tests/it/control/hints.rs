//! The same refusal on a device and on the command line.

use super::lab_with_config;
use crate::support::{device::DEVICES_CONFIG, *};

#[test]
fn only_the_command_line_names_its_flags() {
    let (lab, _sidecar, bridge) = lab_with_config(DEVICES_CONFIG);
    let mut bridge = bridge.with_heartbeats();
    let phone = lab.pair("Phone", &["--control"]);
    bridge.state(json!({ "turn": "t1" }));
    lab.row("native", json!({ "status": "working" }));

    let refusal = phone.try_act("prompt.send", json!({ "command_id": "c1", "target": "native", "text": "Go on" }));
    assert_eq!(refusal.json()["error"]["message"], "the agent is working; nothing was done");
    let error = lab.fails(&["send", "native", "Go on"], 7, "state_conflict", "working");
    assert_eq!(
        error["message"],
        "the agent is working; `wait` for it, or `send` with --queue or --steer; nothing was done"
    );
}
