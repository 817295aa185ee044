//! Our entry among t3code's providers.

use super::*;

#[test]
fn link_adds_a_read_only_provider_and_unlink_leaves_the_settings_as_they_were() {
    let lab = Lab::new([]);
    let _sidecar = lab.serve();
    write(lab.home.join(".t3/userdata/environment-id"), "t3-id\n");
    let path = lab.home.join(".t3/userdata/settings.json");
    let original = "{\r\n  \"theme\": \"dark\",\r\n  \"providerInstances\": {\r\n    \"mine\": { \"driver\": \"codex\" }\r\n  }\r\n}\r\n";
    write(&path, original);
    let entry = || read_json(&path)["providerInstances"]["herdr"].take();
    lab.ok(&["t3code", "link", "--control"]);
    assert_includes(&entry(), json!({ "driver": "acpRegistry", "config": { "commandArgs": ["acp", "--control"] } }));
    assert_has(&lab.text(&["t3code", "link"]), "New threads, Model");
    assert!(entry()["accentColor"].is_string());
    eventually(|| lab.state.join("published/favicon.svg").is_file());
    assert_includes(&entry()["config"], json!({ "source": "local", "commandArgs": ["acp"] }));
    assert_includes(&entry()["environment"][0], json!({ "name": "SPYGLASS_ACP_CONTROL", "value": "0" }));
    lab.ok(&["t3code", "unlink"]);
    assert_eq!(std::fs::read_to_string(&path).unwrap(), original);

    write(&path, original.replace("mine", "herdr"));
    lab.fails(&["t3code", "link"], 2, "environment_error", "provider_in_use");
    assert_eq!(entry(), json!({ "driver": "codex" }));
}

#[test]
fn t3code_cannot_give_itself_control_by_its_providers_variables_or_arguments() {
    let (lab, _sidecar, id) = lab();
    lab.configure("");
    write(lab.home.join(".t3/userdata/environment-id"), "t3-id\n");
    let mut bridge = lab.bridge("w1:p1", "native");
    let start = |initialize: Value| {
        let process = Process::spawn(lab.command(&["acp", "--control"]).env("SPYGLASS_ACP_CONTROL", "1"));
        let mut client = AcpClient::new(process, initialize);
        client.load(&id);
        client
    };
    let assert_reported = |has_control: bool| {
        let words = if has_control { "its threads have control" } else { "its threads are read-only" };
        assert_eq!(lab.ok(&["status"])["t3code"]["control"], has_control);
        assert_has(&lab.text(&["status"]), words);
        assert_has(&lab.ok(&["doctor"]).to_string(), words);
    };
    lab.ok(&["t3code", "link"]);
    assert_reported(false);
    let mut old = start(json!({ "protocolVersion": 1, "clientInfo": { "name": "t3-code", "version": "0.0.0" } }));
    let mut new = start(json!({ "protocolVersion": 2, "info": { "name": "t3-code", "version": "0.0.0" } }));
    for client in [&mut old, &mut new] {
        assert_has(&client.prompt("go on"), "run `herdr-spyglass t3code link --control`");
    }

    // Only a client that has control gets as far as finding that there is no turn to stop.
    let mut editor = start(json!({ "protocolVersion": 1, "clientInfo": { "name": "editor", "version": "1" } }));
    assert_has(&editor.prompt("/interrupt"), "no turn is under way");
    for take_away in ["link", "unlink"] {
        lab.ok(&["t3code", "link", "--control"]);
        assert_reported(true);
        assert_has(&old.prompt("/interrupt"), "no turn is under way");
        lab.ok(&["t3code", take_away]);
        assert_has(&old.prompt("/interrupt"), "read-only");
    }
    bridge.assert_nothing_was_sent(&lab);
}
