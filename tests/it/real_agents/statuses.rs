//! What a row says while an agent compacts, retries or has background work, and how it takes prompts after a stop.

use super::{
    control::{apply, fixture_where_pi_compacts_anything, fixture_with_control, start_bridged, wait_for_request},
    harness::*,
};

const SIGNED_OUT_COPILOT: &str = "env -u COPILOT_OFFLINE -u COPILOT_PROVIDER_BASE_URL -u COPILOT_MODEL copilot";

on_each_bridged_agent!(a_compaction_and_a_retry_are_named_and_can_be_stopped);

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn a_compaction_and_a_retry_are_named_and_can_be_stopped_on_pi() {
    let fixture = fixture_where_pi_compacts_anything();
    let agent = fixture.start(AgentKind::Pi);
    agent.row(json!({ "status": "idle", "control": { "via": "bridge" } }));
    let id = agent.id();
    assert_answers(&fixture, &id, "Ready");
    stop_a_compaction_and_a_retry(&fixture, &agent, &id);
}

#[track_caller]
fn assert_answers(fixture: &AgentFixture, id: &str, answer: &str) {
    assert_eq!(fixture.ok(&["send", id, &format!("say: {answer}"), "--print"])["response"], answer);
}

fn approve_request(fixture: &AgentFixture, id: &str) {
    apply(fixture, &["approve", id, "--request", &wait_for_request(fixture, id, json!({}))]);
}

fn a_compaction_and_a_retry_are_named_and_can_be_stopped(kind: AgentKind) {
    let fixture = fixture_with_control(kind);
    let (agent, id) = start_bridged(&fixture, kind);
    stop_a_compaction_and_a_retry(&fixture, &agent, &id);
}

fn stop_a_compaction_and_a_retry(fixture: &AgentFixture, agent: &Agent, id: &str) {
    let idle = json!({ "status": "idle", "activity": null, "turn": null });
    assert_answers(fixture, id, "Enough to compact");

    let pause = fixture.pause_model();
    fixture.ok(&["send", id, "/compact"]);
    fixture.row(id, json!({ "status": "working", "activity": "compacting", "turn": {} }));
    assert!(fixture.text(&["ls"]).contains("working (compacting)"));
    fixture.fails(&["send", id, "say: Too early"], 7, "state_conflict", "working");
    apply(fixture, &["interrupt", id]);
    fixture.row(id, idle.clone());
    agent.screen_until(|screen| !screen.contains("Compacting conversation"));
    drop(pause);
    assert_answers(fixture, id, "After the compaction");

    // Codex gives up at once on a rate limit, and Claude Code does not say why it retries.
    let (prompt, activity) = match agent.kind {
        AgentKind::Codex => ("fail: 500", "retrying"),
        AgentKind::Claude => ("fail: 429", "retrying"),
        _ => ("fail: 429", "rate_limited"),
    };
    apply(fixture, &["send", id, prompt]);
    fixture.row(id, json!({ "status": "working", "activity": activity }));
    apply(fixture, &["interrupt", id]);
    fixture.row(id, idle);

    let menu = if agent.kind == AgentKind::OpenCode { "/models" } else { "/model" };
    assert_eq!(fixture.receipt(&["send", id, menu])["turn_started"], false);
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn claude_takes_prompts_after_a_stop_in_its_terminal() {
    let fixture = fixture_with_control(AgentKind::Claude);
    let (agent, id) = start_bridged(&fixture, AgentKind::Claude);
    let stopped = json!({ "status": "idle", "last_turn": { "outcome": "interrupted" } });

    // An early Esc puts the prompt back in the input box, where it must survive ours.
    agent.submit("slow: 600");
    eventually(|| fixture.slow_replies() > 0);
    assert_eq!(fixture.ok(&["send", &id, "say: Queued", "--queue"])["state"], "queued");
    agent.interrupt();
    fixture.row(&id, json!({ "status": "idle", "queued_prompts": [{ "held": true }] }));
    fixture.fails(&["send", &id, "/etc/hosts is wrong"], 7, "state_conflict", "stopped_in_terminal");
    assert_eq!(fixture.ok(&["send", &id, "say: Next", "--queue", "--print"])["response"], "Next");
    assert_eq!(fixture.messages(&id), ["say: Ready", "Ready", "say: Queued", "Queued", "say: Next", "Next"]);
    agent.shows("slow: 600");
    agent.press_until("ctrl+u", |screen| !screen.contains("slow: 600"));

    apply(&fixture, &["send", &id, "run: touch begun; sleep 600"]);
    approve_request(&fixture, &id);
    eventually(|| fixture.project().join("begun").exists());
    agent.press_until("ctrl+c", |screen| screen.contains("Interrupted"));
    fixture.row(&id, stopped.clone());
    assert_answers(&fixture, &id, "After the command");

    agent.request_approval("touch never");
    agent.press_until("esc", |screen| !screen.contains("1. Yes"));
    fixture.row(&id, stopped);
    assert_answers(&fixture, &id, "After the dialog");
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn claude_is_idle_and_takes_prompts_while_a_background_subagent_works() {
    let fixture = fixture_with_control(AgentKind::Claude);
    let (_agent, id) = start_bridged(&fixture, AgentKind::Claude);
    let call = json!({ "description": "Help", "prompt": "slow: 600", "run_in_background": true });
    fixture.ok(&["send", &id, &format!("tool: Agent {call}"), "--wait"]);
    eventually(|| fixture.slow_replies() > 0);
    let in_background = json!({ "status": "idle", "background_work": true });
    fixture.row(&id, in_background.clone());
    assert_answers(&fixture, &id, "Meanwhile");
    fixture.row(&id, in_background);
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn without_its_bridge_claude_is_idle_too_while_a_background_subagent_works() {
    let fixture = AgentFixture::new();
    let agent = fixture.start(AgentKind::Claude);
    let call = json!({ "description": "Help", "prompt": "slow: 600", "run_in_background": true });
    agent.submit(&format!("tool: Agent {call}"));
    eventually(|| fixture.slow_replies() > 0);
    agent.row(json!({ "status": "idle", "background_work": true, "last_message": "Done." }));
    let pause = fixture.pause_model();
    agent.submit("say: Meanwhile");
    agent.row(json!({ "status": "working" }));
    drop(pause);
    agent.row(json!({ "status": "idle", "background_work": true, "last_message": "Meanwhile" }));

    let pause = fixture.pause_model();
    agent.submit("/compact");
    agent.row(json!({ "status": "working" }));
    drop(pause);
    agent.row(json!({ "status": "idle", "background_work": true }));
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn a_command_that_steering_moves_to_copilots_background_ends_with_its_turn_or_is_background_work() {
    let fixture = fixture_with_control(AgentKind::Copilot);
    let (_agent, id) = start_bridged(&fixture, AgentKind::Copilot);
    let steer_during_command = |file: &str, prompt: &str| {
        apply(&fixture, &["send", &id, &format!("run: touch {file}; sleep 600")]);
        approve_request(&fixture, &id);
        eventually(|| fixture.project().join(file).exists());
        apply(&fixture, &["send", &id, prompt, "--steer"]);
    };

    steer_during_command("first", "slow: 600");
    fixture.row(&id, json!({ "status": "working", "turn": {}, "background_work": true }));
    eventually(|| fixture.slow_replies() > 0);
    assert_includes(&fixture.ok(&["interrupt", &id]), json!({ "state": "applied", "note": null }));
    fixture.row(&id, json!({ "status": "idle", "background_work": false, "last_turn": { "outcome": "interrupted" } }));

    steer_during_command("second", "say: Steered");
    let in_background = json!({ "status": "idle", "turn": null, "background_work": true });
    fixture.row(&id, in_background.clone());
    let refusal = fixture.fails(&["interrupt", &id], 7, "state_conflict", "turn_over");
    assert!(refusal.to_string().contains("background work"), "{refusal}");
    assert_answers(&fixture, &id, "Meanwhile");
    assert_eq!(fixture.ok(&["send", &id, "say: Queued", "--queue", "--print"])["response"], "Queued");
    fixture.row(&id, in_background);
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn a_prompt_to_a_copilot_that_is_signed_out_fails_with_its_message() {
    let fixture = fixture_with_control(AgentKind::Copilot);
    let command = format!("{SIGNED_OUT_COPILOT} --allow-tool='extension-permission-access(user:spyglass)'");
    let agent = fixture.start_with(AgentKind::Copilot, &command);
    agent.row(json!({ "status": "idle", "control": { "via": "bridge" } }));
    let id = agent.id();
    let (exit, reply) = fixture.envelope(&["send", &id, "say: Hello", "--print"]);
    assert_eq!((exit, &reply["error"]["details"]["reason"]), (1, &json!("turn_failed")), "{reply}");
    assert!(reply["error"]["message"].as_str().unwrap().contains("No GitHub OAuth token"), "{reply}");
    let output = fixture.run(&["send", &id, "say: Again", "--wait"]);
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).contains("No GitHub OAuth token"), "{output:?}");
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn a_prompt_that_is_typed_into_a_copilot_that_is_signed_out_is_refused_with_its_message() {
    let fixture = AgentFixture::new();
    let agent = fixture.start_with(AgentKind::Copilot, SIGNED_OUT_COPILOT);
    agent.shows("/login");
    agent.row(json!({ "status": "idle" }));
    let refusal = fixture.fails(&["send", &agent.id(), "say: Hello", "--wait"], 7, "state_conflict", "prompt_refused");
    assert!(refusal.to_string().contains("You must be logged in"), "{refusal}");
}
