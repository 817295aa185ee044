//! Starting, stopping, and the state on disk.

use std::{fs, net::TcpListener};

use crate::support::*;

fn lab() -> Lab {
    Lab::new([FakePane::agent("w1:p1", "copilot", "idle", Some("native"))])
}

fn environment(lab: &Lab) -> Value {
    lab.ok(&["start"]);
    lab.ok(&["status"])["environment"].take()
}

#[test]
fn starts_at_the_same_moment_make_one_sidecar() {
    let lab = lab();
    lab.fails(&["ls", "--no-start"], 2, "environment_error", "not_running");
    assert_eq!(lab.ok(&["status"])["running"], false);
    let starts: Vec<_> = (0..6).map(|_| lab.spawn(&["start", "--json"])).collect();
    let results: Vec<_> = starts.iter().map(|start| start.json()["result"].take()).collect();
    let runtime = read_json(lab.state.join("runtime.json"));
    assert!(results.iter().all(|result| includes(result, &runtime)), "{results:?}");
    assert_eq!(results.iter().filter(|result| result["started"] == true).count(), 1);
    lab.fails(&["serve"], 7, "state_conflict", "already_running");
    assert_eq!([lab.ok(&["stop"]), lab.ok(&["stop"])], [json!({ "stopped": true }), json!({ "stopped": false })]);
    assert!(!lab.state.join("runtime.json").exists());
}

#[test]
fn a_crash_leaves_nothing_that_blocks_the_next_start() {
    let lab = lab();
    let sidecar = lab.serve();
    let id = lab.rows()[0]["id"].clone();
    drop(sidecar);
    assert_includes(&json!(lab.rows()), json!([{ "id": id, "status": "idle" }]));
}

#[test]
fn a_newer_version_replaces_an_older_one_and_not_the_reverse() {
    let lab = lab();
    let mut old = lab.serve();
    for (version, is_replaced) in [("999.0.0", false), ("0.0.1", true)] {
        write(lab.state.join("runtime.json"), json!({ "version": version }).to_string());
        assert_eq!(lab.ok(&["start"])["started"], is_replaced);
    }
    assert_eq!(old.exit_code(), Some(0));
}

#[test]
fn the_environment_id_is_pinned_by_the_first_run() {
    let lab = lab();
    write(lab.home.join(".t3/userdata/environment-id"), "from-t3code\r\n");
    assert_includes(&environment(&lab), json!({ "id": "from-t3code", "t3code_environment_id": "from-t3code" }));
    // This id must never change, because stored rows and other programs' records depend on it.
    assert_eq!(lab.rows()[0]["id"], "091dd8b9-6b98-5237-a3a2-aa46f1cee6be");
    lab.ok(&["stop"]);
    lab.configure("[environment]\nid = \"later\"\nlabel = \"renamed\"");
    assert_includes(&environment(&lab), json!({ "id": "from-t3code", "label": "renamed" }));
}

#[cfg(target_os = "linux")]
#[test]
fn state_of_another_distro_or_kind_is_refused() {
    let mut lab = lab().with("WSL_DISTRO_NAME", "Ubuntu");
    assert_includes(&environment(&lab), json!({ "kind": "wsl", "distro": "Ubuntu" }));
    let pin: Value = serde_json::from_slice(&fs::read(lab.state.join("environment.json")).unwrap()).unwrap();
    assert_eq!(pin["has_wsl_ports"], true);
    lab.ok(&["stop"]);
    lab.vars.last_mut().unwrap().1 = "Debian".into();
    let message = lab.fails(&["start"], 2, "environment_error", "environment_mismatch")["message"].to_string();
    assert!(message.contains("wsl:Ubuntu") && message.contains("wsl:Debian"), "{message}");

    write(lab.state.join("environment.json"), json!({ "format": 1, "id": "x", "kind": "windows" }).to_string());
    assert_includes(
        &lab.fails(&["start"], 2, "environment_error", "environment_mismatch"),
        json!({ "details": { "pinned": "windows" } }),
    );
}

#[test]
fn a_damaged_snapshot_is_set_aside_and_the_identity_kept() {
    let lab = lab();
    let before = lab.rows();
    lab.ok(&["stop"]);
    write(lab.state.join("snapshot.json"), "{\"format\":1,\"conv");
    assert_includes(
        &json!(lab.rows()),
        json!([{ "id": before[0]["id"], "environment_id": before[0]["environment_id"] }]),
    );
    assert_includes(&lab.ok(&["status"])["problems"], json!([{ "kind": "snapshot_set_aside" }]));
    assert!(files_in(&lab.state).values().any(|(content, _)| content == b"{\"format\":1,\"conv"));
}

#[test]
fn a_lost_environment_id_is_recovered_from_the_snapshot() {
    let lab = lab();
    let id = environment(&lab)["id"].clone();
    lab.ok(&["stop"]);
    write(lab.state.join("environment.json"), "{");
    lab.fails(&["start"], 2, "environment_error", "damaged_state");
    fs::remove_file(lab.state.join("environment.json")).unwrap();
    assert_eq!(environment(&lab)["id"], id);
}

#[test]
fn state_of_a_newer_format_is_refused_and_left_alone() {
    for file in ["environment.json", "snapshot.json"] {
        let lab = lab();
        write(lab.state.join(file), r#"{"format":2,"novel":true}"#);
        lab.fails(&["ls"], 2, "environment_error", "newer_format");
        assert_eq!(read_json(lab.state.join(file)), json!({ "format": 2, "novel": true }));
    }
}

#[test]
fn a_wrong_config_names_its_file_line_and_key() {
    let lab = lab();
    lab.configure("[herdr]\nsession = []");
    let error = lab.fails(&["ls"], 2, "environment_error", "invalid_config");
    assert_includes(&error["details"], json!({ "file": lab.state.join("config.toml"), "line": 4, "key": "session" }));
}

#[test]
fn a_state_directory_too_deep_for_a_socket_still_works() {
    let lab = lab();
    let deep = lab.home.join("d".repeat(90)).join("e".repeat(40));
    write(deep.join("config.toml"), FREE_PORT_CONFIG);
    let lab = lab.with("SPYGLASS_HOME", deep);
    assert_eq!(lab.rows().len(), 1);
}

#[test]
fn a_taken_default_port_is_swapped_for_good_and_a_chosen_one_is_an_error() {
    let lab = lab();
    // If this fails, something else has the port, which serves as well.
    let _default = TcpListener::bind("127.0.0.1:4773");
    fs::remove_file(lab.state.join("config.toml")).unwrap();
    let first = lab.ok(&["start"])["http"].clone();
    lab.ok(&["stop"]);
    assert!(first != "http://127.0.0.1:4773" && lab.ok(&["start"])["http"] == first);
    lab.ok(&["stop"]);
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    write(lab.state.join("config.toml"), format!("[http]\nlisten = \"{}\"", taken.local_addr().unwrap()));
    lab.fails(&["start"], 2, "environment_error", "listen_failed");
}

#[test]
fn the_demo_shows_every_state_in_two_environments_and_touches_nothing() {
    let lab = lab();
    let before = files_in(&lab.home);
    let mut demo = lab.spawn(&["demo", "--json"]);
    let home = demo.json()["result"]["home"].as_str().unwrap().to_owned();
    let has = |listing: &Value, field: &str, values: &[&str]| {
        values.iter().all(|value| listing["conversations"].as_array().unwrap().iter().any(|row| row[field] == *value))
    };
    let listing = until(
        || lab.ok(&["--home", &home, "ls", "--all"]),
        |listing| {
            has(listing, "status", &["blocked", "working", "idle", "unknown", "ended"])
                && has(listing, "availability", &["live", "stale", "offline"])
        },
    );
    assert_eq!(listing["environments"].as_array().unwrap().len(), 2);
    lab.ok(&["--home", &home, "stop"]);
    assert_eq!(demo.exit_code(), Some(0));
    assert!(
        !std::path::Path::new(&home).exists() && files_in(&lab.home) == before && lab.herdr.state().requests.is_empty()
    );
}

#[test]
fn a_status_keeps_its_age_across_a_restart_unless_something_happened_meanwhile() {
    let lab = lab();
    lab.answer("native", "one");
    let since = || lab.row("native", json!({ "status": "idle" }))["status_changed_at"].take();
    let first = since();
    lab.ok(&["stop"]);
    assert_eq!(since(), first);
    lab.ok(&["stop"]);
    lab.answer("native", "two");
    assert_ne!(since(), first);
}

#[test]
fn rows_of_a_session_that_is_no_longer_watched_are_not_left_offline() {
    let lab = lab();
    let _work = lab.session("work", [FakePane::agent("w1:p1", "copilot", "idle", Some("other"))]);
    assert_eq!(lab.rows().len(), 2);
    lab.ok(&["stop"]);
    lab.configure("[herdr]\nsessions = [\"default\"]");
    assert_includes(&json!(lab.rows()), json!([{ "native_session_id": "native" }]));
}

#[cfg(unix)]
#[test]
fn a_sidecar_whose_state_was_deleted_stops() {
    let lab = lab();
    let mut sidecar = lab.serve();
    eventually(|| fs::remove_dir_all(&lab.state).is_ok());
    assert_eq!(sidecar.exit_code(), Some(2));
}

#[test]
fn a_variable_sets_what_is_logged_and_a_wrong_one_is_refused() {
    for (filter, shows_rows, shows_reads) in
        [("", false, false), ("debug", true, true), ("info,herdr_spyglass::index=debug", true, false)]
    {
        let lab = lab().with("SPYGLASS_LOG", filter);
        lab.row("native", json!({ "status": "idle" }));
        let log = fs::read_to_string(lab.state.join("spyglass.log")).unwrap();
        assert_eq!([log.contains("a new row"), log.contains("reading")], [shows_rows, shows_reads], "{log}");
    }
    for filter in ["verbose", "herdr_spyglass=loud"] {
        let error = lab().with("SPYGLASS_LOG", filter).fails(&["start"], 2, "environment_error", "invalid_log_filter");
        assert!(error["message"].to_string().contains("debug"));
    }
}
