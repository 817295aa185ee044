//! What a release stored still opens, and the API has only grown.

use crate::support::*;

/// Makes a recorded state directory the lab's. Returns its rows, the peer's too.
fn adopt(lab: &Lab, state: &str) -> Vec<Value> {
    for (path, (bytes, _)) in files_in(&fixture(state)) {
        write(lab.state.join(path.file_name().unwrap()), bytes);
    }
    // It was made on Linux, and on any one day. Neither is what is being tested.
    let mut pin = read_json(lab.state.join("environment.json"));
    pin["kind"] = Lab::new([]).kind();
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
    let stored = adopt(&lab, "format-1/state");
    assert_eq!(stored.len(), 5);
    assert_has_all(&lab, stored);
}

#[test]
fn all_that_the_first_release_left_opens_whole_and_its_folder_is_still_ours() {
    let lab = Lab::without_herdr();
    let stored = adopt(&lab, "format-1/0.1.0/state");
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

/// Whether everything that `old` promised or allowed is still there in `new`.
fn has_only_grown(old: &Value, new: &Value, key: &str, is_request: bool) -> bool {
    let grown = |old: &Value, new: &Value, key: &str| has_only_grown(old, new, key, is_request);
    match (old, new) {
        _ if key == "description" && old.is_string() => true,
        (Value::Object(old), Value::Object(new)) => {
            let demands_more = is_request && new.contains_key("required") && !old.contains_key("required");
            !demands_more && old.iter().all(|(key, value)| grown(value, new.get(key).unwrap_or(&Value::Null), key))
        }
        (Value::Array(old), Value::Array(new)) if key == "required" && is_request => {
            new.iter().all(|field| old.contains(field))
        }
        (Value::Array(old), Value::Array(new)) => {
            old.iter().all(|item| new.iter().any(|candidate| grown(item, candidate, key)))
        }
        (Value::Number(old), Value::Number(new)) if key.starts_with("max") => new.as_f64() >= old.as_f64(),
        _ => old == new,
    }
}

#[test]
fn the_api_has_only_grown_since_format_1() {
    let frozen = files_in(&fixture("format-1/schemas"));
    assert_eq!(frozen.len(), 15);
    for path in frozen.into_keys() {
        let name = path.file_name().unwrap().to_str().unwrap();
        let current = read_json(format!("{}/schemas/{name}", env!("CARGO_MANIFEST_DIR")));
        assert!(
            has_only_grown(&read_json(&path), &current, "", name.contains(".params.")),
            "{name} has lost or changed something"
        );
    }
}

#[test]
fn a_removed_field_or_a_new_demand_is_not_growth() {
    let old = json!({ "properties": { "a": { "enum": [1, 2] } }, "required": ["a"] });
    assert!(has_only_grown(
        &old,
        &json!({ "properties": { "a": { "enum": [1, 2, 3] }, "b": {} }, "required": ["a"] }),
        "",
        true
    ));
    assert!(!has_only_grown(&old, &json!({ "properties": { "a": { "enum": [1] } }, "required": ["a"] }), "", false));
    assert!(!has_only_grown(
        &old,
        &json!({ "properties": { "a": { "enum": [1, 2] }, "b": {} }, "required": ["a", "b"] }),
        "",
        true
    ));
}
