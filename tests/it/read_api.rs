//! The read API: every channel serves the same methods, needs authentication, and changes nothing.

use std::collections::BTreeSet;

use crate::support::*;

fn lab() -> (Lab, String) {
    let lab = Lab::new([]);
    let id = lab.open_scenario("w1:p1", "copilot/approval-pending", "blocked");
    (lab, id)
}

/// Each method with its parameters and its route.
fn every_call(id: &str) -> Vec<(&'static str, Value, String)> {
    vec![
        ("environment.get", json!({}), "/v1/environment".into()),
        ("conversation.list", json!({ "all": true }), "/v1/conversations?all=true&provider=&status=".into()),
        ("conversation.get", json!({ "target": id }), "/v1/conversations/unmanaged/default/w1_p1".into()),
        (
            "terminal.read",
            json!({ "target": id }),
            "/v1/conversations/unmanaged%2Fdefault%2Fw1_p1/terminal?format=text".into(),
        ),
        (
            "terminal.read",
            json!({ "target": id, "format": "ansi" }),
            format!("/v1/conversations/{id}/terminal?format=ansi"),
        ),
        (
            "transcript.read",
            json!({ "target": id, "limit": 500, "markdown": true }),
            format!("/v1/conversations/{id}/transcript?limit=500&markdown=true"),
        ),
        ("conversation.search", json!({ "q": "create notes" }), "/v1/search?q=create+notes".into()),
    ]
}

fn rpc(lab: &Lab, input: &[u8]) -> Vec<Value> {
    let output = lab.run_with_input(&["rpc"], input);
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn every_method_and_route_fits_its_schema_and_herdr_gets_only_reads() {
    let (lab, id) = lab();
    lab.configure(&format!("[t3code]\npublish = {}", json!(lab.home.join("published"))));
    let files = files_in(&lab.home.join(".copilot"));
    let http = lab.http();
    let mut subscriber = lab.spawn(&["rpc"]);
    for (method, params, route) in every_call(&id) {
        subscriber.write_line(json!({ "id": method, "method": method, "params": params }));
        schemas::check(&format!("{method}.result"), &subscriber.json()["result"]);
        schemas::check(&format!("{method}.result"), &http.ok(&route));
    }
    subscriber.write_line(json!({ "id": 7, "method": "events.subscribe" }));
    assert_includes(&subscriber.json(), json!({ "id": 7, "result": { "type": "snapshot" } }));
    assert_eq!(http.events().next().unwrap()["type"], "snapshot");
    for method in ["pane.send_text", "agent.prompt", "pane.close", "pane.read", "server.stop", "stop"] {
        assert_eq!(
            rpc(&lab, json!({ "method": method, "params": { "pane_id": "w1:p1" } }).to_string().as_bytes())[0]["error"]
                ["code"],
            "unknown_method"
        );
    }
    eventually(|| {
        lab.home.join("published/index.md").exists() && !lab.herdr_requests("pane.report_metadata").is_empty()
    });

    let reads = [
        "events.subscribe",
        "session.snapshot",
        "agent.list",
        "agent.get",
        "pane.process_info",
        "pane.read",
        "plugin.list",
    ];
    let methods: BTreeSet<String> =
        lab.herdr.state().requests.iter().map(|request| request["method"].as_str().unwrap().to_owned()).collect();
    assert_eq!(
        methods.iter().filter(|method| !reads.contains(&method.as_str())).collect::<Vec<_>>(),
        ["pane.report_metadata"]
    );
    let keys = |params: &Value| params.as_object().unwrap().keys().cloned().collect::<Vec<_>>();
    assert!(
        lab.herdr_requests("pane.report_metadata")
            .iter()
            .all(|params| keys(params) == ["pane_id", "source", "tokens", "ttl_ms"])
    );
    assert!(
        methods.contains("pane.read")
            && lab.herdr_requests("pane.read").iter().all(|params| params["source"] == "visible")
    );
    assert!(files_in(&lab.home.join(".copilot")) == files);
}

/// Only viewers read this agent's screen, because the sidecar does not know its dialogs and it is not blocked.
fn lab_with_unwatched_screen() -> (Lab, String) {
    let lab = Lab::new([FakePane::agent("w1:p1", "gemini", "idle", None)]);
    let id = lab.row("w1:p1", json!({ "status": "idle" }))["id"].as_str().unwrap().to_owned();
    (lab, id)
}

fn viewers_reads(lab: &Lab) -> usize {
    lab.herdr_requests("pane.read").len()
}

#[test]
fn nobody_without_the_token_learns_anything() {
    let (lab, id) = lab_with_unwatched_screen();
    let http = lab.http();
    let token = lab.token();
    let odd = [
        "/v1/events".to_owned(),
        "/v1/nothing".into(),
        "/v1/conversations/nobody".into(),
        format!("/v1/conversations?token={token}"),
    ];
    for route in every_call(&id).into_iter().map(|call| call.2).chain(odd) {
        let clients = [
            http.anonymous(),
            http.bearer(""),
            http.bearer(&token[..40]),
            http.anonymous().with("Cookie", &format!("token={token}")),
        ];
        for (client, verb) in clients.iter().zip(["GET", "POST"].iter().cycle()) {
            let response = client.request(verb, &route);
            assert_eq!(
                (response.status, response.json()["error"]["code"].as_str()),
                (401, Some("unauthorized")),
                "{route}"
            );
        }
    }
    assert_eq!(viewers_reads(&lab), 0);
    assert!(!std::fs::read_to_string(lab.state.join("spyglass.log")).unwrap().contains(&token));
}

#[test]
fn host_and_origin_must_be_loopback_or_allowed() {
    let (lab, _) = lab();
    lab.configure("allowed_hosts = [\"Box.example.ts.net\"]");
    let http = lab.http();
    for (header, value, status) in [
        ("Host", "localhost:9", 200),
        ("Host", "[::1]:9", 200),
        ("Host", "box.example.ts.net", 200),
        ("Host", "evil.example", 403),
        ("Host", "127.0.0.1.evil.example", 403),
        ("Host", "evil.example@localhost", 403),
        ("Origin", "https://box.example.ts.net", 200),
        ("Origin", "https://evil.example", 403),
        ("Origin", "null", 403),
    ] {
        let response = http.with(header, value).get("/v1/environment");
        assert_eq!(response.status, status, "{header}: {value}");
        assert!(
            !response.head.contains("access-control")
                && response.head.contains("content-security-policy: default-src 'none'")
        );
    }
}

#[test]
fn rotating_the_token_closes_its_streams() {
    let (lab, _) = lab();
    let old = lab.http();
    let events = lab.http().events();
    lab.ok(&["token", "rotate"]);
    assert_eq!((old.get("/v1/environment").status, lab.http().get("/v1/environment").status), (401, 200));
    assert!(events.count() >= 1);
}

#[test]
fn http_errors_have_a_fitting_status_and_the_common_shape() {
    let (lab, id) = lab();
    let http = lab.http();
    let transcript = format!("/v1/conversations/{id}/transcript");
    let after = http.ok(&transcript)["after"].as_str().unwrap().to_owned();
    write(lab.copilot_dir(&id).join("events.jsonl"), "");
    for (verb, route, status, code) in [
        ("GET", "/v1/nothing".to_owned(), 404, "unknown_method"),
        ("GET", format!("/v1/conversations/{id}/input"), 404, "unknown_method"),
        ("POST", "/v1/conversations".into(), 405, "unknown_method"),
        ("GET", "/v1/conversations/nobody".into(), 404, "not_found"),
        ("GET", "/v1/conversations/%ff".into(), 400, "invalid_request"),
        ("GET", "/v1/conversations?status=asleep".into(), 400, "invalid_request"),
        ("GET", "/v1/search".into(), 400, "invalid_request"),
        ("GET", format!("/v1/conversations/{id}/terminal?source=recent"), 400, "invalid_request"),
        ("GET", format!("{transcript}?limit=1001"), 400, "invalid_request"),
        ("GET", format!("{transcript}?before=nonsense"), 400, "invalid_request"),
        ("GET", format!("{transcript}?after={after}"), 410, "cursor_expired"),
    ] {
        let response = http.request(verb, &route);
        assert_eq!((response.status, response.json()["error"]["code"].as_str()), (status, Some(code)), "{route}");
        schemas::check("error", &response.json()["error"]);
    }
}

#[test]
fn a_bad_line_costs_that_line_and_rpc_answers_all_in_order_before_it_exits() {
    let (lab, id) = lab();
    lab.prompt(&id, "a\u{2028}b");
    let lines = [
        b"{nope".to_vec(),
        b"[]\r\n\n".to_vec(),
        b"\xff\xfe".to_vec(),
        "x".repeat(200_000).into_bytes(),
        format!(r#"{{"id":1,"method":"conversation.list","params":{}}}"#, "[".repeat(10_000)).into_bytes(),
        br#"{"id":2,"method":"conversation.get","params":{"target":7}}"#.to_vec(),
        json!({ "id": [3], "method": "transcript.read", "params": { "target": id, "limit": 1 } })
            .to_string()
            .into_bytes(),
    ];
    let input = lines.join(&b'\n');
    let refused = |reason| json!({ "error": { "code": "invalid_request", "details": { "reason": reason } } });
    let answered = json!({ "id": [3], "result": { "entries": [{ "text": "a\u{2028}b" }] } });
    let expected = json!([
        refused("malformed"),
        refused("malformed"),
        refused("malformed"),
        refused("too_large"),
        refused("malformed"),
        refused("invalid_params"),
        answered
    ]);
    assert_includes(&json!(rpc(&lab, &input)), expected);
    assert!(!String::from_utf8(lab.run_with_input(&["rpc"], &input).stdout).unwrap().contains('\u{2028}'));
}

#[test]
fn events_are_numbered_changes_and_time_alone_comes_by_heartbeat() {
    let (lab, id) = lab();
    let mut events = lab.http().events();
    let snapshot = events.next().unwrap();
    let heartbeat = events.next().unwrap();
    assert_includes(&heartbeat, json!({ "type": "heartbeat", "seq": snapshot["seq"] }));
    assert!(heartbeat["observed_at"].as_str() > snapshot["conversations"][0]["observed_at"].as_str());
    lab.herdr.state().set_status("w1:p1", "idle");
    let change = events.find(|event| event["type"] != "heartbeat").unwrap();
    assert_includes(
        &change,
        json!({ "seq": snapshot["seq"].as_u64().unwrap() + 1, "conversation": { "native_session_id": id, "status": "idle" } }),
    );
}

#[test]
fn a_subscriber_that_falls_behind_gets_a_fresh_snapshot() {
    let lab = Lab::new([]);
    lab.configure("[herdr]\ntags = false");
    let mut events = lab.http().events();
    events.next();
    lab.herdr.state().panes =
        (0..1100).map(|number| FakePane::agent(&format!("w1:p{number}"), "gemini", "idle", None)).collect();
    let next = events.find(|event| event["type"] != "heartbeat").unwrap();
    assert_eq!((next["type"].as_str(), next["conversations"].as_array().map(Vec::len)), (Some("snapshot"), Some(1100)));
}

#[test]
fn viewers_share_herdrs_reads() {
    let (lab, id) = lab_with_unwatched_screen();
    let http = lab.http();
    lab.herdr.state().fault = InjectedFault::Frozen;
    let route = format!("/v1/conversations/{id}/terminal");
    let viewers: Vec<_> = (0..40).map(|_| http.send("GET", &route)).collect();
    http.ok("/v1/environment");
    lab.herdr.state().fault = InjectedFault::None;
    assert!(viewers.into_iter().all(|viewer| http::head_of(viewer).0 == 200));
    let reads = viewers_reads(&lab);
    assert!((1..=3).contains(&reads), "{reads}");
}

#[cfg(unix)]
#[test]
fn state_and_sockets_are_owner_only() {
    use std::os::unix::fs::PermissionsExt;
    let (lab, _) = lab();
    lab.ok(&["start"]);
    let ours = std::fs::read_dir(&lab.state)
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| !path.ends_with("config.toml"));
    let modes: Vec<_> = ours
        .chain([lab.state.clone()])
        .filter_map(|path| Some((path.metadata().ok()?.permissions().mode() & 0o077, path)))
        .collect();
    assert!(modes.len() > 7 && modes.iter().all(|(others, _)| *others == 0), "{modes:?}");
}

#[test]
fn a_head_over_the_stated_limit_is_refused() {
    let lab = Lab::new([]);
    let http = lab.http();
    for (bytes, status) in [(60_000, 200), (66_000, 431)] {
        assert_eq!(http.with("X-Big", &"x".repeat(bytes)).get("/v1/environment").status, status);
    }
}

#[test]
fn every_route_below_v1_needs_a_credential_even_if_it_does_not_exist() {
    let lab = Lab::new([]);
    let client = lab.http().anonymous();
    for (method, path) in [("GET", "/v1"), ("GET", "/v1/"), ("GET", "/v1/nothing"), ("POST", "/v1/conversations")] {
        assert_eq!(client.request(method, path).status, 401, "{method} {path}");
    }
}
