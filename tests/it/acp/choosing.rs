//! Finding a conversation and its commands in a new session.

use super::*;

fn new_session(lab: &Lab) -> AcpClient {
    let mut client = AcpClient::plain(lab.spawn(&["acp"]));
    client.create(&lab.home);
    client
}

#[test]
fn a_conversation_is_opened_by_its_number_or_its_agent() {
    let (lab, _sidecar, id) = lab();
    lab.herdr.state().open(FakePane::agent("w1:p2", "claude", "idle", Some("other")));
    let other = lab.row("other", json!({}))["id"].as_str().unwrap().to_owned();
    let heading = |id: &str| format!("> `{}` ", &id[..8]);
    assert_has(&new_session(&lab).prompt("1"), "Send a number to open one.");

    let mut bridge = lab.bridge("w1:p1", "native");
    block(&lab, &mut bridge, "a", "rm x");
    let opened = new_session(&lab).prompt("1");
    assert_in_order(&opened, &[&heading(&id), "earlier answer", "`/screen`", "`/follow`", "> rm x"]);
    assert_has(&new_session(&lab).prompt("/open claude"), &heading(&other));

    let mut client = new_session(&lab);
    let list = client.prompt("2");
    assert_in_order(&list, &["1. ", "**needs you**", " ago", "Waits for approval", "`rm x`", "2. ", "claude"]);
    assert_has(&client.prompt("3"), "Send a number to open one.");
    // The numbers stay those of the list that was shown, although the order has changed.
    bridge.state(json!({}));
    lab.herdr.state().update("w1:p2", |pane| pane.status = "blocked".into());
    lab.row("other", json!({ "status": "blocked" }));
    lab.row("native", json!({ "status": "idle" }));
    let mut reloaded = AcpClient::plain(lab.spawn(&["acp"]));
    reloaded.load(&client.session);
    assert_has(&reloaded.prompt("1"), "Send a number to open one.");
    assert_has(&client.prompt("2"), &heading(&other));

    lab.herdr.state().open(FakePane::agent("w1:p3", "claude", "idle", Some("third")));
    lab.row("third", json!({}));
    assert_has(&new_session(&lab).prompt("/open claude"), "2 conversations fit");
}

#[test]
fn the_commands_are_offered_again_a_moment_later_and_with_each_reply() {
    let (lab, _sidecar, _) = lab();
    let mut client = new_session(&lab);
    client.wait_for_updates("available_commands_update", 2);
    client.prompt("hello");
    let offers = client.updates("available_commands_update");
    assert_eq!(offers.len(), 3);
    assert_includes(offers[2], json!({ "availableCommands": [{ "name": "ls" }, { "name": "open" }] }));
}
