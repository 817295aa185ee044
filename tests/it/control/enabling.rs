//! Which agents `control enable` chooses, where it puts their bridges, and what it does when one cannot be installed.

use crate::support::*;

#[test]
fn settings_that_cannot_be_changed_stop_no_other_bridge_and_the_error_names_the_keys() {
    let lab = Lab::new([]);
    // Root may write any file, so the content makes the change fail.
    let settings = lab.home.join(".copilot/settings.json");
    write(&settings, r#"{ "extensions": 5 }"#);
    let enable = ["control", "enable", "copilot", "pi", "--yes", "--json"];
    let output = lab.command(&enable).output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    let error = serde_json::from_slice::<Value>(&output.stdout).unwrap()["error"].take();
    let message = error["message"].as_str().unwrap();
    assert!(["enabledFeatureFlags.EXTENSIONS", "extensions.mode"].iter().all(|key| message.contains(key)), "{message}");
    assert_includes(&error, json!({ "details": { "enabled": [{ "provider": "pi" }] } }));
    let others_bridge = lab.home.join(".pi/agent/extensions/herdr-spyglass.js");
    assert!(others_bridge.exists());
    let report = lab.text(&["doctor"]);
    assert!(report.contains("enabledFeatureFlags.EXTENSIONS") && !report.contains("enabled for copilot"), "{report}");

    write(&settings, r#"{ "extensions": { "mode": "load_only" }, "enabledFeatureFlags": { "EXTENSIONS": true } }"#);
    lab.ok(&enable[..5]);
    assert!(lab.text(&["doctor"]).contains("enabled for copilot"));

    write(&settings, "{ damaged");
    assert_eq!(lab.command(&["control", "disable"]).output().unwrap().status.code(), Some(2));
    assert!(!others_bridge.exists() && !lab.home.join(".copilot/extensions/spyglass").exists());
}

#[test]
fn an_agent_on_the_path_is_chosen_though_it_has_never_run() {
    let lab = Lab::new([]);
    let program = lab.script("opencode", "true");
    let mut enable = lab.command(&["control", "enable", "--yes"]);
    assert!(enable.env("PATH", program.parent().unwrap()).output().unwrap().status.success());
    assert!(lab.home.join(".config/opencode/plugins/herdr-spyglass/tui.js").exists());
    assert!(!lab.home.join(".pi").exists());
}

#[test]
fn opencodes_bridge_follows_its_variables_and_is_removed_without_them() {
    let lab = Lab::new([]);
    let control = |args: &[&str], variables: &[(&str, &str)]| {
        let mut command = lab.command(&[&["control"], args].concat());
        command.envs(variables.iter().map(|(name, folder)| (name, lab.home.join(folder))));
        assert!(command.output().unwrap().status.success());
    };
    let has_bridge = |config: &str| lab.home.join(config).join("plugins/herdr-spyglass/tui.js").exists();
    control(&["enable", "opencode", "--yes"], &[("XDG_CONFIG_HOME", "xdg"), ("OPENCODE_CONFIG_DIR", "own")]);
    assert!(has_bridge("own") && !has_bridge("xdg/opencode"));
    control(&["enable", "opencode", "--yes"], &[("XDG_CONFIG_HOME", "xdg")]);
    assert!(has_bridge("xdg/opencode") && !has_bridge(".config/opencode"));
    control(&["disable"], &[]);
    assert!(!has_bridge("own") && !has_bridge("xdg/opencode"));
}
