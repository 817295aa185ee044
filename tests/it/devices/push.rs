use super::request;
use crate::support::{bridge::FakeBridge, device::assert_refused, push::PushService, *};

fn lab() -> (Lab, Process, FakeBridge) {
    super::lab("push_after = \"0s\"\nlong_turn = \"0s\"\n")
}

/// What the pushes so far were about.
fn subjects(service: &PushService) -> Vec<String> {
    let subject = |push: &Value| push["body"].as_str().unwrap().rsplit(": ").next().unwrap().to_owned();
    service.pushes().iter().map(subject).collect()
}

#[test]
fn a_request_is_pushed_once_through_reconnects_and_restarts() {
    let (mut lab, sidecar, mut bridge) = lab();
    let phone = lab.pair("Phone", &[]);
    let service = PushService::for_phone(&phone);
    bridge.report_approvals(&[("a", "ls\nrm x")]);
    let expected = json!({ "kind": "request", "request_id": request(&lab, "ls\nrm x"), "title": "earlier" });
    assert_includes(&service.push(1), expected);

    for _ in 0..10 {
        phone.http.events().next().unwrap();
        phone.call("push.subscribe", service.subscription());
    }
    lab.herdr.stop();
    lab.row("native", json!({ "availability": "offline" }));
    lab.herdr.start().unwrap();
    request(&lab, "ls\nrm x");
    drop(sidecar);
    drop(bridge);
    let _sidecar = lab.serve();
    let mut bridge = lab.bridge("w1:p1", "native");
    bridge.report_approvals(&[("a", "ls\nrm x")]);
    request(&lab, "ls\nrm x");
    lab.wait_for_snapshots(1);
    bridge.report_approvals(&[("b", "second")]);
    service.push(2);
    assert_eq!(subjects(&service), ["ls↵rm x", "second"]);
}

#[test]
fn a_dialog_without_an_id_is_pushed_once_each_time_it_opens() {
    let (lab, sidecar, _bridge) = lab();
    let service = PushService::for_phone(&lab.pair("Phone", &[]));
    lab.herdr.state().open(FakePane::agent("w2:p1", "gemini", "blocked", Some("other")));
    assert_eq!(service.push(1)["body"], "gemini waits for an answer to a dialog");
    drop(sidecar);
    let _sidecar = lab.serve();
    lab.row("other", json!({ "status": "blocked" }));
    lab.herdr.state().set_status("w2:p1", "working");
    lab.row("other", json!({ "status": "working" }));
    assert_eq!(service.pushes().len(), 1);
    lab.herdr.state().set_status("w2:p1", "blocked");
    service.push(2);
}

#[test]
fn a_dialog_that_opens_after_a_crash_is_pushed_by_the_sidecar_that_the_hook_restarts() {
    let (lab, sidecar, _bridge) = lab();
    let service = PushService::for_phone(&lab.pair("Phone", &[]));
    drop(sidecar);
    lab.herdr.state().open(FakePane::agent("w2:p1", "gemini", "blocked", Some("other")));
    let lab = lab.with("HERDR_PLUGIN_ID", "spyglass");
    lab.hook("w2:p1");
    assert_eq!(service.push(1)["body"], "gemini waits for an answer to a dialog");
}

#[test]
fn a_turns_end_is_pushed() {
    let (lab, _sidecar, bridge) = lab();
    drop(bridge);
    let holder = lab.connect_bridge();
    lab.lock("native", holder.0.pid());
    lab.herdr.state().update("w1:p1", |pane| pane.foreground = vec![holder.0.pid()]);
    let service = PushService::for_phone(&lab.pair("Phone", &[]));
    lab.prompt("native", "go");
    lab.row("native", json!({ "status": "working" }));
    lab.wait_for_snapshots(1);
    lab.answer("native", "All done.");
    assert_includes(&service.push(1), json!({ "kind": "turn", "body": "copilot finished: All done." }));
}

#[test]
fn each_device_is_notified_by_its_settings_and_not_while_its_page_is_in_view() {
    let (lab, _sidecar, mut bridge) = lab();
    let phones = ["Hidden", "Muted", "Looking", "Revoked"].map(|name| lab.pair(name, &[]));
    let [to_hidden, to_muted, to_looking, to_revoked] = phones.each_ref().map(PushService::for_phone);
    let [hidden, muted, looking, revoked] = phones;
    hidden.call("push.set", json!({ "hide_content": true }));
    muted.call("push.set", json!({ "muted": true }));
    lab.ok(&["devices", "revoke", &revoked.id]);
    looking.call("device.get", json!({ "looking": true }));
    bridge.report_approvals(&[("a", "first")]);
    assert_includes(&to_hidden.push(1), json!({ "title": "Spyglass", "body": "An agent needs you." }));
    bridge.report_approvals(&[("b", "second")]);
    to_hidden.push(2);

    looking.call("device.get", json!({ "looking": false }));
    to_looking.push(1);
    assert_eq!(subjects(&to_looking), ["second"]);
    muted.call("push.test", json!({}));
    assert_includes(&json!(to_muted.pushes()), json!([{ "kind": "test" }]));
    assert_eq!(to_revoked.pushes(), [Value::Null; 0]);

    lab.pair("Newcomer", &["--control"]);
    assert!(to_looking.push(2)["body"].as_str().unwrap().starts_with("Newcomer can now see and control"));
}

#[test]
fn a_busy_service_is_tried_again_unless_the_request_was_settled() {
    let (lab, _sidecar, mut bridge) = lab();
    let phone = lab.pair("Phone", &[]);
    let service = PushService::for_phone(&phone);
    let status = || phone.call("device.get", json!({}))["push"]["last_refusal"]["status"].take();
    service.refuse_with(&[503, 429, 429]);
    bridge.report_approvals(&[("a", "settled")]);
    until(status, Value::is_number);
    bridge.report_approvals(&[("b", "open")]);
    service.push(1);
    assert_eq!(subjects(&service), ["open"]);
    until(status, Value::is_null);
}

#[test]
fn a_request_that_arose_while_muted_is_pushed_afterwards() {
    let (lab, _sidecar, mut bridge) = lab();
    let phones = ["Muted", "Other"].map(|name| lab.pair(name, &[]));
    let [to_muted, to_other] = phones.each_ref().map(PushService::for_phone);
    phones[0].call("push.set", json!({ "muted": true }));
    bridge.report_approvals(&[("a", "first")]);
    to_other.push(1);
    assert_eq!(subjects(&to_muted), [""; 0]);
    phones[0].call("push.set", json!({ "muted": false }));
    to_muted.push(1);
    assert_eq!(subjects(&to_muted), ["first"]);
}

#[test]
fn no_push_goes_before_the_time_that_the_service_asks_for() {
    let (lab, _sidecar, mut bridge) = lab();
    let phone = lab.pair("Phone", &[]);
    let service = PushService::for_phone(&phone);
    service.refuse_with(&[429]);
    service.ask_for_pause(5);
    let start = std::time::Instant::now();
    bridge.report_approvals(&[("a", "first")]);
    until(|| phone.call("device.get", json!({})), |state| state["push"]["last_refusal"]["status"] == 429);
    bridge.report_approvals(&[("a", "first"), ("b", "second")]);
    service.push(1);
    assert!(start.elapsed().as_secs() >= 5);
    service.push(2);
}

#[test]
fn a_push_has_the_declarative_form_if_the_pages_address_is_known() {
    let (lab, _sidecar, mut bridge) = lab();
    let phone = lab.pair("Phone", &[]);
    let service = PushService::for_phone(&phone);
    let mut subscription = service.subscription();
    subscription["page_url"] = json!("https://box.example.net/app/");
    phone.call("push.subscribe", subscription);
    phone.call("push.set", json!({ "hide_content": true }));
    bridge.report_approvals(&[("a", "first")]);
    let push = service.push(1);
    let [conversation, request] = ["conversation_id", "request_id"].map(|name| push[name].as_str().unwrap());
    let link = format!("https://box.example.net/app/#c={conversation}&request={request}");
    let notification = json!({ "title": "Spyglass", "body": "An agent needs you.", "navigate": link });
    assert_includes(&push, json!({ "web_push": 8030, "notification": notification }));
}

#[test]
fn a_dead_subscription_is_dropped_and_the_device_can_see_why() {
    let (lab, _sidecar, _bridge) = lab();
    let phone = lab.pair("Phone", &[]);
    let cases: [(&[u16], bool); 5] =
        [(&[410], false), (&[404], false), (&[403, 400, 403, 403], true), (&[429; 4], true), (&[307], true)];
    for (statuses, survives) in cases {
        let service = PushService::for_phone(&phone);
        service.refuse_with(statuses);
        let states: Vec<_> = statuses.iter().map(|_| phone.call("push.test", json!({}))["push"].take()).collect();
        let state = states.last().unwrap();
        assert_eq!(state["endpoint"].is_string(), survives, "{statuses:?}");
        assert_eq!(state["last_refusal"]["status"], *statuses.last().unwrap());
        assert!(state["last_refusal"]["message"].as_str().unwrap().contains("AsScripted"));
        assert_eq!(service.pushes(), [Value::Null; 0]);
    }
}

#[test]
fn a_subscription_belongs_to_one_device_and_a_device_has_one() {
    let (lab, _sidecar, _bridge) = lab();
    let before = lab.pair("Before", &[]);
    let again = lab.pair("Again", &[]);
    let replaced = PushService::for_phone(&again);
    let service = PushService::for_phone(&before);
    again.call("push.subscribe", service.subscription());
    again.call("push.test", json!({}));
    assert_eq!((replaced.pushes().len(), service.pushes().len()), (0, 1));
    assert_refused(&before.http.post("/v1/device/push.test", ""), 409, "not_subscribed");
}

#[test]
fn an_https_endpoint_is_never_sent_plain_http() {
    let (lab, _sidecar, _bridge) = lab();
    let phone = lab.pair("Phone", &[]);
    let service = PushService::for_phone(&phone);
    let subscription = service.subscription().to_string().replace("http:", "https:");
    phone.call("push.subscribe", subscription.parse().unwrap());
    let refusal = &phone.call("push.test", json!({}))["push"]["last_refusal"];
    assert!(refusal["message"].as_str().unwrap().contains("cannot be reached"), "{refusal}");
    assert_eq!(service.pushes(), [Value::Null; 0]);
}

#[test]
fn a_service_on_this_machine_is_refused_without_the_switch() {
    let lab = Lab::new([]);
    lab.configure("[devices]\nlisten = \"127.0.0.1:0\"\n");
    let phone = lab.pair("Phone", &[]);
    let mut subscription = PushService::new("").subscription();
    assert_refused(&phone.http.post("/v1/device/push.subscribe", &subscription), 400, "endpoint_not_public");
    subscription["endpoint"] = json!("https://push.example.com/1");
    subscription["keys"]["auth"] = json!("short");
    assert_refused(&phone.http.post("/v1/device/push.subscribe", &subscription), 400, "invalid_params");
}

#[test]
fn a_damaged_key_is_named_and_stops_only_notifications() {
    let (lab, sidecar, _bridge) = lab();
    let phone = lab.pair("Phone", &[]);
    drop(sidecar);
    let key_file = lab.state.join("push-key.json");
    write(&key_file, [0; 64]);
    let _sidecar = lab.serve();
    let problems = || lab.ok(&["status"])["problems"].to_string();
    assert!(problems().contains("push-key.json: it is damaged"), "{}", problems());
    assert_eq!(phone.call("device.get", json!({}))["push"]["public_key"], "");

    std::fs::remove_file(key_file).unwrap();
    assert_ne!(phone.call("device.get", json!({}))["push"]["public_key"], "");
    assert_eq!(problems(), "[]");
}
