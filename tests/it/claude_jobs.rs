//! Claude Code's background jobs, from its pid files.

use crate::support::*;

fn claude(lab: &Lab, record: &Value) -> Process {
    let process = lab.agent_process();
    lab.write_claude_pid_file(process.pid(), record);
    process
}

fn job(id: &str, more: &Value) -> Value {
    let mut record =
        json!({ "sessionId": format!("{id}-session"), "kind": "bg", "jobId": id, "name": id, "status": "idle" });
    record.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    record
}

/// A pane whose process has parked the conversation `old` as the job `first`.
fn parked_pane(lab: &Lab, title: &str) -> Process {
    let viewer = claude(lab, &json!({ "sessionId": "old", "status": "busy", "parkedJobId": "first" }));
    let pane = FakePane::agent("w1:p1", "claude", "idle", Some("old"));
    lab.herdr.state().open(FakePane { foreground: vec![viewer.pid()], title: Some(title.to_owned()), ..pane });
    viewer
}

fn retitle(lab: &Lab, title: &str) {
    lab.herdr.state().update("w1:p1", |pane| pane.title = Some(title.to_owned()));
}

#[test]
fn a_blocked_job_that_no_pane_shows_is_listed_and_takes_no_act() {
    let lab = Lab::new([]);
    let _viewer = parked_pane(&lab, "1 awaiting input · claude agents");
    let _spare = claude(&lab, &job("spare", &json!({ "spare": true })));
    let waiting = claude(&lab, &job("first", &json!({ "status": "waiting", "waitingFor": "permission prompt" })));
    let expected = json!({
        "path": "unmanaged/default/job_first",
        "status": "blocked",
        "waiting_for": { "kind": "approval" },
        "locations": [],
        "owner": { "kind": "other_process", "pid": waiting.pid() },
        "notes": [{ "kind": "background_job" }],
    });
    lab.row("first-session", expected);
    assert_eq!(lab.rows().len(), 1);
    lab.fails(&["send", "first-session", "hello"], 7, "state_conflict", "not_on_screen");
    lab.fails(&["kill", "first-session", "--force"], 7, "state_conflict", "not_on_screen");
    drop(waiting);
    lab.row("first-session", json!({ "status": "ended", "owner": { "kind": "none" } }));
}

#[test]
fn a_parked_conversation_ends_and_names_the_last_job_of_its_chain() {
    let lab = Lab::new([]);
    let viewer = claude(&lab, &json!({ "sessionId": "old", "status": "busy" }));
    lab.herdr
        .state()
        .open(FakePane { foreground: vec![viewer.pid()], ..FakePane::agent("w1:p1", "claude", "idle", Some("old")) });
    lab.row("old", json!({ "status": "working" }));
    let _first = claude(&lab, &job("first", &json!({ "status": "busy", "parkedJobId": "second" })));
    let _second = claude(&lab, &job("second", &json!({ "unwatched": true })));
    lab.write_claude_pid_file(viewer.pid(), &json!({ "sessionId": "old", "status": "busy", "parkedJobId": "first" }));
    let old = lab.row("old", json!({ "status": "ended", "notes": [{ "kind": "moved_to_job" }] }));
    assert!(old["notes"][0]["message"].as_str().unwrap().contains("job second"));
    lab.row("second-session", json!({ "status": "idle", "locations": [] }));
}

#[test]
fn a_job_is_on_screen_only_where_the_pane_is_known_to_show_it() {
    let lab = Lab::new([]);
    let _viewer = parked_pane(&lab, "✳ Claude Code");
    let _first = claude(&lab, &job("first", &json!({})));
    let second = claude(&lab, &job("second", &json!({ "unwatched": true })));
    let shown = json!({ "locations": [{ "pane_id": "w1:p1", "on_screen": true }], "owner": { "kind": "herdr_pane" } });
    lab.row("first-session", shown.clone());
    lab.row("second-session", json!({ "locations": [] }));

    lab.fails(&["kill", "first-session", "--force"], 7, "state_conflict", "background_job");

    // Some other terminal opens the second job.
    lab.write_claude_pid_file(second.pid(), &job("second", &json!({})));
    for id in ["first-session", "second-session"] {
        lab.row(id, json!({ "locations": [{ "on_screen": null }] }));
        lab.fails(&["send", id, "hello"], 7, "state_conflict", "not_on_screen");
    }

    retitle(&lab, "✳ second");
    lab.row("second-session", shown);
    lab.row("first-session", json!({ "locations": [], "status": "idle" }));
    retitle(&lab, "claude agents");
    lab.row("second-session", json!({ "locations": [], "status": "idle" }));
}

#[test]
fn a_job_that_herdr_has_on_record_for_a_shell_is_not_in_that_pane() {
    let lab = Lab::new([]);
    let _job = claude(&lab, &job("first", &json!({ "unwatched": true })));
    lab.herdr
        .state()
        .open(FakePane { agent: None, ..FakePane::agent("w1:p1", "claude", "unknown", Some("first-session")) });
    lab.row("first-session", json!({ "status": "idle", "locations": [] }));
    assert_eq!(lab.rows().len(), 1);
}
