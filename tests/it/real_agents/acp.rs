//! A real Copilot, driven through `acp` by the protocol's own TypeScript client.

use super::{
    control::{fixture_with_control, start_bridged, wait_for_request},
    harness::*,
};

/// Sends a prompt, and returns all that arrived until its turn ended.
#[track_caller]
fn turn(client: &mut Process, text: &str) -> String {
    client.write_line(text);
    let report = client.json();
    assert_includes(&report, json!({ "stopReason": "end_turn", "permissionRequests": 0 }));
    // An answer may be split into chunks anywhere, so their text is also given joined.
    let updates = report["updates"].as_array().unwrap();
    let text: String = updates.iter().filter_map(|update| update["content"]["text"].as_str()).collect();
    format!("{}\n{text}", report["updates"])
}

/// The command that runs the client on the conversation `id`.
pub fn acp_client(fixture: &AgentFixture, id: &str) -> std::process::Command {
    let script = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join(".ci/agents/acp-client.mjs");
    let mut command = fixture.program("node");
    command.arg(script).arg(id).arg(binary()).args(["acp", "--control"]);
    command
}

fn load(fixture: &AgentFixture, id: &str) -> Process {
    Process::spawn(&mut acp_client(fixture, id))
}

#[test]
#[ignore = "needs the agent CLIs on PATH, and the packages of .ci/agents"]
fn a_client_with_full_access_reads_approves_prompts_and_answers_only_when_told_to() {
    let fixture = fixture_with_control(AgentKind::Copilot);
    let (agent, id) = start_bridged(&fixture, AgentKind::Copilot);
    agent.request_approval("touch notes.txt");
    let approval = wait_for_request(&fixture, &id, json!({ "text": "touch notes.txt" }));

    let mut client = load(&fixture, &id);
    let loaded = client.json();
    assert_includes(&loaded, json!({ "sessions": [{ "sessionId": id }] }));
    assert!(loaded["updates"].to_string().contains(&format!("/approve {}", &approval[..8])), "{loaded}");
    assert!(turn(&mut client, "/screen").contains("touch notes.txt"));
    assert!(!fixture.project().join("notes.txt").exists());

    let approved = turn(&mut client, &format!("/approve {}", &approval[..8]));
    assert!(approved.contains(r#""status":"completed""#) && approved.contains("Done."), "{approved}");
    assert!(fixture.project().join("notes.txt").exists());

    let answered = turn(&mut client, "say: From afar");
    assert!(answered.contains("From afar") && !answered.contains("user_message_chunk"), "{answered}");
    agent.shows("From afar");

    assert!(turn(&mut client, "ask: Which colour?").contains("/deny"));
    let question = wait_for_request(&fixture, &id, json!({ "kind": "question" }));
    assert!(turn(&mut client, &format!("/answer {question} Blue")).contains("Done."));

    let switched = turn(&mut client, "/mode plan");
    assert!(switched.contains(r#""currentModeId":"plan""#) && switched.contains("config_option_update"), "{switched}");
    agent.shows("Plan ·");
    let compacted = turn(&mut client, "/compact");
    assert!(compacted.contains("**Compacting**"), "{compacted}");
    fixture.row(&id, json!({ "status": "idle" }));
    let cleared = turn(&mut client, "/clear");
    assert!(cleared.contains("**Cleared:**"), "{cleared}");
    let answered = turn(&mut client, "say: Afresh");
    assert!(answered.contains("Afresh"), "{answered}");
    assert_ne!(agent.id(), id);
    assert!(fixture.messages(&id).iter().all(|message| !message.starts_with('/') && !message.contains("Afresh")));
}

#[test]
#[ignore = "needs real herdr, the agent CLIs on PATH, and the packages of .ci/agents"]
fn on_real_herdr_the_turn_of_a_resume_lasts_until_its_answer() {
    let fixture = ManagedFixture::new("");
    let first = fixture.launch(&["-a", "claude", "-p", "say: the word is plum"]);
    let id = fixture.row(&first, json!({ "status": "idle", "last_message": "the word is plum" }))["id"].take();
    let id = id.as_str().unwrap();
    let mut client = load(&fixture, id);
    client.json();
    fixture.ok(&["kill", id]);
    fixture.row(id, json!({ "status": "ended", "control": { "actions": ["resume"] } }));
    // The process outlives its row for a moment, and the conversation is held until it has gone.
    let resumed = until(|| turn(&mut client, "/resume slow: 1"), |updates| updates.contains("**Resuming**"));
    assert!(resumed.contains("That took a while."), "{resumed}");
}
