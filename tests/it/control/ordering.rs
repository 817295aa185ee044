//! The order in which acts are sent, and what is checked again after an act has waited.

use super::{control, receipt_becomes, requests};
use crate::support::{bridge::FakeBridge, device::DEVICES_CONFIG, http::Response, *};

/// A Copilot in the turn `t1`.
fn working_lab(config: &str) -> (Lab, Process, FakeBridge) {
    let lab = Lab::new([FakePane::agent("w1:p1", "copilot", "idle", Some("native"))]);
    lab.configure(&format!("{DEVICES_CONFIG}{config}"));
    lab.prompt("native", "earlier");
    lab.answer("native", "earlier answer");
    let sidecar = lab.serve();
    let mut bridge = lab.bridge("w1:p1", "native").with_heartbeats();
    bridge.state(json!({ "turn": "t1" }));
    lab.row("native", json!({ "turn": { "id": "t1" } }));
    (lab, sidecar, bridge)
}

fn prompt(id: &str, when: &str) -> Value {
    json!({ "command_id": id, "target": "native", "text": id, "when": when })
}

#[test]
fn a_cancel_an_answer_and_a_stop_overtake_prompts_that_wait() {
    let (lab, _sidecar, mut bridge) = working_lab("");
    let phone = lab.pair("Phone", &["--control"]);
    phone.act("prompt.send", prompt("queued", "queue"));
    let steers = ["a", "b", "c", "d"].map(|id| phone.http.send_post("/v1/control/prompt.send", prompt(id, "steer")));
    let unanswered = bridge.next_call();

    let cancel = json!({ "command_id": "cancel", "target": "native", "prompt_command_id": "queued" });
    assert_eq!(phone.act("prompt.cancel", cancel)["state"], "applied");
    let stop = json!({ "command_id": "stop", "target": "native", "turn_id": "t1" });
    let stopping = phone.http.send_post("/v1/control/turn.interrupt", stop);
    let interrupt = bridge.next_call();
    assert_eq!(interrupt["call"], "interrupt");
    bridge.report_approvals(&[("a", "ls")]);
    let approver = lab.spawn(&["--json", "approve", "native", "--request", &requests(&lab, 1)[0]]);
    assert_eq!(bridge.apply(json!({}))["call"], "respond");
    assert_eq!(approver.json()["result"]["state"], "applied");
    bridge.reply(&interrupt, "applied");
    assert_eq!(Response::read(stopping).json()["state"], "applied");

    // The unsent prompts must be refused, or they would restart the work that was just stopped.
    bridge.reply(&unanswered, "working");
    let reasons = steers.map(|steer| Response::read(steer).json()["error"]["details"]["reason"].take());
    assert_eq!(reasons.iter().filter(|reason| *reason == "interrupted").count(), 3, "{reasons:?}");
    bridge.assert_nothing_was_sent(&lab);
}

#[test]
fn a_revoked_devices_waiting_prompts_are_never_sent() {
    let (lab, _sidecar, mut bridge) = working_lab("");
    let phone = lab.pair("Phone", &["--control"]);
    let steers = ["a", "b", "c"].map(|id| phone.http.send_post("/v1/control/prompt.send", prompt(id, "steer")));
    let first = bridge.next_call();
    lab.ok(&["devices", "revoke", &phone.id]);
    bridge.reply(&first, "applied");
    let mut statuses = steers.map(|steer| Response::read(steer).status);
    statuses.sort_unstable();
    assert!(matches!(statuses, [200, 401 | 403, 401 | 403]), "{statuses:?}");
    bridge.assert_nothing_was_sent(&lab);
}

#[test]
fn a_revoked_devices_prompt_does_not_return_to_the_queue() {
    let (lab, _sidecar, mut bridge) = working_lab("");
    let phone = lab.pair("Phone", &["--control"]);
    phone.act("prompt.send", prompt("lost", "queue"));
    bridge.state(json!({}));
    let call = bridge.next_call();
    lab.ok(&["devices", "revoke", &phone.id]);
    bridge.reply(&call, "working");
    receipt_becomes(&lab, "lost", json!({ "state": "dropped", "reason": "device_revoked" }));
    bridge.assert_nothing_was_sent(&lab);
}

#[cfg(target_os = "linux")]
#[test]
fn revoking_on_a_full_disk_ends_what_the_device_queued_and_is_logged_later() {
    let (lab, sidecar, _bridge) = working_lab("[managed]\nmax = 0\n[[managed.profiles]]\nname = 'api'\ncwd = '~'\n");
    let phone = lab.pair("Phone", &["--control"]);
    phone.act("prompt.send", prompt("lost", "queue"));
    phone.act("agent.run", json!({ "command_id": "run", "profile": "api", "name": "job", "text": "hello" }));
    limit_file_size(sidecar.pid(), Some(10));
    lab.ok(&["devices", "revoke", &phone.id]);
    limit_file_size(sidecar.pid(), None);
    lab.row("job", json!({ "exit_reason": "canceled" }));
    drop(sidecar);
    receipt_becomes(&lab, "run", json!({ "state": "dropped", "reason": "canceled" }));
    receipt_becomes(&lab, "lost", json!({ "state": "dropped", "reason": "device_revoked" }));
    assert!(lab.text(&["audit"]).contains("applied device.revoke"));
}

#[test]
fn a_prompt_is_not_called_dropped_while_its_reply_may_come() {
    let (lab, _sidecar, mut bridge) = working_lab("");
    lab.unconfirmed(&["send", "native", "hello", "--steer", "--command-id", "late"]);
    let call = bridge.next_call();
    lab.herdr.state().close("w1:p1");
    lab.wait_for_snapshots(3);
    assert_eq!(control(&lab, "command.get", json!({ "command_id": "late" }))["result"]["state"], "unconfirmed");
    bridge.reply(&call, "applied");
    receipt_becomes(&lab, "late", json!({ "state": "applied", "reason": null }));
}

#[test]
fn just_after_a_restart_a_request_that_is_not_back_yet_is_not_called_gone() {
    let (lab, sidecar, mut bridge) = working_lab("");
    bridge.report_approvals(&[("a", "ls")]);
    let id = &requests(&lab, 1)[0];
    drop(sidecar);
    drop(bridge);
    let _sidecar = lab.serve();
    let mut bridge = lab.connect_bridge();
    lab.lock("native", bridge.0.pid());
    lab.herdr.state().update("w1:p1", |pane| pane.foreground = vec![bridge.0.pid()]);
    bridge.hello("native");
    bridge.state(json!({ "turn": "t1" }));
    let denier = lab.spawn(&["--json", "deny", "native", "--request", id]);
    lab.row("native", json!({ "control": { "via": "bridge" }, "requests": [] }));
    bridge.report_approvals(&[("a", "ls")]);
    bridge.apply(json!({}));
    assert_eq!(denier.json()["result"]["state"], "applied");
}

#[test]
fn codes_that_were_made_in_time_pair_no_more_than_64_devices() {
    let lab = Lab::new([]);
    lab.configure(DEVICES_CONFIG);
    for number in 0..63 {
        lab.pair(&number.to_string(), &[]);
    }
    let invitations = [lab.invite(&[]), lab.invite(&[])];
    let pair =
        |(code, http): (String, http::Http)| http.post("/v1/pair", json!({ "code": code, "name": "Late" })).status;
    assert_eq!(invitations.map(pair), [200, 409]);
}

#[test]
fn a_queued_prompt_that_can_no_longer_be_sent_makes_way_for_the_next() {
    let (lab, _sidecar, mut bridge) = working_lab("");
    lab.ok(&["send", "native", "/tmp is full", "--queue", "--command-id", "path"]);
    lab.ok(&["send", "native", "plain", "--queue"]);
    bridge.state(json!({ "unsupported": "no such call" }));
    receipt_becomes(&lab, "path", json!({ "state": "dropped", "reason": "would_run" }));
    let typed = until(|| lab.herdr_requests("pane.send_input"), |typed| !typed.is_empty());
    assert_eq!(typed, [json!({ "pane_id": "w1:p1", "text": "plain" })]);
}
