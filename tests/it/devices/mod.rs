//! Paired devices: pairing, what each role may do, and push notifications.

mod acting;
mod limits;
mod pairing;
mod push;

use crate::support::{bridge::FakeBridge, device::DEVICES_CONFIG, *};

/// An idle Copilot with a bridge. `more` follows the `[devices]` table.
fn lab(more: &str) -> (Lab, Process, FakeBridge) {
    let lab = Lab::new([FakePane::agent("w1:p1", "copilot", "idle", Some("native"))]);
    lab.configure(&format!("{DEVICES_CONFIG}{more}"));
    lab.prompt("native", "earlier");
    lab.answer("native", "earlier answer");
    let sidecar = lab.serve();
    let bridge = lab.bridge("w1:p1", "native");
    (lab, sidecar, bridge)
}

/// The id of the one open request, once it is for this command.
#[track_caller]
fn request(lab: &Lab, command: &str) -> Value {
    lab.row("native", json!({ "requests": [{ "text": command, "answerable": true }] }))["requests"][0]["id"].take()
}
