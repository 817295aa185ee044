//! Compacting, clearing and configuring, where a real agent cannot be made to misbehave on demand.

use super::{control, lab, receipt_becomes};
use crate::support::{
    bridge::FakeBridge,
    device::{DEVICES_CONFIG, assert_refused},
    *,
};

fn settings(model: &str, mode: &str) -> Value {
    json!({
        "actions": ["compact", "clear", "model", "mode"],
        "model": model,
        "models": [{ "name": "small" }, { "name": "large" }, { "name": "bell\u{7}" }],
        "mode": mode,
        "modes": [{ "name": "default" }, { "name": "plan" }, { "name": "unasked", "skips_approvals": true }],
        "skips_approvals": mode == "unasked",
    })
}

fn offer_all(lab: &Lab, bridge: &mut FakeBridge) {
    bridge.state(json!({ "settings": settings("small", "default") }));
    lab.row("native", json!({ "model": "small", "mode": "default" }));
}

fn show_screen(lab: &Lab, state: &str) {
    let screen = std::fs::read_to_string(fixture(&format!("screens/copilot-{state}.ansi"))).unwrap();
    lab.herdr.state().update("w1:p1", |pane| pane.screen = screen);
}

#[test]
fn a_script_from_before_an_upgrade_is_offered_and_sent_none_of_these_acts() {
    let (lab, _sidecar, mut bridge) = lab();
    lab.row(
        "native",
        json!({ "mode": null, "control": { "actions": ["prompt", "attach_file", "interrupt", "respond"] } }),
    );
    lab.fails(&["compact", "native"], 7, "state_conflict", "not_supported");
    lab.fails(&["model", "native", "large"], 7, "state_conflict", "not_supported");
    bridge.assert_nothing_was_sent(&lab);
}

#[test]
fn a_switch_is_applied_only_when_the_agent_has_made_it() {
    let (lab, _sidecar, mut bridge) = lab();
    offer_all(&lab, &mut bridge);
    let choices = control(&lab, "conversation.choices", json!({ "target": "native" }));
    assert_includes(
        &choices["result"],
        json!({ "model": "small", "models": [{ "name": "small" }, { "name": "large" }] }),
    );
    lab.fails(&["model", "native", "made-up"], 1, "invalid_request", "unknown_model");
    let both = json!({ "command_id": "both", "target": "native", "model": "large", "mode": "plan" });
    assert_eq!(control(&lab, "conversation.configure", both)["error"]["details"]["reason"], "invalid_params");
    assert_includes(
        &lab.ok(&["model", "native", "small"]),
        json!({ "state": "applied", "note": "it was already set" }),
    );

    let switcher = lab.spawn(&["model", "native", "large", "--json"]);
    let call = bridge.next_call();
    assert_includes(&call, json!({ "call": "model", "args": { "name": "large" } }));
    bridge.reply(&call, "not_changed");
    assert_eq!(switcher.json()["error"]["details"]["reason"], "not_changed");
    assert_eq!(lab.row("native", json!({}))["model"], "small");

    let switch = ["model", "native", "large", "--command-id", "once"];
    let switcher = lab.spawn(&[&switch[..], &["--json"]].concat());
    bridge.apply(json!({ "settings": settings("large", "default") }));
    assert_eq!(switcher.json()["result"]["state"], "applied");
    lab.row("native", json!({ "model": "large" }));
    offer_all(&lab, &mut bridge);
    assert_eq!(lab.ok(&switch)["state"], "applied");
    bridge.assert_nothing_was_sent(&lab);
}

#[test]
fn only_a_person_at_the_machine_sets_a_mode_that_skips_approvals() {
    let lab = Lab::new([FakePane::agent("w1:p1", "copilot", "idle", Some("native"))]);
    lab.prompt("native", "earlier");
    lab.answer("native", "earlier answer");
    lab.configure(DEVICES_CONFIG);
    let _sidecar = lab.serve();
    let mut bridge = lab.bridge("w1:p1", "native");
    let phone = lab.pair("phone", &["--control"]);
    offer_all(&lab, &mut bridge);
    let set = |mode: &str| json!({ "command_id": mode, "target": "native", "mode": mode });
    assert_refused(&phone.try_act("conversation.configure", set("unasked")), 403, "skips_approvals");

    std::thread::scope(|scope| {
        let acting = scope.spawn(|| phone.act("conversation.configure", set("plan")));
        assert_eq!(bridge.apply(json!({ "settings": settings("small", "plan") }))["args"]["name"], "plan");
        assert_eq!(acting.join().unwrap()["state"], "applied");
    });

    let person = lab.spawn(&["mode", "native", "unasked", "--json"]);
    bridge.apply(json!({ "settings": settings("small", "unasked") }));
    assert_eq!(person.json()["result"]["state"], "applied");
    lab.row("native", json!({ "mode": "unasked", "skips_approvals": true }));
}

#[test]
fn a_conversation_that_is_busy_or_would_lose_something_is_left_alone() {
    let (lab, _sidecar, mut bridge) = lab();
    let settings = settings("small", "default");
    bridge.state(json!({ "turn": "t1", "settings": settings }));
    lab.row("native", json!({ "status": "working", "mode": "default" }));
    lab.fails(&["compact", "native"], 7, "state_conflict", "working");
    lab.fails(&["clear", "native"], 7, "state_conflict", "working");

    // An interrupt holds the queued prompt, so the conversation is idle and still has it.
    lab.ok(&["send", "native", "later", "--queue", "--command-id", "later"]);
    let interrupter = lab.spawn(&["interrupt", "native", "--json"]);
    bridge.apply(json!({ "settings": settings }));
    interrupter.json();
    lab.row("native", json!({ "status": "idle", "queued_prompts": [{ "held": true }] }));
    lab.fails(&["clear", "native"], 7, "state_conflict", "prompts_queued");
    let cancel = json!({ "command_id": "cancel", "target": "native", "prompt_command_id": "later" });
    assert_eq!(control(&lab, "prompt.cancel", cancel)["result"]["state"], "applied");

    show_screen(&lab, "draft");
    lab.fails(&["clear", "native"], 7, "state_conflict", "draft_present");
    lab.herdr.state().update("w1:p1", |pane| pane.screen = "Something covers the input box".to_owned());
    lab.fails(&["clear", "native"], 7, "state_conflict", "menu_open");
    bridge.assert_nothing_was_sent(&lab);
}

#[test]
fn a_clear_that_no_new_conversation_follows_stays_unconfirmed() {
    let (lab, _sidecar, mut bridge) = lab();
    offer_all(&lab, &mut bridge);
    show_screen(&lab, "empty");
    let mut clearer = lab.spawn(&["clear", "native", "--command-id", "clear"]);
    let call = bridge.next_call();
    assert_eq!(call["call"], "clear");
    bridge.reply(&call, "unsure");
    assert_eq!(clearer.exit_code(), Some(8));
    receipt_becomes(&lab, "clear", json!({ "state": "unconfirmed" }));
}

#[test]
fn a_row_without_a_bridge_shows_a_flag_that_skips_approvals() {
    let lab = Lab::new([
        FakePane::agent("w1:p1", "copilot", "idle", Some("asking")),
        FakePane::agent("w1:p2", "copilot", "idle", Some("skipping")),
    ]);
    let processes = [lab.agent_process(), lab.agent_process()];
    for ((pane, flag), process) in [("w1:p1", "--allow-all-urls"), ("w1:p2", "--yolo")].iter().zip(&processes) {
        lab.herdr.state().update(pane, |pane| {
            pane.foreground = vec![process.pid()];
            pane.argv = vec!["copilot".to_owned(), (*flag).to_owned()];
        });
    }
    lab.row("skipping", json!({ "skips_approvals": true, "mode": null }));
    lab.row("asking", json!({ "skips_approvals": false }));
}
