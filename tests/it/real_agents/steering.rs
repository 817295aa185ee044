//! Prompts that steer a turn during a long step, and interrupts that come before the agent reads those prompts.

use super::{
    control::{apply, fixture_with_control, start_bridged},
    harness::*,
};

on_each_agent!(a_wait_for_a_steering_prompt_ends_after_an_interrupt);

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn a_wait_for_a_steering_prompt_ends_after_an_interrupt_on_opencode() {
    a_wait_for_a_steering_prompt_ends_after_an_interrupt(AgentKind::OpenCode);
}

fn begin_long_step(fixture: &AgentFixture, id: &str) {
    apply(fixture, &["send", id, "slow: 600"]);
    eventually(|| fixture.slow_replies() > 0);
}

/// Waits until the act has a receipt that is `applied`.
fn applied_receipt(fixture: &AgentFixture, command_id: &str) -> Value {
    let request = json!({ "id": 1, "method": "command.get", "params": { "command_id": command_id } }).to_string();
    let read = || fixture.run_with_input(&["control", "rpc"], request.as_bytes()).stdout;
    let receipt = || serde_json::from_slice::<Value>(&read()).unwrap()["result"].take();
    until(receipt, |receipt| receipt["state"] == "applied")
}

fn a_wait_for_a_steering_prompt_ends_after_an_interrupt(kind: AgentKind) {
    let fixture = fixture_with_control(kind);
    let (_agent, id) = start_bridged(&fixture, kind);
    begin_long_step(&fixture, &id);
    let waiter = fixture.spawn(&["send", &id, "say: Steered", "--steer", "--print", "--json", "--command-id", "steer"]);
    let note = applied_receipt(&fixture, "steer")["note"].as_str().unwrap().to_owned();
    assert!(note.contains("next step"), "{note}");
    apply(&fixture, &["interrupt", &id]);

    let reply = waiter.json();
    let has_entered = fixture.messages(&id).iter().any(|text| text == "say: Steered");
    if has_entered {
        assert_eq!(reply["result"]["response"], "Steered", "{reply}");
        assert!(!note.contains("discards"), "{note}");
    } else {
        assert_eq!(reply["error"]["details"]["reason"], "turn_interrupted", "{reply}");
        fixture.ok(&["send", &id, "say: Next", "--wait"]);
        let messages = fixture.messages(&id);
        let was_kept = messages.iter().any(|text| text == "say: Steered");
        assert!(note.contains(if was_kept { "with the next prompt" } else { "discard" }), "{note}: {messages:?}");
    }
    applied_receipt(&fixture, "steer");
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn an_interrupt_after_four_steering_prompts_is_applied_and_none_of_them_is_lost_in_silence() {
    let fixture = fixture_with_control(AgentKind::Claude);
    let (_agent, id) = start_bridged(&fixture, AgentKind::Claude);
    begin_long_step(&fixture, &id);
    let turn = fixture.row(&id, json!({}))["turn"]["id"].as_str().unwrap().to_owned();
    let texts = ["say: One", "say: Two", "say: Three", "say: Four"];
    let senders =
        texts.map(|text| fixture.spawn(&["send", &id, text, "--steer", "--json", "--command-id", &text[5..]]));
    // Otherwise the interrupt could come before all of them.
    applied_receipt(&fixture, "One");
    apply(&fixture, &["interrupt", &id, "--turn", &turn]);

    let replies = senders.map(|sender| sender.json());
    let copies = |text: &str| fixture.messages(&id).iter().filter(|message| *message == text).count();
    for (text, reply) in texts.iter().zip(&replies) {
        if reply["result"]["state"] == "applied" {
            eventually(|| copies(text) > 0);
        } else {
            let reason = reply["error"]["details"]["reason"].as_str();
            assert!(matches!(reason, Some("interrupted" | "working" | "turn_over")), "{reply}");
        }
    }
    fixture.row(&id, json!({ "status": "idle" }));
    for (text, reply) in texts.iter().zip(&replies) {
        assert_eq!(copies(text), usize::from(reply["result"]["state"] == "applied"), "{text}: {reply}");
    }
}
