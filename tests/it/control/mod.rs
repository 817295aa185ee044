//! The control table: an act names its object, happens at most once, and gets a truthful receipt.

mod attachments;
mod clock;
mod conversation_acts;
#[cfg(unix)]
mod enabling;
mod exit_codes;
mod hints;
mod ordering;
mod permissions;
mod send_later;
mod storage;
mod upgrade;

use crate::support::{bridge::FakeBridge, *};

fn lab() -> (Lab, Process, FakeBridge) {
    lab_with_config("")
}

fn lab_with_config(config: &str) -> (Lab, Process, FakeBridge) {
    let lab = Lab::new([FakePane::agent("w1:p1", "copilot", "idle", Some("native"))]);
    if !config.is_empty() {
        lab.configure(config);
    }
    lab.prompt("native", "earlier");
    lab.answer("native", "earlier answer");
    let sidecar = lab.serve();
    let bridge = lab.bridge("w1:p1", "native");
    (lab, sidecar, bridge)
}

/// Kills the sidecar once an act has reached the bridge, and returns the next sidecar and bridge.
fn crash_during_call(lab: &Lab, sidecar: Process, bridge: FakeBridge) -> (Process, FakeBridge) {
    bridge.next_call();
    drop(sidecar);
    drop(bridge);
    (lab.serve(), lab.bridge("w1:p1", "native"))
}

/// The ids of the open requests, once there are this many.
fn requests(lab: &Lab, count: usize) -> Vec<String> {
    let row = lab.row("native", json!({ "requests": vec![json!({ "answerable": true }); count] }));
    row["requests"].as_array().unwrap().iter().map(|request| request["id"].as_str().unwrap().to_owned()).collect()
}

fn control(lab: &Lab, method: &str, params: Value) -> Value {
    let request = json!({ "id": 1, "method": method, "params": params }).to_string();
    let reply: Value =
        serde_json::from_slice(&lab.run_with_input(&["control", "rpc"], request.as_bytes()).stdout).unwrap();
    if !reply["result"].is_null() {
        schemas::check(&format!("{method}.result"), &reply["result"]);
    }
    reply
}

#[track_caller]
fn receipt_becomes(lab: &Lab, command_id: &str, expected: Value) {
    let get = || control(lab, "command.get", json!({ "command_id": command_id }));
    until(get, |reply| includes(&reply["result"], &expected));
}

#[test]
fn an_answer_changes_only_the_request_that_it_names_even_among_identical_ones() {
    let (lab, _sidecar, mut bridge) = lab();
    bridge.report_approvals(&[("a", "rm x"), ("b", "rm x")]);
    let ids = requests(&lab, 2);
    let approver = lab.spawn(&["approve", "native", "--request", &ids[1], "--json"]);
    let call = bridge.next_call();
    assert_eq!(call["args"], json!({ "request": "b", "answer": { "kind": "approve-once" } }));
    bridge.report_approvals(&[("a", "rm x")]);
    bridge.reply(&call, "applied");
    assert_includes(&approver.json()["result"], json!({ "state": "applied", "via": "bridge" }));
    assert_eq!(requests(&lab, 1), ids[..1]);

    lab.fails(&["approve", "native", "--request", &ids[1]], 7, "state_conflict", "request_gone");
    lab.fails(&["approve", "native"], 1, "invalid_request", "request_required");
    lab.fails(&["answer", "native", "Red", "--request", &ids[0]], 1, "invalid_request", "wrong_decision");
    lab.fails(&["send", "native", "yes", "--steer"], 7, "state_conflict", "blocked");
    bridge.assert_nothing_was_sent(&lab);
}

#[test]
fn an_answer_is_refused_if_the_agents_terminal_answered_first() {
    let (lab, _sidecar, mut bridge) = lab();
    bridge.report_approvals(&[("a", "ls")]);
    let mut denier = lab.spawn(&["deny", "native", "--request", &requests(&lab, 1)[0], "-m", "no", "--json"]);
    let call = bridge.next_call();
    assert_eq!(call["args"]["answer"], json!({ "kind": "reject", "feedback": "no" }));
    bridge.reply(&call, "request_gone");
    assert_eq!(denier.json()["error"]["details"]["reason"], "request_gone");
    assert_eq!(denier.exit_code(), Some(7));
}

#[test]
fn a_clipped_request_can_only_be_denied() {
    let (lab, _sidecar, mut bridge) = lab();
    bridge.report_approvals(&[("a", &"x".repeat(100_000))]);
    let id = &requests(&lab, 1)[0];
    lab.fails(&["approve", "native", "--request", id], 7, "state_conflict", "request_clipped");
    let _denier = lab.spawn(&["deny", "native", "--request", id]);
    assert_eq!(bridge.next_call()["args"]["answer"]["kind"], "reject");
}

#[test]
fn a_form_takes_one_valid_answer_for_each_question() {
    let (lab, _sidecar, mut bridge) = lab();
    let fields = json!({
        "a": { "type": "array", "items": { "enum": ["Red", "Blue", "Green"] } },
        "b": { "type": "boolean" },
        "c": { "type": "string", "oneOf": [{ "const": "s", "title": "Small" }] },
        "d": { "type": "integer" },
    });
    let schema = json!({ "properties": fields, "required": ["a", "b", "c"] });
    let data = json!({ "requestId": "q", "message": "Choose", "requestedSchema": schema });
    bridge.state(json!({ "turn": "t1", "requests": [{ "type": "elicitation.requested", "data": data }] }));
    let id = &requests(&lab, 1)[0];
    let answer = |answers: &[&'static str]| [&["answer", "native", "--request", id], answers].concat();
    lab.fails(&answer(&["Red"]), 1, "invalid_request", "wrong_answers");
    lab.fails(&answer(&["Red", "Yes", "Small", "many"]), 1, "invalid_request", "wrong_answers");
    let _answerer = lab.spawn(&answer(&["Red, Green", "true", "1", "3"]));
    let content = json!({ "a": ["Red", "Green"], "b": true, "c": "s", "d": 3 });
    assert_eq!(bridge.next_call()["args"]["answer"], json!({ "action": "accept", "content": content }));
}

#[test]
fn an_interrupt_of_a_turn_that_is_over_leaves_the_next_one_running() {
    let (lab, _sidecar, mut bridge) = lab();
    lab.fails(&["interrupt", "native"], 7, "state_conflict", "turn_over");
    bridge.state(json!({ "turn": "t2" }));
    lab.row("native", json!({ "turn": { "id": "t2", "external": true } }));
    lab.fails(&["interrupt", "native", "--turn", "t1"], 7, "state_conflict", "turn_over");
    bridge.assert_nothing_was_sent(&lab);
}

#[test]
fn a_command_id_acts_once_across_a_restart_and_is_not_reused() {
    let (lab, sidecar, mut bridge) = lab();
    let send = ["send", "native", "a secret", "--command-id", "one"];
    let sender = lab.spawn(&[&send[..], &["--json"]].concat());
    assert_eq!(bridge.apply(json!({ "turn": "t1" }))["args"], json!({ "text": "a secret", "steer": false }));
    let receipt = sender.json()["result"].take();
    assert_includes(&receipt, json!({ "command_id": "one", "state": "applied", "turn": "own" }));
    lab.row("native", json!({ "turn": { "id": "t1", "external": false } }));

    drop(sidecar);
    drop(bridge);
    let _sidecar = lab.serve();
    let mut bridge = lab.bridge("w1:p1", "native");
    assert_eq!(lab.ok(&send), receipt);
    lab.fails(&["send", "native", "other", "--command-id", "one"], 1, "invalid_request", "command_id_reused");
    bridge.assert_nothing_was_sent(&lab);

    let events =
        json!([{ "event": "attempt", "method": "prompt.send" }, { "event": "applied" }, { "event": "refused" }]);
    assert_includes(&json!(lab.ok(&["audit"])["entries"].as_array().unwrap()[..3]), events);
    assert!(!files_in(&lab.state).values().any(|(bytes, _)| String::from_utf8_lossy(bytes).contains("a secret")));
}

#[test]
fn a_slow_agent_gets_one_copy_and_its_late_reply_still_counts() {
    let (lab, _sidecar, mut bridge) = lab();
    let send = ["send", "native", "hi", "--command-id", "slow"];
    lab.unconfirmed(&send);
    let said = String::from_utf8(lab.run(&send).stdout).unwrap();
    assert!(said.starts_with("Unconfirmed") && said.contains(" slow "), "{said}");
    bridge.apply(json!({}));
    receipt_becomes(&lab, "slow", json!({ "state": "applied" }));
    bridge.assert_nothing_was_sent(&lab);
}

#[test]
fn a_prompt_in_flight_at_a_crash_is_settled_from_the_transcript_and_never_sent_again() {
    for (has_arrived, settled) in [(true, "applied"), (false, "dropped")] {
        let (lab, sidecar, bridge) = lab();
        let _sender = lab.spawn(&["--no-start", "send", "native", "hi", "--command-id", "one"]);
        let (_sidecar, mut bridge) = crash_during_call(&lab, sidecar, bridge);
        lab.unconfirmed(&["send", "native", "hi", "--command-id", "one"]);
        bridge.assert_nothing_was_sent(&lab);
        if has_arrived {
            lab.prompt("native", "hi");
        } else {
            drop(bridge);
            lab.herdr.state().close("w1:p1");
        }
        receipt_becomes(&lab, "one", json!({ "state": settled }));
    }
}

#[test]
fn an_answer_in_flight_at_a_crash_is_dropped_if_its_request_returns_under_the_same_id() {
    let (lab, sidecar, mut bridge) = lab();
    bridge.report_approvals(&[("a", "ls")]);
    let ids = requests(&lab, 1);
    let _approver = lab.spawn(&["--no-start", "approve", "native", "--request", &ids[0], "--command-id", "one"]);
    let (_sidecar, mut bridge) = crash_during_call(&lab, sidecar, bridge);
    bridge.report_approvals(&[("a", "ls")]);
    assert_eq!(requests(&lab, 1), ids);
    receipt_becomes(&lab, "one", json!({ "state": "dropped", "reason": "not_delivered" }));
    bridge.assert_nothing_was_sent(&lab);
}

#[test]
fn an_answer_in_flight_at_a_crash_does_not_take_the_credit_for_a_later_one() {
    let (lab, sidecar, mut bridge) = lab();
    lab.prompt("native", "go");
    lab.ask_to_run("native", "call-a", "ls");
    bridge.report_approvals(&[("a", "ls")]);
    let id = &requests(&lab, 1)[0];
    let _approver = lab.spawn(&["--no-start", "approve", "native", "--request", id, "--command-id", "lost"]);
    let (_sidecar, mut bridge) = crash_during_call(&lab, sidecar, bridge);
    bridge.report_approvals(&[("a", "ls")]);
    requests(&lab, 1);
    let approver = lab.spawn(&["approve", "native", "--request", id, "--json"]);
    bridge.apply(json!({}));
    assert_eq!(approver.json()["result"]["state"], "applied");
    lab.approve("native", "call-a");
    lab.append_event("native", "tool.execution_complete", json!({ "toolCallId": "call-a", "success": true }));
    receipt_becomes(&lab, "lost", json!({ "state": "dropped", "reason": "not_delivered" }));
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_loses_no_queued_prompt_and_queues_none_that_it_refused() {
    let (lab, sidecar, mut bridge) = lab();
    let queue = |id| ["send", "native", "later", "--queue", "--command-id", id];
    let sender = lab.spawn(&[&queue("one")[..], &["--json"]].concat());
    let call = bridge.next_call();
    // There is room for a part of a transaction, which must not stay.
    limit_file_size(sidecar.pid(), Some(10_000));
    bridge.state(json!({ "turn": "external" }));
    bridge.reply(&call, "working");
    assert_eq!(sender.json()["result"]["state"], "queued");
    let error = lab.fails(&queue("two")[..], 2, "environment_error", "file_error");
    assert!(error["message"].as_str().unwrap().ends_with("nothing was sent"), "{error}");

    limit_file_size(sidecar.pid(), None);
    assert_eq!(control(&lab, "command.get", json!({ "command_id": "two" }))["error"]["code"], "not_found");
    bridge.state(json!({}));
    assert_eq!(bridge.apply(json!({ "turn": "t2" }))["args"]["text"], "later");
}

#[test]
fn acts_on_one_conversation_stay_one_at_a_time_when_it_moves_to_another_terminal() {
    let (lab, _sidecar, mut bridge) = lab();
    let first = lab.spawn(&["send", "native", "one", "--json"]);
    bridge.next_call();
    lab.herdr.state().update("w1:p1", |pane| pane.terminal = "restored".to_owned());
    lab.row("native", json!({ "locations": [{ "terminal_id": "restored" }] }));
    let second = lab.spawn(&["send", "native", "two", "--json"]);
    bridge.state(json!({}));
    bridge.apply(json!({ "turn": "t1" }));
    let sent_at = |sender: Process| sender.json()["result"]["at"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
    let wait = sent_at(second).duration_since(sent_at(first));
    assert!(wait.as_secs() >= 4, "the second went while the first was waiting for its reply: {wait:?}");
}

#[test]
fn queued_prompts_survive_a_crash_go_in_order_and_can_be_cancelled() {
    let (lab, sidecar, mut bridge) = lab();
    bridge.state(json!({ "turn": "t1" }));
    lab.row("native", json!({ "status": "working" }));
    lab.fails(&["send", "native", "now"], 7, "state_conflict", "working");
    for text in ["one", "two", "three"] {
        assert_eq!(lab.ok(&["send", "native", text, "--queue", "--command-id", text])["state"], "queued");
    }
    let cancel = |id| {
        control(&lab, "prompt.cancel", json!({ "command_id": id, "target": "native", "prompt_command_id": "two" }))
    };
    assert_eq!(cancel("c1")["result"]["state"], "applied");
    assert_eq!(cancel("c2")["error"]["details"]["reason"], "prompt_gone");
    lab.row("native", json!({ "queued_prompts": [{ "text": "one" }, { "command_id": "three" }] }));

    lab.prompt("native", "typed in the terminal");
    drop(sidecar);
    drop(bridge);
    let _sidecar = lab.serve();
    let mut bridge = lab.bridge("w1:p1", "native");
    assert_eq!(bridge.apply(json!({ "turn": "t2" }))["args"]["text"], "one");
    lab.row("native", json!({ "turn": { "id": "t2", "external": false }, "queued_prompts": [{ "text": "three" }] }));
    bridge.state(json!({}));
    assert_eq!(bridge.apply(json!({ "turn": "t3" }))["args"]["text"], "three");
    receipt_becomes(&lab, "two", json!({ "state": "dropped", "reason": "canceled" }));
}

#[test]
fn a_queued_prompt_keeps_waiting_if_a_typed_one_came_first_and_is_never_called_dropped() {
    let (lab, _sidecar, mut bridge) = lab();
    let sender = lab.spawn(&["send", "native", "ours", "--queue", "--command-id", "one", "--json"]);
    let call = bridge.next_call();
    bridge.state(json!({ "turn": "external" }));
    bridge.reply(&call, "working");
    assert_eq!(sender.json()["result"]["state"], "queued");
    bridge.state(json!({}));
    assert_eq!(bridge.apply(json!({ "turn": "t2" }))["args"]["text"], "ours");
    receipt_becomes(&lab, "one", json!({ "state": "applied" }));
    assert!(!lab.text(&["audit"]).contains("dropped"));
}

#[test]
fn the_queue_is_held_after_an_interrupt_until_someone_sends_again() {
    for is_in_the_terminal in [false, true] {
        let (lab, _sidecar, mut bridge) = lab();
        bridge.state(json!({ "turn": "t1" }));
        lab.row("native", json!({ "status": "working" }));
        lab.ok(&["send", "native", "later", "--queue"]);
        let _interrupter = (!is_in_the_terminal).then(|| lab.spawn(&["interrupt", "native"]));
        if is_in_the_terminal {
            bridge.state(json!({ "mishap": { "at": jiff::Timestamp::now() } }));
        } else {
            bridge.apply(json!({}));
        }
        lab.row("native", json!({ "status": "idle", "queued_prompts": [{ "held": true }] }));
        assert!(lab.text(&["ls"]).contains("1 queued, held until your next `send`: later"));
        assert!(lab.text(&["show", "native"]).contains("(held until your next `send`) later"));
        let _sender = lab.spawn(&["send", "native", "first"]);
        assert_eq!(bridge.apply(json!({ "turn": "t2" }))["args"]["text"], "first");
        lab.row("native", json!({ "queued_prompts": [{ "held": false }] }));
        bridge.state(json!({}));
        assert_eq!(bridge.next_call()["args"]["text"], "later");
    }
}

#[test]
fn the_read_channel_serves_no_act() {
    let (lab, _sidecar, mut bridge) = lab();
    bridge.report_approvals(&[("a", "ls")]);
    let request_id = &requests(&lab, 1)[0];
    let schemas = std::fs::read_dir(fixture("../schemas")).unwrap().map(|file| file.unwrap().file_name());
    let methods = schemas.filter_map(|name| Some(name.to_str()?.strip_suffix(".params.json")?.to_owned()));
    let is_served_to_act = |name: &String| control(&lab, name, json!([]))["error"]["code"] != "unknown_method";
    let acts: Vec<_> = methods.filter(is_served_to_act).collect();
    assert!(acts.contains(&"request.respond".to_owned()));

    let near = Lab::new([]);
    near.configure(&format!(
        "[[peers]]\nname = \"far\"\ncommand = {}\n",
        json!([binary(), "--home", lab.state, "rpc"])
    ));
    near.row("native", json!({ "control": { "via": "none" }, "requests": [{ "answerable": false }] }));
    near.fails(&["approve", "native", "--request", request_id], 7, "state_conflict", "other_environment");
    let params = json!({ "command_id": "x", "target": "native", "request_id": request_id, "decision": "approve" });
    for method in &acts {
        let line = json!({ "id": 1, "method": method, "params": params }).to_string();
        for sidecar in [&lab, &near] {
            let reply: Value =
                serde_json::from_slice(&sidecar.run_with_input(&["rpc"], line.as_bytes()).stdout).unwrap();
            assert_eq!(reply["error"]["code"], "unknown_method", "{method}");
        }
        for verb in ["GET", "POST"] {
            let status = http_status(&lab, verb, &format!("/v1/control/{method}"), &params.to_string());
            assert!(matches!(status.as_str(), "404" | "405"), "{verb} {method}: {status}");
        }
    }
    bridge.assert_nothing_was_sent(&lab);
}

fn http_status(lab: &Lab, verb: &str, path: &str, body: &str) -> String {
    use std::io::{BufRead, Write};
    let url = read_json(lab.state.join("runtime.json"))["http"].take();
    let address = url.as_str().unwrap().trim_start_matches("http://");
    let token = lab.text(&["token"]);
    let head = format!("Host: {address}\r\nAuthorization: Bearer {}\r\nContent-Length: {}", token.trim(), body.len());
    let mut stream = std::net::TcpStream::connect(address).unwrap();
    stream.write_all(format!("{verb} {path} HTTP/1.1\r\n{head}\r\n\r\n{body}").as_bytes()).unwrap();
    std::io::BufReader::new(stream).lines().next().unwrap().unwrap().split(' ').nth(1).unwrap().to_owned()
}

#[test]
fn a_bridge_is_believed_only_about_the_conversation_that_its_process_holds() {
    let (lab, _sidecar, mut bridge) = lab();
    let mut impostor = lab.connect_bridge();
    impostor.hello("native");
    impostor.report_approvals(&[("a", "made up")]);
    lab.wait_for_snapshots(2);
    lab.row("native", json!({ "status": "idle", "requests": [] }));
    bridge.assert_nothing_was_sent(&lab);
}

#[test]
fn a_bridge_that_is_not_understood_or_has_hung_falls_back_to_typing() {
    let (lab, _sidecar, mut bridge) = lab();
    bridge.state(json!({ "unsupported": "no such call" }));
    let control = json!({ "via": "keys", "actions": ["prompt", "attach_file"], "reason": "unsupported_version" });
    lab.row("native", json!({ "status": "idle", "control": control }));
    lab.fails(&["interrupt", "native"], 7, "state_conflict", "no_bridge");

    bridge.state(json!({ "turn": "t1" }));
    lab.row("native", json!({ "status": "working" }));
    lab.row("native", json!({ "status": "idle", "control": { "reason": "bridge_silent" } }));
}

#[test]
fn bad_input_on_either_socket_gets_a_clear_error() {
    let (lab, _sidecar, _bridge) = lab();
    for line in ["{]", r#"{"bridge":1}"#, r#"{"bridge":1,"provider":"cobol","session":"s"}"#] {
        let mut impostor = lab.connect_bridge();
        impostor.0.write_line(line);
        assert_eq!(impostor.next_call()["error"]["code"], "invalid_request", "{line}");
    }
    for (params, reason) in [
        (json!({ "target": "native", "text": "no id" }), "invalid_params"),
        (json!({ "command_id": "a b", "target": "native", "text": "hi" }), "invalid_params"),
        (json!({ "command_id": "a", "target": "native", "text": "x".repeat(300_000) }), "too_large"),
        (json!({ "command_id": "a", "target": "native", "text": "x".repeat(3_000_000) }), "too_large"),
    ] {
        assert_eq!(control(&lab, "prompt.send", params)["error"]["details"]["reason"], reason);
    }
    assert_eq!(control(&lab, "conversation.list", json!({}))["error"]["code"], "unknown_method");
}

#[test]
fn enable_asks_first_keeps_the_users_settings_and_disable_puts_them_back() {
    let lab = Lab::new([]);
    let settings = lab.home.join(".copilot/settings.json");
    let extension = lab.home.join(".copilot/extensions/spyglass/extension.mjs");
    let theirs =
        "{\r\n  // mine\r\n  \"theme\": \"dim\",\r\n  \"extensions\": { \"mode\": \"load_and_augment\" }\r\n}\r\n";
    write(&settings, theirs);
    let plan = lab.text(&["control", "enable", "--dry-run"]);
    assert!([".github/extensions", "70 MB", "trust dialog"].iter().all(|cost| plan.contains(cost)), "{plan}");
    lab.fails(&["control", "enable"], 1, "invalid_request", "not_confirmed");
    lab.fails(&["control", "enable", "cobol"], 1, "invalid_request", "unknown_provider");
    assert!(!extension.exists() && std::fs::read_to_string(&settings).unwrap() == theirs);

    for _ in 0..2 {
        lab.ok(&["control", "enable", "--yes"]);
    }
    let edited = std::fs::read_to_string(&settings).unwrap();
    assert!(["// mine\r\n", "\"dim\"", "load_only", "\"EXTENSIONS\": true"].iter().all(|part| edited.contains(part)));

    lab.ok(&["stop"]);
    write(&extension, "// an older version");
    lab.ok(&["start"]);
    assert!(std::fs::read_to_string(&extension).unwrap().contains("bridge.sock"));

    lab.ok(&["control", "disable"]);
    assert_eq!(std::fs::read_to_string(&settings).unwrap(), theirs);
    assert!(!extension.parent().unwrap().exists());
}
