//! The `demo` command. Its made-up agents have bridges, so on Windows these also test the control and bridge pipes.

use crate::support::{demo::Demo, device::result_of, http::Http, *};

#[test]
fn its_agents_take_an_approval_a_denial_and_an_answer_and_ask_again() {
    let demo = Demo::start();
    let lab = &demo.lab;
    let (command, request) = demo.request("api");
    assert_includes(
        &request,
        json!({ "tool": "bash", "text": "npm run migrate -- --env staging &&\n  npm test -- orders" }),
    );
    assert!(lab.text(&["screen", "api"]).contains("Waiting for your answer"));
    assert_includes(
        &lab.ok(&["approve", "api", "--request", &command]),
        json!({ "state": "applied", "via": "bridge" }),
    );
    demo.transcript_has("api", "31 passing");
    until(|| lab.text(&["screen", "api"]), |screen| screen.contains("The index is in place"));

    let (edit, request) = demo.request("shop");
    assert!(request["diff"].as_str().unwrap().contains("\n+  return round(sum(costs));\n"), "{request}");
    lab.ok(&["deny", "shop", "--request", &edit, "--message", "Not on a Friday"]);
    demo.transcript_has("shop", "Not on a Friday");
    demo.transcript_has("shop", "I have left it as it was");

    let (form, request) = demo.request("site");
    assert_includes(
        &request,
        json!({ "kind": "question", "questions": [{ "multiple": false }, { "multiple": true }] }),
    );
    lab.ok(&["answer", "site", "Customers", "Dark mode,The new API", "--request", &form]);
    demo.transcript_has("site", "User responded: Customers, Dark mode, The new API");

    assert_ne!(demo.request("api").0, command);
    lab.fails(&["approve", "api", "--request", &command], 7, "state_conflict", "request_gone");
}

#[test]
fn a_profile_starts_an_agent_that_takes_prompts_now_queued_and_steering_and_stops() {
    let demo = Demo::start();
    let lab = &demo.lab;
    demo.run_profile("mine", "Please edit something");
    let (edit, _) = demo.request("mine");
    assert_eq!(lab.ok(&["send", "mine", "Now be slow", "--queue"])["state"], "queued");
    lab.ok(&["approve", "mine", "--request", &edit]);
    demo.transcript_has("mine", "make test-parser");

    lab.fails(&["send", "mine", "Hello"], 7, "state_conflict", "working");
    lab.ok(&["send", "mine", "Skip the planner", "--steer"]);
    demo.transcript_has("mine", "Noted: “Skip the planner”");
    lab.ok(&["interrupt", "mine"]);
    lab.row("mine", json!({ "status": "idle", "last_turn": { "outcome": "interrupted" } }));
    assert!(lab.text(&["send", "mine", "Hello", "--print"]).contains("I am made up"));
}

#[test]
fn managed_agents_wait_their_turn_and_all_is_removed_at_the_end() {
    let mut demo = Demo::start();
    let lab = &demo.lab;
    for name in ["one", "two", "three", "four"] {
        demo.run_profile(name, "Hello");
    }
    for name in ["one", "two", "three"] {
        lab.row(name, json!({ "phase": "running", "last_turn": { "outcome": "completed" } }));
    }
    lab.row("four", json!({ "phase": "queued", "queue_position": 1 }));
    lab.ok(&["kill", "two"]);
    lab.row("two", json!({ "status": "ended", "exit_reason": "killed" }));
    lab.row("four", json!({ "phase": "running", "control": { "via": "bridge" } }));

    lab.ok(&["stop"]);
    assert_eq!(demo.process.exit_code(), Some(0));
    assert!(!demo.lab.state.exists());
}

#[test]
fn its_link_pairs_a_device_that_may_act_through_a_tunnel_and_its_token_only_reads() {
    let demo = Demo::start_with(&["--url", "https://box.example.net"]);
    let Value::String(link) = &demo.printed["pair"]["url"] else { panic!("{}", demo.printed) };
    let code = link.strip_prefix("https://box.example.net/#pair=").unwrap();
    let at = |url: &Value, host: &str| {
        Http { address: url.as_str().unwrap().replace("http://", ""), headers: Vec::new() }.with("Host", host)
    };
    let tunnel = at(&demo.printed["pair"]["listen"], "box.example.net");
    let paired = result_of("device.pair", &tunnel.post("/v1/pair", json!({ "code": code, "name": "Phone" })));
    let approval =
        json!({ "command_id": "a", "target": "api", "request_id": demo.request("api").0, "decision": "approve" });
    let approve =
        |key: &Value| tunnel.bearer(key.as_str().unwrap()).post("/v1/control/request.respond", approval.clone());
    assert_eq!(approve(&demo.printed["token"]).status, 401);
    result_of("request.respond", &approve(&paired["key"]));
    demo.transcript_has("api", "31 passing");

    let token = demo.printed["token"].as_str().unwrap();
    assert_eq!(demo.printed["url"], format!("{}/#token={token}", demo.printed["http"].as_str().unwrap()));
    at(&demo.printed["http"], "localhost").bearer(token).ok("/v1/conversations");
}

#[test]
fn it_ends_with_an_error_if_its_port_is_taken_or_its_url_is_none() {
    let lab = Lab::without_herdr();
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port().to_string();
    let error = lab.fails(&["demo", "--port", &port], 2, "environment_error", "listen_failed");
    assert!(error["message"].as_str().unwrap().contains("--port"), "{error}");
    assert_eq!(lab.envelope(&["demo", "--url", "box"]).1["error"]["code"], "invalid_request");
}

/// The Windows tests run under Wine, which has no git.
#[cfg(unix)]
#[test]
fn an_agent_has_changes_to_review_and_corrects_them() {
    let demo = Demo::start();
    let lab = &demo.lab;
    demo.transcript_has("billing", "send me your review");
    let files = json!([
        { "path": "src/discount.js", "status": "untracked", "edited_here": true },
        { "path": "src/invoice.js", "added": 2, "removed": 1, "edited_here": true },
    ]);
    assert_includes(&lab.ok(&["diff", "billing", "--stat"]), json!({ "files": files }));
    assert!(!lab.text(&["diff", "billing"]).contains("Math.max"));
    lab.ok(&["send", "billing", "The total can be negative", "--queue", "--wait"]);
    assert!(lab.text(&["diff", "billing"]).contains("+  const net = Math.max(0,"));
}
