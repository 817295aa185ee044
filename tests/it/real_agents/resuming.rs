//! Resuming the real agents. These tests need real herdr.

use super::harness::*;

on_each_agent!(on_real_herdr_an_ended_conversation_goes_on_with_its_history_unless_a_process_holds_it);

fn on_real_herdr_an_ended_conversation_goes_on_with_its_history_unless_a_process_holds_it(kind: AgentKind) {
    let fixture = ManagedFixture::new("");
    let less_strict: &[&str] = match kind {
        AgentKind::Claude => &["--permissions", "inherit", "--", "--permission-mode=acceptEdits"],
        _ => &["--permissions", "bypass"],
    };
    let first = fixture
        .launch(&[&["-a", kind.name(), "--name", "keeper", "-p", "say: the word is plum"], less_strict].concat());
    let row = fixture.row(&first, json!({ "status": "idle", "last_message": "the word is plum" }));
    let id = row["id"].as_str().unwrap();
    let native = row["native_session_id"].as_str().unwrap();
    let resumable = json!({ "status": "ended", "control": { "actions": ["resume"] } });
    fixture.fails(&["resume", id], 7, "state_conflict", "not_ended");
    fixture.ok(&["kill", id]);
    fixture.row(id, resumable.clone());

    resume_once_free(&fixture, &["resume", id, "-p", "recall: the word is"]);
    let running = json!({ "id": id, "path": "keeper", "status": "idle", "phase": "running", "cwd": fixture.project() });
    fixture.row(id, json!({ "last_message": "plum" }));
    assert_eq!(fixture.row(id, running.clone())["control"]["via"], "bridge");
    assert_eq!((fixture.panes().len(), fixture.rows().len()), (1, 1), "{:#?}", fixture.rows());
    // It has lost the permissions of its first start.
    fixture.ok(&["send", id, "run: touch asked"]);
    let asking = until(|| fixture.row(id, json!({})), |row| row["requests"][0]["answerable"] == true);
    assert!(!fixture.project().join("asked").exists());
    fixture.ok(&["approve", id, "--request", asking["requests"][0]["id"].as_str().unwrap()]);
    fixture.row(id, json!({ "status": "idle", "last_message": "Done." }));
    fixture.ok(&["kill", id]);
    fixture.row(id, resumable.clone());
    // Copilot asks before it resumes a session whose last process has not exited yet.
    fixture.assert_nothing_is_left();

    let arguments = if kind == AgentKind::Codex { "--no-daemon resume" } else { "--resume" };
    let command = format!("{} {arguments} {native}", kind.name());
    let by_hand = fixture.open(kind, &command);
    by_hand.shows("Done.");
    let (_, refused) = fixture.envelope(&["resume", id]);
    assert!(["held", "not_ended"].contains(&refused["error"]["details"]["reason"].as_str().unwrap()), "{refused}");
    by_hand.row(json!({ "id": id, "status": "idle", "managed": false }));
    by_hand.type_text("/exit");
    by_hand.press(&["enter"]);
    fixture.row(id, resumable);

    resume_once_free(&fixture, &["resume", id]);
    fixture.row(id, running);
    let _second = fixture.open(kind, &command);
    let contested = fixture.row(id, json!({ "control": { "actions": [] } }));
    assert!(["contested", "multiple_panes"].contains(&contested["control"]["reason"].as_str().unwrap()), "{contested}");
}

/// An agent's process outlives its row for a moment.
#[track_caller]
pub fn resume_once_free(fixture: &ManagedFixture, args: &[&str]) {
    let reply = until(|| fixture.envelope(args).1, |reply| reply["error"]["details"]["reason"] != "held");
    assert_includes(&reply, json!({ "ok": true }));
}
