use crate::support::{
    device::{DEVICES_CONFIG, assert_refused},
    http::Http,
    *,
};

fn lab() -> Lab {
    let lab = Lab::new([FakePane::agent("w1:p1", "copilot", "idle", Some("native"))]);
    lab.configure(DEVICES_CONFIG);
    lab
}

fn try_code(client: &Http, code: &str) -> u16 {
    client.post("/v1/pair", json!({ "code": code, "name": "Phone" })).status
}

fn listener_url(lab: &Lab) -> Value {
    read_json(lab.state.join("runtime.json"))["devices"].take()
}

#[test]
fn the_listener_is_shut_until_a_pair_and_again_after_the_last_device_has_left() {
    let lab = lab();
    lab.ok(&["start"]);
    assert_eq!(listener_url(&lab), Value::Null);
    let phone = lab.pair("Phone", &[]);
    assert_eq!(listener_url(&lab), format!("http://{}", phone.http.address));
    phone.call("device.unpair", json!({}));
    assert_eq!(phone.http.anonymous().get("/v1/conversations").status, 401);
    lab.ok(&["stop"]);
    lab.ok(&["start"]);
    assert_eq!(listener_url(&lab), Value::Null);
}

#[test]
fn the_last_device_is_told_of_its_revocation_after_a_restart_but_not_for_ever() {
    let lab = lab();
    let mut phone = lab.pair("Phone", &[]);
    lab.ok(&["devices", "revoke", &phone.id]);
    lab.ok(&["stop"]);
    lab.ok(&["start"]);
    phone.http.address = listener_url(&lab).as_str().unwrap().replace("http://", "");
    assert_refused(&phone.http.get("/v1/conversations"), 401, "unauthorized");

    lab.ok(&["stop"]);
    let file = lab.state.join("devices.json");
    let mut saved = read_json(&file);
    saved["open_until"] = json!("2020-01-01T00:00:00.000Z");
    write(&file, saved.to_string());
    lab.ok(&["start"]);
    assert_eq!(listener_url(&lab), Value::Null);
}

#[test]
fn a_code_works_once_however_it_is_typed_and_a_bad_request_does_not_use_it_up() {
    let lab = lab();
    let (code, client) = lab.invite(&["--control"]);
    assert_eq!(client.get("/").status, 200);
    assert_eq!(client.get(&format!("/v1/pair?code={code}")).status, 405);
    assert_refused(&client.post("/v1/pair", json!({ "code": code, "name": " " })), 400, "invalid_params");
    assert_refused(&client.post("/v1/pair", "code=1"), 400, "malformed");
    let typed = json!({ "code": code.to_lowercase().replace('-', " "), "name": "My\n\u{1b}[2Jphone" });
    assert_includes(&client.post("/v1/pair", format!("\u{feff}{typed}\r\n")).json(), json!({ "role": "control" }));
    assert_eq!(try_code(&client, &code), 401);
    assert_includes(&lab.ok(&["devices"]), json!({ "devices": [{ "name": "My ␛[2Jphone", "role": "control" }] }));
}

#[test]
fn a_code_dies_after_five_wrong_tries() {
    let lab = lab();
    for (wrong_tries, status) in [(4, 200), (5, 401)] {
        let (code, client) = lab.invite(&[]);
        for _ in 0..wrong_tries {
            assert_eq!(try_code(&client, "WRONG"), 401);
        }
        assert_eq!(try_code(&client, &code), status);
    }
}

#[test]
fn each_listener_takes_only_its_own_credentials() {
    let lab = lab();
    let phone = lab.pair("Phone", &["--control"]);
    assert_eq!(phone.http.ok("/v1/conversations")["conversations"].as_array().unwrap().len(), 1);
    let as_cookie = phone.http.anonymous().with("Cookie", &format!("key={}", phone.key));
    for outsider in [phone.http.bearer(&lab.token()), phone.http.anonymous(), as_cookie] {
        assert_eq!(outsider.get("/v1/conversations").status, 401);
        assert_eq!(outsider.post("/v1/control/profile.list", "{}").status, 401);
        assert_eq!(outsider.post("/v1/device/device.get", "{}").status, 401);
    }
    let reader = lab.http();
    assert_eq!(reader.bearer(&phone.key).get("/v1/conversations").status, 401);
    let (code, _) = lab.invite(&[]);
    assert_eq!(try_code(&reader, &code), 404);
    assert_eq!(reader.post("/v1/control/profile.list", "{}").status, 404);
}

#[test]
fn a_url_is_allowed_at_once_and_for_good_but_only_for_devices() {
    let lab = lab();
    let mut phone = lab.pair("Phone", &[]);
    let by_name = |http: &Http| http.with("Host", "box.example.net").with("Origin", "https://box.example.net");
    let refusal = by_name(&phone.http).get("/");
    assert!(refusal.status == 403 && refusal.body.contains("pair --url"), "{refusal:?}");
    let invitation = lab.ok(&["pair", "--url", "https://Box.example.net/"]);
    assert_eq!(invitation["url"], format!("https://Box.example.net/#pair={}", invitation["code"].as_str().unwrap()));
    assert_eq!(by_name(&phone.http).get("/v1/conversations").status, 200);
    assert_eq!(by_name(&lab.http()).get("/").status, 403);
    assert_eq!(phone.http.with("Origin", "https://other.example.net").post("/v1/pair", "{}").status, 403);
    lab.fails(&["pair", "--url", "box.example.net"], 1, "invalid_request", "wrong_arguments");

    lab.ok(&["stop"]);
    lab.ok(&["start"]);
    phone.http.address = listener_url(&lab).as_str().unwrap().replace("http://", "");
    assert_eq!(by_name(&phone.http).get("/v1/conversations").status, 200);
}

#[test]
fn a_tailscale_name_is_offered_and_not_taken_unasked() {
    let lab = lab();
    let status = json!({ "BackendState": "Running", "Self": { "DNSName": "box.example.ts.net." } });
    let program = lab.script("tailscale", &format!("[ $1 = status ] && echo '{status}'"));
    let lab = lab.with("PATH", program.parent().unwrap());
    let offers = |output: &std::process::Output| output.stderr.ends_with(b"pair --url https://box.example.ts.net\n");
    assert!(until(|| lab.run(&["pair"]), offers).stdout.starts_with(b"http://127.0.0.1:"));
}

#[test]
fn a_device_has_a_last_seen_time_knows_the_others_and_leaves_no_key_on_disk() {
    let lab = lab();
    let phone = lab.pair("Phone", &[]);
    let tablet = lab.pair("Tablet", &["--control"]);
    let state = phone.call("device.get", json!({}));
    assert_includes(
        &state,
        json!({ "device": { "role": "view" }, "others": [{ "name": "Tablet", "role": "control" }] }),
    );
    let listed = &lab.ok(&["devices"])["devices"][0];
    assert!(listed["last_seen_at"].as_str() > listed["paired_at"].as_str(), "{listed}");
    assert!(lab.text(&["devices"]).contains(&format!("{}  control", tablet.id)));
    for (path, (bytes, _)) in files_in(&lab.state) {
        assert!(memchr::memmem::find(&bytes, phone.key.as_bytes()).is_none(), "{path:?}");
    }
    tablet.call("device.unpair", json!({}));
    assert_eq!(tablet.http.get("/v1/conversations").status, 401);
    lab.fails(&["devices", "revoke", &tablet.id], 6, "not_found", "no_such_device");
}

#[test]
fn a_taken_port_stops_pairing_and_nothing_else() {
    let lab = lab();
    lab.pair("Phone", &[]);
    lab.ok(&["stop"]);
    let squatter = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    lab.configure(&format!("[devices]\nlisten = \"{}\"\n", squatter.local_addr().unwrap()));
    assert_eq!(lab.rows().len(), 1);
    assert_includes(&lab.ok(&["status"]), json!({ "problems": [{ "kind": "devices_shut" }] }));
    let error = lab.fails(&["pair"], 2, "environment_error", "listen_failed");
    assert!(error["message"].as_str().unwrap().contains("[devices]"));
}
