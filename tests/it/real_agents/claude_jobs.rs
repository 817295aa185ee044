//! Claude Code's background jobs.

use super::harness::*;

#[track_caller]
fn row_with(fixture: &AgentFixture, expected: &Value) -> Value {
    let rows = until(|| fixture.rows(), |rows| rows.iter().any(|row| includes(row, expected)));
    rows.into_iter().find(|row| includes(row, expected)).unwrap()
}

fn blocked_job(command: &str) -> Value {
    json!({ "status": "blocked", "waiting_for": { "command": command }, "locations": [] })
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn the_left_arrow_moves_a_conversation_to_a_job_that_the_pane_can_open() {
    let fixture = AgentFixture::new();
    let agent = fixture.start(AgentKind::Claude);
    let old = agent.chat("hello");
    agent.press_until("left", |screen| screen.contains("moved to the background"));
    fixture.row(&old, json!({ "status": "ended", "notes": [{ "kind": "moved_to_job" }] }));
    let job = row_with(&fixture, &json!({ "status": "idle", "title": "say: hello", "locations": [] }));
    let job = job["id"].as_str().unwrap();
    fixture.fails(&["send", job, "say: unseen"], 7, "state_conflict", "not_on_screen");

    agent.press_until("enter", |screen| screen.contains("mode on"));
    agent.request_approval("touch opened.txt");
    let shown = json!({ "id": job, "status": "blocked", "locations": [{ "on_screen": true }] });
    agent.row(shown);
    agent.confirm();
    agent.row(json!({ "id": job, "status": "idle", "last_message": "Done." }));

    agent.press_until("left", |screen| screen.contains("describe a task"));
    fixture.row(job, json!({ "locations": [] }));
    agent.submit("run: touch listed.txt");
    assert_ne!(row_with(&fixture, &blocked_job("touch listed.txt"))["id"], job);
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn a_job_from_bg_is_listed_while_blocked_and_is_on_screen_once_attached() {
    let fixture = AgentFixture::new();
    let agent = fixture.start(AgentKind::Claude);
    let old = agent.chat("hello");
    agent.submit("/bg run: touch later.txt");
    let job = row_with(&fixture, &blocked_job("touch later.txt"));
    fixture.row(&old, json!({ "status": "ended" }));

    let (_, job_id) = job["path"].as_str().unwrap().split_once("job_").unwrap();
    let viewer = fixture.open(AgentKind::Claude, &format!("claude attach {job_id}"));
    viewer.shows("1. Yes");
    viewer.row(json!({ "id": job["id"], "locations": [{ "on_screen": true }], "owner": { "kind": "herdr_pane" } }));
    viewer.confirm();
    viewer.row(json!({ "id": job["id"], "status": "idle", "last_message": "Done." }));
    until(|| fixture.ok(&["ls"])["conversations"].as_array().unwrap().len(), |open| *open == 1);
}
