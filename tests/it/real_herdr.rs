//! Against a real herdr. Run with `HERDR_BIN=/path/to/herdr cargo test --test it real_herdr -- --ignored`.

use std::collections::BTreeSet;

use crate::support::{real::*, *};

impl RealHerdr {
    /// A full-screen program with mouse reporting that logs its input and resizes, and that herdr takes for Copilot.
    fn agent(&self, id: &str) -> String {
        let script = r#"trap 'echo resized >> "$HOME/disturbed"' WINCH; stty raw -echo; seq 100
            printf '\033[?1049h\033[?1000h\033[?1006hREADY'; : >> "$HOME/disturbed"; while :; do dd bs=1 count=1 >> "$HOME/disturbed" 2>/dev/null || exit; done"#;
        let program = self.lab.script("copilot", script);
        let pane = self.call("workspace.create", json!({ "cwd": self.lab.home }))["root_pane"]["pane_id"]
            .as_str()
            .unwrap()
            .to_owned();
        self.call("pane.send_text", json!({ "pane_id": pane, "text": format!("{}\n", program.display()) }));
        eventually(|| self.call("pane.get", json!({ "pane_id": pane }))["pane"]["agent"] == "copilot");
        self.call(
            "pane.report_agent_session",
            json!({ "pane_id": pane, "source": "herdr:copilot", "agent": "copilot", "agent_session_id": id }),
        );
        pane
    }
}

#[test]
#[ignore = "needs a real herdr in HERDR_BIN"]
fn reading_sends_the_agent_nothing_and_a_handoff_keeps_its_row() {
    let real = RealHerdr::start(RealHerdr::lab());
    let lab = &real.lab;
    let id = lab.install_scenario("copilot/chat-idle");
    real.agent(&id);
    let before = lab.row(&id, json!({ "status": "idle", "availability": "live" }));
    for format in ["text", "ansi"] {
        eventually(|| lab.ok(&["screen", &id, "--format", format])["text"].as_str().unwrap().contains("READY"));
    }
    assert_eq!(lab.messages(&id).len(), 4);
    assert_eq!(std::fs::read_to_string(lab.home.join("disturbed")).unwrap(), "");

    let mut events = lab.http().events();
    real.herdr(&["server", "live-handoff"]);
    let has_moved = |row: &Value| {
        row["availability"] == "live" && row["locations"][0]["terminal_id"] != before["locations"][0]["terminal_id"]
    };
    let after = events.find(|event| has_moved(&event["conversation"])).unwrap();
    assert_includes(&after["conversation"], json!({ "id": before["id"], "locations": [{}] }));
    real.herdr(&["server", "stop"]);
    lab.row(&id, json!({ "status": "unknown", "availability": "offline" }));
    assert_eq!(lab.rows().len(), 1);
}

#[test]
#[ignore = "needs a real herdr in HERDR_BIN"]
fn the_plugin_links_cleanly_starts_with_herdr_tags_and_stops_when_disabled() {
    let lab = RealHerdr::lab();
    lab.ok(&["setup", "--yes", "--no-start"]);
    let real = RealHerdr::start(lab);
    let plugins = real.call("plugin.list", json!({}))["plugins"].take();
    assert_includes(&plugins, json!([{ "plugin_id": "spyglass" }]));
    // herdr leaves the key out when there is no warning.
    assert_eq!(plugins[0].get("warnings"), None);
    let status = || real.lab.envelope(&["status"]).1["result"].take();
    eventually(|| status()["started_by_herdr"] == true);
    let pane = real.agent("native");
    eventually(|| status()["hooks_heard"] != 0);
    let short_id = real.lab.row("native", json!({}))["id"].as_str().unwrap()[..8].to_owned();
    eventually(|| real.call("pane.get", json!({ "pane_id": pane }))["pane"]["tokens"]["spyglass_id"] == short_id);
    real.herdr(&["plugin", "disable", "spyglass"]);
    eventually(|| status()["running"] == false);
}

#[test]
#[ignore = "needs a real herdr in HERDR_BIN"]
fn every_request_that_we_make_fits_herdrs_own_schema() {
    let lab = Lab::new([FakePane::agent("w1:p1", "copilot", "idle", Some("native"))]);
    lab.ok(&["screen", "native"]);
    lab.ok(&["screen", "native", "--format", "ansi"]);
    // No agent is there to record the prompt.
    lab.unconfirmed(&["send", "native", "hi"]);
    eventually(|| {
        !lab.herdr_requests("agent.list").is_empty() && !lab.herdr_requests("pane.report_metadata").is_empty()
    });
    eventually(|| {
        lab.hook("w1:p1");
        !lab.herdr_requests("agent.get").is_empty()
    });
    lab.ok(&["kill", "native", "--force"]);
    eventually(|| lab.herdr_requests("pane.report_metadata").len() > 1);

    let mut schema: Value =
        serde_json::from_slice(&lab.program(herdr_bin()).args(["api", "schema", "--json"]).output().unwrap().stdout)
            .unwrap();
    schema["$ref"] = "#/schemas/request".into();
    let validator = jsonschema::validator_for(&schema).unwrap();
    assert!(!validator.is_valid(&json!({ "id": "x", "method": "pane.read", "params": {} })));
    let requests = lab.herdr.state().requests.clone();
    let methods: BTreeSet<&str> = requests.iter().map(|request| request["method"].as_str().unwrap()).collect();
    let expected = "agent.get agent.list events.subscribe pane.close pane.process_info pane.read pane.report_metadata \
        pane.send_input pane.send_keys plugin.list session.snapshot";
    assert_eq!(methods, expected.split(' ').collect());
    for request in &requests {
        assert!(validator.is_valid(request), "{request}");
    }
}
