//! `live.subscribe` over HTTP, on a shared connection and through a peer.

use std::io::BufRead;

use crate::support::{bridge::FakeBridge, *};

fn bridged(id: &str) -> (Lab, Process, FakeBridge) {
    let lab = Lab::new([FakePane::agent("w1:p1", "copilot", "idle", Some("native"))]);
    lab.configure(&format!("[environment]\nid = '{id}'"));
    let sidecar = lab.serve();
    let bridge = lab.bridge("w1:p1", "native");
    (lab, sidecar, bridge)
}

fn start(text: &str) -> Value {
    json!({ "type": "start", "id": "m1", "text": text, "lacks_beginning": false })
}

#[test]
fn http_streams_an_answer_to_a_reader_who_has_signed_in() {
    let (lab, _sidecar, mut bridge) = bridged("near");
    let route = "/v1/conversations/native/live";
    assert_eq!(lab.http().anonymous().get(route).status, 401);
    assert_eq!(lab.http().get("/v1/conversations/nobody/live").status, 404);
    let (status, _, stream) = lab.http().open("GET", route);
    assert_eq!(status, 200);
    bridge.expect_switch(true);
    bridge.live(start("Two\nlines"));
    let line = stream.lines().map(Result::unwrap).find(|line| line.contains("start")).unwrap();
    assert_eq!(line.strip_prefix("data: ").unwrap().parse::<Value>().unwrap(), start("Two\nlines"));
    // The stream has been dropped, which the sidecar notices at its next write at the latest.
    bridge.live(json!({ "type": "delta", "text": " more" }));
    bridge.expect_switch(false);
}

#[test]
fn unsubscribing_switches_the_bridge_off_and_leaves_the_connection_open() {
    let (lab, _sidecar, bridge) = bridged("near");
    let mut rpc = lab.spawn(&["rpc"]);
    rpc.write_line(json!({ "id": 1, "method": "live.subscribe", "params": { "target": "native" } }));
    bridge.expect_switch(true);
    rpc.write_line(json!({ "id": 2, "method": "live.unsubscribe", "params": { "subscription": 1 } }));
    bridge.expect_switch(false);
    rpc.write_line(json!({ "id": 3, "method": "conversation.get", "params": { "target": "native" } }));
    assert_eq!(until(|| rpc.json(), |reply| reply["id"] == 2)["result"], json!({}));
    assert_includes(&rpc.json(), json!({ "id": 3, "result": { "conversation": { "provider": "copilot" } } }));
}

#[test]
fn a_peers_answer_passes_through_while_somebody_watches_and_after_its_link_is_replaced() {
    let (far, _far_sidecar, mut bridge) = bridged("far");
    let near = Lab::new([]);
    let link_with = |[first, second]: [&str; 2]| {
        let command = json!([binary(), "--home", far.state, first, second]);
        near.configure(&format!("[[peers]]\nname = 'box'\ncommand = {command}"));
    };
    link_with(["--no-start", "rpc"]);
    let _near_sidecar = near.serve();
    near.row("native", json!({ "environment_id": "far", "status": "idle" }));
    let mut watcher = near.watch_answers("native");
    bridge.expect_switch(true);
    bridge.live(start("One"));
    bridge.live(json!({ "type": "delta", "text": " two" }));
    watcher.wait_for_text("One two");

    link_with(["rpc", "--no-start"]);
    assert_eq!(watcher.wait_for_end().interrupted, Some(true));
    bridge.expect_switch(false);
    bridge.expect_switch(true);
    bridge.live(start("One two three"));
    assert_eq!(watcher.wait_for_text("One two three").id, "m1");

    drop(watcher);
    bridge.0.write_line("");
    bridge.expect_switch(false);
}

#[cfg(unix)]
#[test]
fn a_managed_agent_that_is_named_like_a_view_keeps_its_route() {
    let (lab, _sidecar) = crate::starting_like::lab_with_installed_agent("");
    for path in ["site/live", "site/changes"] {
        lab.ok(&["run", "-a", "claude", "--path", path]);
        lab.row(path, json!({ "phase": "queued" }));
        assert_eq!(lab.http().ok(&format!("/v1/conversations/{path}"))["conversation"]["path"], path);
    }
}
