//! State that an earlier release stored still opens. `control/upgrade.rs` covers the files that 0.2.0 added.

use crate::support::*;

/// Copies a recorded state directory into the lab. Returns its rows, including the peer's.
fn install_recorded_state(lab: &Lab, state: &str) -> Vec<Value> {
    for (path, (bytes, _)) in files_in(&fixture(state)) {
        write(lab.state.join(path.file_name().unwrap()), bytes);
    }
    // The state was recorded on Linux and long ago. Neither the platform nor the age is being tested.
    let mut pin = read_json(lab.state.join("environment.json"));
    pin["kind"] = Lab::new([]).environment_kind();
    write(lab.state.join("environment.json"), pin.to_string());
    let mut snapshot = read_json(lab.state.join("snapshot.json"));
    for row in snapshot["conversations"].as_array_mut().unwrap() {
        row["observed_at"] = json!(jiff::Timestamp::now());
    }
    snapshot["sockets"]["default"] = json!(lab.herdr.socket());
    write(lab.state.join("snapshot.json"), snapshot.to_string());
    [&snapshot["conversations"], &snapshot["peers"][0]["rows"]].map(|rows| rows.as_array().unwrap().clone()).concat()
}

#[test]
fn a_state_directory_of_format_1_opens_whole() {
    let lab = Lab::without_herdr();
    let stored = install_recorded_state(&lab, "format-1/state");
    assert_eq!(stored.len(), 5);
    assert_has_all(&lab, stored);
}

#[test]
fn the_state_of_0_1_0_opens_whole_and_its_published_folder_is_reused() {
    let lab = Lab::without_herdr();
    let stored = install_recorded_state(&lab, "format-1/0.1.0/state");
    let recorded = fixture("format-1/0.1.0/folder");
    let folder = lab.home.join("folder");
    for (path, (bytes, _)) in files_in(&recorded) {
        write(folder.join(path.strip_prefix(&recorded).unwrap()), bytes);
    }
    let mut manifest = read_json(lab.state.join("published.json"));
    manifest["directory"] = json!(folder);
    write(lab.state.join("published.json"), manifest.to_string());
    let config = std::fs::read_to_string(lab.state.join("config.toml")).unwrap();
    lab.configure(&config.replace("/home/user/.local/bin/herdr-spyglass", "no-such-program"));
    let token = std::fs::read_to_string(lab.state.join("token")).unwrap();
    let pin = read_json(lab.state.join("environment.json"));
    let before = files_in(&folder);

    lab.http().bearer(token.trim()).ok("/v1/environment");
    let after =
        until(|| files_in(&folder), |after| after[&folder.join("index.md")] != before[&folder.join("index.md")]);
    let ended = folder.join("conversations/default-w1_p1.md");
    assert_eq!(after[&ended], before[&ended], "an ended conversation's file is final");
    assert!(before.keys().all(|path| path.is_file()));
    assert_eq!(stored.len(), 6);
    assert_has_all(&lab, stored);
    assert_includes(&lab.ok(&["status"])["environment"], json!({ "id": pin["id"], "label": "laptop" }));
    assert_eq!(read_json(lab.state.join("environment.json")), pin);
}

#[track_caller]
fn assert_has_all(lab: &Lab, stored: Vec<Value>) {
    assert_eq!(lab.rows().len(), stored.len());
    for row in stored {
        let kept = [
            "id",
            "path",
            "aliases",
            "environment_id",
            "provider",
            "native_session_id",
            "title",
            "last_known_status",
            "locations",
            "resume_command",
        ];
        let expected: Value = kept.iter().map(|field| (*field, row[field].clone())).collect();
        for name in row["aliases"].as_array().unwrap().iter().chain([&row["id"]]) {
            assert_includes(&lab.ok(&["show", name.as_str().unwrap()])["conversation"], expected.clone());
        }
    }
    assert_eq!(lab.ok(&["status"])["problems"], json!([]));
}
