//! The sidecar's subscription to herdr's events. Its periodic read would hide a missing one from every other test.

use crate::support::*;

#[test]
fn every_change_of_a_pane_is_subscribed_to_and_nothing_noisy_is() {
    let wanted = ["pane_created", "pane_closed", "pane_updated", "pane_moved", "pane_exited", "pane_agent_detected"];
    let noisy = ["pane_focused", "pane_agent_status_changed"];
    let lab = Lab::new([]);
    for kind in noisy.iter().chain(&wanted) {
        lab.herdr.state().emit(kind, json!({}));
    }
    lab.ok(&["start"]);
    let delivered =
        until(|| lab.herdr.state().delivered.clone(), |kinds| wanted.iter().all(|kind| kinds.contains(*kind)));
    assert!(noisy.iter().all(|kind| !delivered.contains(*kind)), "{delivered:?}");
}
