//! Resuming the real agents. These tests need real herdr.

use super::harness::*;

on_each_agent!(on_real_herdr_an_ended_conversation_goes_on_with_its_history_unless_a_process_holds_it);

fn on_real_herdr_an_ended_conversation_goes_on_with_its_history_unless_a_process_holds_it(kind: AgentKind) {
    let fixture = ManagedFixture::new("");
    let first = fixture.launch(&["-a", kind.name(), "--name", "keeper", "-p", "say: the word is plum"]);
    let row = fixture.row(&first, json!({ "status": "idle", "last_message": "the word is plum" }));
    let id = row["id"].as_str().unwrap();
    let native = row["native_session_id"].as_str().unwrap();
    let resumable = json!({ "status": "ended", "control": { "actions": ["resume"] } });
    fixture.fails(&["resume", id], 7, "state_conflict", "not_ended");
    fixture.ok(&["kill", id]);
    fixture.row(id, resumable.clone());

    let arguments = if kind == AgentKind::Codex { "--no-daemon resume" } else { "--resume" };
    let by_hand = fixture.open(kind, &format!("{} {arguments} {native}", kind.name()));
    by_hand.shows("the word is plum");
    let (_, refused) = fixture.envelope(&["resume", id]);
    assert!(["held", "not_ended"].contains(&refused["error"]["details"]["reason"].as_str().unwrap()), "{refused}");
    by_hand.row(json!({ "id": id, "status": "idle", "managed": false }));
    fixture.call("workspace.create", json!({ "cwd": fixture.home }));
    by_hand.type_text("/exit");
    by_hand.press(&["enter"]);
    fixture.row(id, resumable);

    // The process outlives its row for a moment.
    let resume = || fixture.envelope(&["resume", id, "-p", "recall: the word is"]).1;
    let resumed = until(resume, |reply| reply["error"]["details"]["reason"] != "held");
    assert_includes(&resumed, json!({ "ok": true, "result": { "conversation": { "id": id, "path": "keeper" } } }));
    let running = json!({ "status": "idle", "phase": "running", "cwd": fixture.project(), "last_message": "plum" });
    assert_eq!(fixture.row(id, running)["control"]["via"], "bridge");
    assert_eq!((fixture.panes().len(), fixture.rows().len()), (1, 1), "{:#?}", fixture.rows());

    let _second = fixture.open(kind, &format!("{} {arguments} {native}", kind.name()));
    let contested = fixture.row(id, json!({ "control": { "actions": [] } }));
    assert!(["contested", "multiple_panes"].contains(&contested["control"]["reason"].as_str().unwrap()), "{contested}");
}
