//! Conversations as sessions of the Agent Client Protocol.

mod choosing;
mod conversation_acts;
mod provider;
mod requests;
mod streaming;
mod t3code_thread;

use crate::support::{acp::AcpClient, bridge::FakeBridge, *};

const T3CODE_CONTROL: &str = "[t3code]\ncontrol = true\n";

fn lab() -> (Lab, Process, String) {
    let lab = Lab::new([FakePane::agent("w1:p1", "copilot", "idle", Some("native"))]);
    lab.configure(T3CODE_CONTROL);
    lab.prompt("native", "earlier prompt");
    lab.answer("native", "earlier answer");
    let sidecar = lab.serve();
    let id = lab.row("native", json!({ "status": "idle" }))["id"].as_str().unwrap().to_owned();
    (lab, sidecar, id)
}

/// Makes the agent wait for one approval, and returns its id.
fn block(lab: &Lab, bridge: &mut FakeBridge, name: &str, command: &str) -> String {
    bridge.report_approvals(&[(name, command)]);
    let row = lab.row("native", json!({ "requests": [{ "answerable": true, "text": command }] }));
    row["requests"][0]["id"].as_str().unwrap().to_owned()
}

/// A thread of t3code 0.0.33 that has control and shows `native`. Its first turn is over.
fn open_thread(lab: &Lab) -> AcpClient {
    let mut client = AcpClient::old_t3code(lab.spawn(&["acp", "--control"]));
    client.create(&lab.home);
    client.prompt("/open native");
    client
}

#[track_caller]
fn assert_lacks(text: &str, part: &str) {
    assert!(!text.contains(part), "{part:?} is in:\n{text}");
}

/// Asserts that each part is there, after the one before it.
#[track_caller]
fn assert_in_order(text: &str, parts: &[&str]) {
    let mut rest = text;
    for part in parts {
        rest = rest.split_once(part).unwrap_or_else(|| panic!("{part:?} is missing or out of order in:\n{text}")).1;
    }
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}

#[test]
fn a_health_probe_starts_and_writes_nothing() {
    let lab = Lab::new([]);
    let before = files_in(&lab.home);
    let about: Value = serde_json::from_str(&lab.text(&["about", "--format", "json"])).unwrap();
    assert!(about["cliVersion"].is_string() && about["userEmail"].is_string());
    let newer = json!({ "protocolVersion": 2, "info": { "name": "t3-code-provider-test", "version": "0.0.0" } });
    let mut client = AcpClient::new(lab.spawn(&["acp", "--control"]), newer);
    client.process.write_line("not json");
    client.create(&lab.home);
    assert_eq!(client.call("cursor/list_available_models", json!({}))["result"]["models"][0]["value"], "herdr");
    assert_eq!(client.call("no/such_method", json!({}))["error"]["code"], -32601);
    drop(client.process.child.stdin.take());
    assert_eq!(client.process.exit_code(), Some(0));
    assert_eq!(files_in(&lab.home), before);
}

#[test]
fn a_listed_session_is_replayed_and_followed_across_a_restart_with_each_entry_once() {
    let (lab, sidecar, id) = lab();
    let mut client = AcpClient::plain(lab.spawn(&["acp", "--no-start"]));
    assert_includes(&client.call("session/list", json!({}))["result"], json!({ "sessions": [{ "sessionId": id }] }));
    assert_eq!(client.call("session/list", json!({ "cwd": "/elsewhere" }))["result"]["sessions"], json!([]));
    assert_eq!(client.load(&id)["result"], json!({}));
    assert_has(&client.agent_text(), "earlier answer");

    lab.prompt("native", "typed in the terminal");
    lab.ask_to_run("native", "call", "ls");
    let result = json!({ "toolCallId": "call", "success": true, "result": { "content": "notes.txt" } });
    lab.approve("native", "call");
    lab.append_event("native", "tool.execution_complete", result);
    lab.answer("native", "see ![cat](http://images.test/cat.png)");
    client.wait_for_text("see cat (`http://images.test/cat.png`)");
    assert_includes(client.updates("tool_call_update")[0], json!({ "toolCallId": "call", "status": "completed" }));

    drop(sidecar);
    client.wait_for_text("**Offline:**");
    lab.answer("native", "while it was down");
    let _sidecar = lab.serve();
    client.wait_for_text("**Live again**");
    lab.herdr.state().close("w1:p1");
    client.wait_for_text("**Ended:**");
    for text in ["earlier answer", "see cat", "while it was down"] {
        assert_eq!(client.agent_text().matches(text).count(), 1, "{text} in {}", client.agent_text());
    }
    let typed: Vec<_> = client.updates("user_message_chunk").iter().map(|chunk| &chunk["content"]["text"]).collect();
    assert_eq!(typed, ["earlier prompt\n\n", "typed in the terminal\n\n"]);
}

#[test]
fn a_session_shows_an_edits_diff_and_says_when_it_leaves_the_screen() {
    let (lab, _sidecar, id) = lab();
    let agent = lab.spawn_owner("w1:p1", "native");
    let mut client = AcpClient::plain(lab.spawn(&["acp"]));
    client.load(&id);
    let call = json!({ "toolCallId": "edit", "name": "edit", "arguments": { "path": "a.txt" } });
    lab.append_event("native", "assistant.message", json!({ "content": "", "toolRequests": [call] }));
    let request =
        json!({ "kind": "write", "toolCallId": "edit", "fileName": "a.txt", "diff": "-old line\n+new line\n" });
    lab.append_event("native", "permission.requested", json!({ "requestId": "edit", "permissionRequest": request }));
    client.wait_for_text("+new line");

    lab.lock("next", agent.pid());
    lab.set_title("native", "first");
    lab.set_title("next", "second");
    lab.prompt("next", "hello");
    lab.herdr.state().update("w1:p1", |pane| pane.title = Some("second - GitHub Copilot".into()));
    client.wait_for_text("**Not on screen:**");
    let next = lab.row("next", json!({}))["id"].take();
    client.wait_for_text(&format!("send `/open {}` in a new thread", &next.as_str().unwrap()[..8]));
}

#[test]
fn without_control_it_reads_and_does_nothing_else() {
    let (lab, _sidecar, id) = lab();
    let mut bridge = lab.bridge("w1:p1", "native");
    let request = block(&lab, &mut bridge, "a", "rm x");
    let mut client = AcpClient::old_t3code(lab.spawn(&["acp"]));
    client.create(&lab.home);
    assert_has(&client.prompt("/run api hello"), "read-only");
    assert_has(&client.prompt("hello"), &format!("`/open {}`", &id[..8]));
    let opened = client.prompt("/open w1:p1");
    for part in ["> **You:** earlier prompt", "earlier answer", "> rm x", "read-only"] {
        assert_has(&opened, part);
    }
    for text in [&format!("/approve {request}"), &format!("/deny {request}"), "/interrupt", "go on"] {
        assert_has(&client.prompt(text), "**Nothing was done:** this connection is read-only");
    }
    assert!(client.permission_requests().is_empty());
    bridge.assert_nothing_was_sent(&lab);
}

#[test]
fn a_client_that_might_answer_by_itself_is_never_asked_and_approves_by_a_command() {
    let (lab, _sidecar, id) = lab();
    let mut bridge = lab.bridge("w1:p1", "native");
    let newer = json!({ "protocolVersion": 2, "clientInfo": { "name": "t3-code", "version": "0.0.0" } });
    let mut client = AcpClient::new(lab.spawn(&["acp", "--control"]), newer);
    client.call("authenticate", json!({ "methodId": "cursor_login" }));
    client.load(&id);
    let follow = client.start_prompt("/follow");
    let request = block(&lab, &mut bridge, "a", "# list\nrm \"my  file\"\u{200b}");
    client.reply(follow);
    assert_has(&client.agent_text(), "> # list\n> rm \"my  file\"<U+200B>\n");
    assert_has(&client.agent_text(), &format!("`/approve {}`", &request[..8]));
    for text in ["yes", "/approve", "/approve 00000000"] {
        assert_has(&client.prompt(text), "Nothing was done");
    }
    let approval = client.start_prompt(&format!("/approve {}", &request[..8]));
    assert_includes(&bridge.apply(json!({})), json!({ "call": "respond" }));
    client.reply(approval);
    assert_has(&client.agent_text(), "**Approved**");
    assert!(client.permission_requests().is_empty());
}

#[test]
fn an_agents_own_command_is_not_passed_on_however_it_is_padded() {
    let (lab, sidecar, id) = lab();
    drop(sidecar);
    lab.configure("[managed]\nmax = 0\n[[managed.profiles]]\nname = 'api'\ncwd = '~'");
    let _sidecar = lab.serve();
    let mut bridge = lab.bridge("w1:p1", "native");
    let mut client = AcpClient::plain(lab.spawn(&["acp", "--control"]));
    client.load(&id);
    let mut unbound = AcpClient::plain(lab.spawn(&["acp", "--control"]));
    unbound.create(&lab.home);
    for text in ["/allow-all", " \n\t/new"] {
        assert_has(&client.prompt(text), "can be typed only on the machine itself");
        assert_has(&unbound.prompt(&format!("/run api {text}")), "can be typed only on the machine itself");
    }
    bridge.assert_nothing_was_sent(&lab);
}

#[test]
fn a_cancel_stops_the_turn_of_its_own_prompt_and_not_one_that_is_only_watched() {
    let (lab, _sidecar, _) = lab();
    let mut bridge = lab.bridge("w1:p1", "native");
    let mut client = AcpClient::old_t3code(lab.spawn(&["acp", "--control"]));
    client.create(&lab.home);
    client.prompt("/open native");
    let cancel =
        json!({ "jsonrpc": "2.0", "id": "", "method": "session/cancel", "params": { "sessionId": client.session } });
    let turn = client.start_prompt("work");
    bridge.apply(json!({ "turn": "ours" }));
    lab.row("native", json!({ "turn": { "id": "ours" } }));
    client.process.write_line(&cancel);
    assert_includes(&bridge.apply(json!({})), json!({ "call": "interrupt", "args": { "turn": "ours" } }));
    assert_eq!(client.reply(turn)["result"]["stopReason"], "cancelled");

    bridge.state(json!({ "turn": "theirs" }));
    lab.row("native", json!({ "turn": { "id": "theirs" } }));
    let watch = client.start_prompt("/follow");
    client.process.write_line(&cancel);
    assert_eq!(client.reply(watch)["result"]["stopReason"], "cancelled");
    assert_has(&client.last_message(), "**The agent's turn goes on.** `/interrupt` stops it.");
    bridge.assert_nothing_was_sent(&lab);
}

#[test]
fn a_cancel_spares_another_turn_after_its_prompt_was_taken_out_of_the_queue() {
    for is_typed_in_the_terminal in [true, false] {
        let (lab, _sidecar, id) = lab();
        let mut bridge = lab.bridge("w1:p1", "native");
        let mut client = AcpClient::plain(lab.spawn(&["acp", "--control"]));
        client.load(&id);
        if is_typed_in_the_terminal {
            bridge.state(json!({ "turn": "theirs" }));
        } else {
            let mut sender = lab.spawn(&["send", "native", "first"]);
            bridge.apply(json!({ "turn": "theirs" }));
            assert_eq!(sender.exit_code(), Some(0));
        }
        lab.row("native", json!({ "turn": { "id": "theirs", "external": is_typed_in_the_terminal } }));
        let turn = client.start_prompt("later");
        let row = lab.row("native", json!({ "queued_prompts": [{ "text": "later" }] }));
        let params =
            json!({ "command_id": "c", "target": id, "prompt_command_id": row["queued_prompts"][0]["command_id"] });
        let mut control = lab.spawn(&["control", "rpc"]);
        control.write_line(json!({ "id": 1, "method": "prompt.cancel", "params": params }));
        assert_eq!(control.json()["result"]["state"], "applied");
        lab.row("native", json!({ "queued_prompts": [] }));

        client
            .process
            .write_line(json!({ "jsonrpc": "2.0", "method": "session/cancel", "params": { "sessionId": id } }));
        assert_eq!(client.reply(turn)["result"]["stopReason"], "cancelled");
        assert_has(&client.agent_text(), "**Not stopped:** no turn that this prompt began");
        bridge.assert_nothing_was_sent(&lab);
    }
}

/// A lab whose one profile, `api`, starts in `~/project`. With `max = 0` the agent stays queued, and needs no herdr.
fn lab_with_profile(more: &str) -> Lab {
    let lab = Lab::new([]).with("PATH", std::path::absolute(binary()).unwrap().parent().unwrap());
    let profile = "[[managed.profiles]]\nname = 'api'\ncwd = '~/project'\n";
    lab.configure(&format!("{more}[managed]\nmax = 0\nagent = 'herdr-spyglass'\n{profile}"));
    write(lab.home.join("project/.git/HEAD"), "");
    lab
}

#[test]
fn a_started_agent_is_reported_even_if_its_thread_cannot_be_saved() {
    let lab = lab_with_profile("");
    let _sidecar = lab.serve();
    write(lab.state.join("acp"), "a file in the place of the folder");
    let mut client = AcpClient::plain(lab.spawn(&["acp", "--control"]));
    client.create(&lab.home);
    let output = client.prompt("/run api hello");
    assert_has(&output, "The agent was started");
    assert_has(&output, &format!("`/open {}`", lab.rows()[0]["id"].as_str().unwrap()));
    assert!(!output.contains("Nothing was done"), "{output}");
}

#[test]
fn a_prompt_whose_answer_cannot_be_followed_is_not_to_be_tried_again() {
    let (lab, _sidecar, id) = lab();
    let mut bridge = lab.bridge("w1:p1", "native");
    let mut client = AcpClient::plain(lab.spawn(&["acp", "--control"]));
    client.load(&id);
    let http = lab.http();
    let open = || Some(http.open("GET", "/v1/events")).filter(|(status, ..)| *status == 200);
    let _every_subscription: Vec<_> = std::iter::from_fn(open).collect();
    client.start_prompt("work");
    bridge.apply(json!({ "turn": "ours" }));
    client.wait_for_text("too many subscribers");
    assert_has(&client.agent_text(), "Do not send it again");
    assert!(!client.agent_text().contains("try again"), "{}", client.agent_text());
}

#[test]
fn a_prompt_whose_image_is_no_image_is_refused_by_its_name() {
    let (lab, _sidecar, id) = lab();
    let mut bridge = lab.bridge("w1:p1", "native");
    let mut client = AcpClient::plain(lab.spawn(&["acp", "--control"]));
    client.load(&id);
    let text = json!({ "type": "text", "text": "Look\n\n[Attached image \"cat.png\" is saved at: /tmp/1.png]" });
    let image = json!({ "type": "image", "data": "AAAA", "mimeType": "image/png" });
    client.call("session/prompt", json!({ "sessionId": id, "prompt": [text, image] }));
    assert_has(&client.agent_text(), "cannot be passed on: `cat.png`");
    bridge.assert_nothing_was_sent(&lab);
}

#[test]
fn a_thread_stays_bound_in_a_new_process_and_t3code_binds_none_in_the_agents_checkout() {
    let lab = Lab::new([]);
    let checkout = lab.home.join("project");
    write(checkout.join(".git/HEAD"), "");
    let pane = FakePane::agent("w1:p1", "copilot", "idle", Some("native"));
    lab.herdr.state().open(FakePane { cwd: checkout.to_str().map(str::to_owned), ..pane });
    lab.prompt("native", "earlier prompt");
    let _sidecar = lab.serve();
    let id = lab.row("native", json!({ "cwd": checkout }))["id"].take();
    let mut first = AcpClient::old_t3code(lab.spawn(&["acp"]));
    first.create(&checkout);
    let refusal = first.prompt("/open native");
    assert_has(&refusal, "start one in the project \"herdr conversations\"");
    assert!(!refusal.contains("earlier prompt") && !lab.state.join("acp").exists(), "{refusal}");
    first.create(&lab.home);
    assert_has(&first.prompt("/open native"), "earlier prompt");

    let import = json!({ "sessionId": id, "cwd": checkout, "mcpServers": [] });
    let newer = json!({ "protocolVersion": 2, "info": { "name": "t3-code", "version": "0.0.0" } });
    let refusal = AcpClient::new(lab.spawn(&["acp"]), newer).call("session/load", import.clone());
    assert_has(&refusal["error"].to_string(), "own checkout");
    assert_eq!(AcpClient::plain(lab.spawn(&["acp"])).call("session/load", import)["result"], json!({}));

    let mut second = AcpClient::old_t3code(lab.spawn(&["acp"]));
    second.load(&first.session);
    let output = second.prompt("/open other");
    assert_has(&output, "already shows a conversation");
    assert_eq!(second.load("../config")["error"]["code"], -32002);
}

#[test]
fn t3code_starts_no_agent_in_the_threads_own_checkout() {
    let lab = lab_with_profile(T3CODE_CONTROL);
    let _sidecar = lab.serve();
    let mut client = AcpClient::old_t3code(lab.spawn(&["acp", "--control"]));
    client.create(&lab.home.join("project"));
    assert_has(&client.prompt("/run api hello"), "**Nothing was done:** this thread is in the agent's own checkout");
    assert_eq!(lab.rows().len(), 0);
}

#[test]
fn a_peer_is_seen_only_while_it_is_shared() {
    let far = Lab::new([FakePane::agent("w1:p1", "copilot", "idle", Some("far"))]);
    far.configure("[environment]\nid = \"far\"\n");
    let _far_sidecar = far.serve();
    let id = far.row("far", json!({ "status": "idle" }))["id"].as_str().unwrap().to_owned();
    let near = Lab::new([]);
    let peer = format!("[[peers]]\nname = \"box\"\ncommand = {}\n", json!([binary(), "--home", far.state, "rpc"]));
    near.configure(&peer);
    let _sidecar = near.serve();
    near.row(&id, json!({ "status": "idle" }));
    let mut client = AcpClient::plain(near.spawn(&["acp"]));
    assert_eq!(client.call("session/list", json!({}))["result"]["sessions"], json!([]));
    assert_eq!(client.load(&id)["error"]["code"], -32002);
    near.configure(&format!("{peer}share = true\n"));
    assert_eq!(client.load(&id)["result"], json!({}));
    near.configure(&peer);
    client.wait_for_text("no longer shared");
}
