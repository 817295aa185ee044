//! Answers that reach a client while they are being written.

use super::*;

fn start(id: &str, text: &str, lacks_beginning: bool) -> Value {
    json!({ "type": "start", "id": id, "text": text, "lacks_beginning": lacks_beginning })
}

/// A client that has loaded the session, and the bridge, which has been told to stream.
fn watch(lab: &Lab, id: &str) -> (AcpClient, FakeBridge) {
    let bridge = lab.bridge("w1:p1", "native").with_heartbeats();
    let mut client = AcpClient::plain(lab.spawn(&["acp"]));
    client.load(id);
    bridge.expect_switch(true);
    client.received.clear();
    (client, bridge)
}

#[test]
fn an_answer_comes_in_safe_parts_after_its_prompt_and_its_entry_adds_only_the_rest() {
    let (lab, _sidecar, id) = lab();
    let (mut client, mut bridge) = watch(&lab, &id);
    lab.prompt("native", "typed in the terminal");
    bridge.live(start("a", "Look at ![cat](http://ima", false));
    client.wait_for_text("Look at");
    assert_eq!(client.updates("user_message_chunk").len(), 1);
    assert_eq!(client.agent_text(), "Look at");
    bridge.live(json!({ "type": "delta", "text": "ges.test/c) and the" }));
    client.wait_for_text(" and");
    lab.answer("native", "Look at ![cat](http://images.test/c) and the end.");
    client.wait_for_text("end.");
    bridge.live(json!({ "type": "end", "interrupted": false }));

    lab.prompt("native", "again");
    bridge.live(start("b", "A first try ", false));
    client.wait_for_text("A first try");
    lab.answer("native", "Something else.");
    client.wait_for_text("Something else.");
    let expected = "Look at cat (`http://images.test/c`) and the end.\n\nA first try\n\n\
        > **Replaced:** the finished answer differs from the text above, so it follows whole.\n\nSomething else.\n\n";
    assert_eq!(client.agent_text(), expected);
    drop(client);
    bridge.expect_switch(false);
}

#[test]
fn an_answer_without_an_entry_is_cut_off_and_one_without_its_beginning_waits_for_its_entry() {
    let (lab, _sidecar, id) = lab();
    let (mut client, mut bridge) = watch(&lab, &id);
    bridge.live(start("a", "Never to be finish", false));
    client.wait_for_text("Never to be");
    bridge.live(json!({ "type": "end", "interrupted": true }));
    client.wait_for_text("**Cut off:**");
    assert_has(&client.agent_text(), "Never to be finish\n\n> **Cut off:**");

    client.received.clear();
    lab.prompt("native", "again");
    let mut watcher = lab.watch_answers(&id);
    bridge.live(start("b", "the middle of ", true));
    watcher.wait_for_text("the middle of ");
    client.prompt("/ls");
    lab.answer("native", "This is the middle of it.");
    client.wait_for_text("This is the middle of it.\n\n");
    assert_eq!(client.agent_text().matches("middle").count(), 1, "{}", client.agent_text());
}

#[test]
fn the_context_is_sent_whenever_it_changes_and_has_a_size() {
    let (lab, _sidecar, id) = lab();
    let (mut client, mut bridge) = watch(&lab, &id);
    let usage = |tokens: u64, window: Value| json!({ "usage": { "context": { "tokens": tokens, "window": window } } });
    bridge.state(usage(100, json!(1000)));
    client.wait_for_updates("usage_update", 1);
    client.prompt("/ls");
    bridge.state(usage(200, Value::Null));
    lab.row(&id, usage(200, Value::Null));
    client.prompt("/ls");
    bridge.state(usage(300, json!(1000)));
    client.wait_for_updates("usage_update", 2);
    let expected = json!([{ "used": 100, "size": 1000 }, { "used": 300, "size": 1000 }]);
    assert_includes(&json!(client.updates("usage_update")), expected);
}
