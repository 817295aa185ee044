use super::{lab, request};
use crate::support::{
    device::{assert_refused, result_of},
    http::Response,
    *,
};

/// With `max = 0` no agent starts, so whatever is run stays queued.
const PROFILE: &str = "[managed]\nmax = 0\n[[managed.profiles]]\nname = \"api\"\nagent = \"copilot\"\ncwd = \"~\"\n";

fn approval(command_id: &str, request_id: &Value) -> Value {
    json!({ "command_id": command_id, "target": "native", "request_id": request_id, "decision": "approve" })
}

fn queued_prompt(command_id: &str) -> Value {
    json!({ "command_id": command_id, "target": "native", "text": command_id, "when": "queue" })
}

#[test]
fn an_approval_whose_connection_is_cut_happens_once_and_is_logged_as_the_devices() {
    let (lab, _sidecar, mut bridge) = lab("");
    let phone = lab.pair("Phone", &["--control"]);
    bridge.report_approvals(&[("a", "rm x")]);
    let params = approval("c1", &request(&lab, "rm x"));
    let cut = phone.http.send_post("/v1/control/request.respond", &params);
    let call = bridge.next_call();
    drop(cut);
    bridge.state(json!({}));
    bridge.reply(&call, "applied");
    assert_includes(&phone.act("request.respond", params), json!({ "state": "applied", "via": "bridge" }));
    assert_includes(&phone.act("command.get", json!({ "command_id": "c1" })), json!({ "state": "applied" }));
    bridge.assert_nothing_was_sent(&lab);
    assert!(lab.text(&["audit"]).contains(&format!("by device {} (Phone) as c1", phone.id)));
}

#[test]
fn of_two_devices_that_answer_at_once_one_wins() {
    let (lab, _sidecar, mut bridge) = lab("");
    let phones = [lab.pair("One", &["--control"]), lab.pair("Two", &["--control"])];
    bridge.report_approvals(&[("a", "rm x")]);
    let id = request(&lab, "rm x");
    let sent = phones.map(|phone| phone.http.send_post("/v1/control/request.respond", approval(&phone.id, &id)));
    bridge.apply(json!({}));
    let mut replies = sent.map(Response::read);
    replies.sort_by_key(|reply| reply.status);
    assert_eq!(result_of("request.respond", &replies[0])["state"], "applied");
    assert_refused(&replies[1], 409, "request_gone");
    bridge.assert_nothing_was_sent(&lab);
}

#[test]
fn a_view_device_is_refused_every_control_method() {
    let (lab, _sidecar, mut bridge) = lab(PROFILE);
    let phone = lab.pair("Phone", &[]);
    bridge.report_approvals(&[("a", "rm x")]);
    let params = approval("c1", &request(&lab, "rm x"));
    for method in
        "request.respond prompt.send prompt.cancel turn.interrupt agent.run agent.kill device.invite".split(' ')
    {
        assert_refused(&phone.try_act(method, params.clone()), 403, "view_only");
    }
    assert_refused(&phone.http.post("/v1/device/request.respond", &params), 404, "unknown_method");
    bridge.assert_nothing_was_sent(&lab);
    assert!(lab.text(&["audit"]).contains("refused (view_only) request.respond"));
}

#[test]
fn a_control_device_may_call_only_the_methods_for_devices() {
    let (lab, _sidecar, mut bridge) = lab(PROFILE);
    let phone = lab.pair("Phone", &["--control"]);
    for text in ["/allow-all", " \n\t/new"] {
        let send = json!({ "command_id": "c", "target": "native", "text": text });
        assert_refused(&phone.try_act("prompt.send", send), 403, "command_prompt");
        let run = json!({ "command_id": "c", "profile": "api", "text": text });
        assert_refused(&phone.try_act("agent.run", run), 403, "command_prompt");
    }
    for run in
        [json!({ "command_id": "c", "cwd": "/" }), json!({ "command_id": "c", "profile": "api", "args": ["-x"] })]
    {
        assert_refused(&phone.try_act("agent.run", run), 403, "profile_only");
    }
    let kill = json!({ "command_id": "c", "target": "native", "force": true });
    assert_refused(&phone.try_act("agent.kill", kill), 403, "not_managed");
    for method in
        ["device.invite", "device.revoke", "device.list", "device.listen", "pane.focus", "pane.locate", "caller.get"]
    {
        assert_refused(&phone.try_act(method, json!({})), 403, "not_for_devices");
    }
    assert_refused(&phone.try_act("prompt.send", json!([])), 400, "invalid_params");
    assert_eq!(lab.herdr_requests("pane.close"), [Value::Null; 0]);
    bridge.assert_nothing_was_sent(&lab);
}

#[test]
fn a_device_sees_a_peer_and_cannot_act_there() {
    let far = Lab::new([FakePane::agent("w1:p1", "copilot", "idle", Some("remote"))]);
    far.ok(&["start"]);
    let command = json!([binary(), "--home", far.state, "--no-start", "rpc"]);
    let (lab, _sidecar, _bridge) = lab(&format!("[[peers]]\nname = \"far\"\ncommand = {command}\n"));
    let phone = lab.pair("Phone", &["--control"]);
    eventually(|| phone.http.get("/v1/conversations/remote").status == 200);
    let send = json!({ "command_id": "c", "target": "remote", "text": "hello" });
    assert_refused(&phone.try_act("prompt.send", send), 403, "other_environment");
    assert_eq!(far.herdr_requests("pane.send_input"), [Value::Null; 0]);
}

#[test]
fn a_device_starts_a_profile_once_and_kills_it() {
    let (lab, _sidecar, _bridge) = lab(PROFILE);
    let phone = lab.pair("Phone", &["--control"]);
    let run = json!({ "command_id": "r", "profile": "api", "name": "job", "text": "hello" });
    for _ in 0..2 {
        assert_includes(&phone.act("agent.run", run.clone()), json!({ "state": "queued", "path": "job" }));
    }
    assert_eq!(phone.act("managed.get", json!({}))["queued"], 1);
    phone.act("agent.kill", json!({ "command_id": "k", "target": "job" }));
    lab.row("job", json!({ "exit_reason": "canceled" }));
}

#[test]
fn revoking_ends_a_devices_stream_and_what_it_queued_and_nobody_elses() {
    let (lab, _sidecar, mut bridge) = lab(PROFILE);
    let phones = [lab.pair("Lost", &["--control"]), lab.pair("Kept", &["--control"])];
    bridge.state(json!({ "turn": "t1" }));
    lab.row("native", json!({ "status": "working" }));
    for (phone, name) in phones.iter().zip(["lost", "kept"]) {
        assert_eq!(phone.act("prompt.send", queued_prompt(name))["state"], "queued");
        phone.act("agent.run", json!({ "command_id": format!("run-{name}"), "profile": "api", "name": name }));
    }
    let [lost, kept] = phones;
    let events = lost.http.events();
    lab.ok(&["devices", "revoke", &lost.id]);

    let receipt = kept.act("command.get", json!({ "command_id": "lost" }));
    assert_includes(&receipt, json!({ "state": "dropped", "reason": "device_revoked" }));
    assert_eq!(lost.try_act("prompt.send", queued_prompt("late")).status, 401);
    bridge.report_approvals(&[("a", "after the revocation")]);
    request(&lab, "after the revocation");
    assert!(events.into_iter().all(|event| !event.to_string().contains("after the revocation")));
    lab.row("native", json!({ "queued_prompts": [{ "text": "kept" }] }));
    lab.row("lost", json!({ "exit_reason": "canceled" }));
    lab.row("kept", json!({ "phase": "queued" }));
}

#[test]
fn a_revocation_that_a_crash_cut_short_is_finished_at_the_next_start() {
    let (lab, sidecar, mut bridge) = lab("");
    let phone = lab.pair("Lost", &["--control"]);
    bridge.state(json!({ "turn": "t1" }));
    lab.row("native", json!({ "status": "working" }));
    phone.act("prompt.send", queued_prompt("lost"));
    drop(sidecar);
    std::fs::remove_file(lab.state.join(format!("devices/{}.json", phone.id))).unwrap();
    let _sidecar = lab.serve();
    assert!(lab.text(&["audit"]).contains("dropped (device_revoked) prompt.send"));
}
