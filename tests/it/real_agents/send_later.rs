//! Prompts that are queued for a time, on a real agent.

use super::{
    control::{fixture_with_control, start_bridged},
    harness::*,
};

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn copilot_gets_a_prompt_at_its_time_and_a_typed_prompt_holds_another() {
    let fixture = fixture_with_control(AgentKind::Copilot);
    let (agent, id) = start_bridged(&fixture, AgentKind::Copilot);
    assert_eq!(fixture.ok(&["send", &id, "say: Last", "--at", "2h"])["state"], "queued");
    assert_eq!(fixture.ok(&["send", &id, "say: Now", "--print"])["response"], "Now");
    assert_eq!(fixture.ok(&["send", &id, "say: Soon", "--at", "+2s", "--print"])["response"], "Soon");
    fixture.row(&id, json!({ "status": "idle", "queued_prompts": [{ "text": "say: Last", "held": false }] }));

    agent.chat("Typed");
    fixture.row(&id, json!({ "status": "idle", "queued_prompts": [{ "held": true, "held_by_typing": true }] }));
    fixture.ok(&["send-now", &id]);
    fixture.row(&id, json!({ "status": "idle", "last_message": "Last", "queued_prompts": [] }));
    let exchanges = ["Ready", "Now", "Soon", "Typed", "Last"].map(|word| [format!("say: {word}"), word.to_owned()]);
    assert_eq!(fixture.messages(&id), exchanges.concat());
}
