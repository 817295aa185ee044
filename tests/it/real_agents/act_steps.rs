//! Steps that the tests of remembered approvals, compaction, clearing, models and modes share.

use std::{collections::BTreeMap, fs, path::PathBuf};

use super::{
    control::{apply, wait_for_request},
    harness::*,
};

/// Calls the control API, and returns the result.
#[track_caller]
pub fn call_control(fixture: &AgentFixture, method: &str, params: Value) -> Value {
    let request = json!({ "id": 1, "method": method, "params": params }).to_string();
    let output = fixture.run_with_input(&["control", "rpc"], request.as_bytes());
    let mut reply: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert!(reply["error"].is_null(), "{reply}");
    reply["result"].take()
}

/// `kind` is `models` or `modes`.
#[track_caller]
pub fn choices(fixture: &AgentFixture, id: &str, kind: &str) -> Vec<String> {
    let listed = call_control(fixture, "conversation.choices", json!({ "target": id }));
    listed[kind].as_array().unwrap().iter().map(|choice| choice["name"].as_str().unwrap().to_owned()).collect()
}

/// Sends a prompt whose call must ask with this rule, and grants the rule.
#[track_caller]
pub fn remember(fixture: &AgentFixture, id: &str, prompt: &str, rule: Value) {
    apply(fixture, &["send", id, prompt]);
    let request = wait_for_request(fixture, id, json!({ "rule": rule, "can_remember": true }));
    let params = json!({
        "command_id": format!("remember-{}", fastrand::u64(..)),
        "target": id, "request_id": request, "decision": "approve", "remember": true,
    });
    let receipt = call_control(fixture, "request.respond", params);
    assert_includes(&receipt, json!({ "state": "applied", "via": "bridge", "note": null }));
    wait_until_idle(fixture, id);
}

#[track_caller]
pub fn assert_runs_unasked(fixture: &AgentFixture, id: &str, prompt: &str) {
    assert_eq!(fixture.text(&["send", id, prompt, "--print"]), "Done.\n");
}

/// Sends a prompt whose call must raise a request that includes `expected`, and denies it.
#[track_caller]
pub fn assert_asks(fixture: &AgentFixture, id: &str, prompt: &str, expected: Value) {
    apply(fixture, &["send", id, prompt]);
    let request = wait_for_request(fixture, id, expected);
    apply(fixture, &["deny", id, "--request", &request]);
    wait_until_idle(fixture, id);
}

#[track_caller]
pub fn wait_until_idle(fixture: &AgentFixture, id: &str) {
    fixture.row(id, json!({ "status": "idle", "requests": [] }));
}

/// Gives the project an `npm test` that counts its runs.
pub fn add_npm_test(fixture: &AgentFixture) {
    write(fixture.project().join("package.json"), json!({ "scripts": { "test": "echo run >> runs" } }).to_string());
}

pub fn npm_test_runs(fixture: &AgentFixture) -> usize {
    fs::read_to_string(fixture.project().join("runs")).unwrap().lines().count()
}

/// The text of each of these files in the home folder, or `None` if it does not exist.
pub fn read_settings(fixture: &AgentFixture, names: &[&str]) -> BTreeMap<PathBuf, Option<String>> {
    let paths = names.iter().map(|name| fixture.home.join(name));
    paths.map(|path| (path.clone(), fs::read_to_string(path).ok())).collect()
}

/// Returns the id of the new conversation.
#[track_caller]
pub fn clear(fixture: &AgentFixture, id: &str) -> String {
    let receipt = fixture.ok(&["clear", id]);
    assert_eq!(receipt["state"], "applied");
    let new_id = receipt["new_conversation_id"].as_str().unwrap().to_owned();
    assert_ne!(new_id, id);
    wait_until_idle(fixture, &new_id);
    new_id
}
