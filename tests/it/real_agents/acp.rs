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
    report["updates"].to_string()
}

#[test]
#[ignore = "needs the agent CLIs on PATH, and the packages of .ci/agents"]
fn a_client_with_full_access_reads_approves_prompts_and_answers_only_when_told_to() {
    let fixture = fixture_with_control(AgentKind::Copilot);
    let (agent, id) = start_bridged(&fixture, AgentKind::Copilot);
    agent.request_approval("touch notes.txt");
    let approval = wait_for_request(&fixture, &id, json!({ "text": "touch notes.txt" }));

    let script = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join(".ci/agents/acp-client.mjs");
    let mut client =
        Process::spawn(fixture.program("node").arg(script).arg(&id).arg(binary()).args(["acp", "--control"]));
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
}
