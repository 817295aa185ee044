//! `compact`, `clear`, `model` and `mode` on the command line.

use crate::support::{
    bridge::{FakeBridge, settings},
    demo::Demo,
    *,
};

fn lab() -> (Lab, Process, FakeBridge) {
    let lab = Lab::new([FakePane::agent("w1:p1", "copilot", "idle", Some("native"))]);
    lab.prompt("native", "earlier");
    lab.answer("native", "earlier answer");
    let sidecar = lab.serve();
    let bridge = lab.bridge_with_settings("w1:p1", "native");
    (lab, sidecar, bridge)
}

#[test]
fn without_a_name_the_choices_are_listed_with_the_one_in_use_marked() {
    let (lab, _sidecar, mut bridge) = lab();
    assert_eq!(lab.text(&["model", "native"]), "* small\n  large  Slow and careful\n");
    assert_eq!(lab.text(&["mode", "native"]), "* default\n  plan\n  reckless  SKIPS APPROVALS\n");
    let listed = lab.ok(&["model", "native"]);
    schemas::check("conversation.choices.result", &listed);
    assert_includes(&listed, json!({ "model": "small", "models": [{ "name": "small" }, { "name": "large" }] }));

    bridge.state(json!({ "settings": { "model": "own" } }));
    lab.row("native", json!({ "model": "own" }));
    assert_eq!(lab.text(&["model", "native"]), "* own\nThis agent lists no models to switch to.\n");
    assert!(lab.text(&["mode", "native"]).starts_with("The mode in use is not known.\n"));
    bridge.assert_nothing_was_sent(&lab);
}

#[test]
fn show_and_ls_give_the_mode_and_warn_of_one_that_skips_approvals() {
    let (lab, _sidecar, mut bridge) = lab();
    for args in [&["ls"][..], &["show", "native"]] {
        assert!(!lab.text(args).contains("SKIPS APPROVALS"));
    }
    let switcher = lab.spawn(&["mode", "native", "reckless"]);
    assert_includes(
        &bridge.apply(settings("small", "reckless")),
        json!({ "call": "mode", "args": { "name": "reckless" } }),
    );
    assert!(switcher.line().starts_with("The mode is now reckless in "));
    let shown = lab.text(&["show", "native"]);
    assert!(
        shown.contains("model        small\nmode         reckless\n") && shown.contains("SKIPS APPROVALS"),
        "{shown}"
    );
    assert!(lab.text(&["ls"]).contains("└ SKIPS APPROVALS, in reckless mode"));
}

#[test]
fn clear_prints_the_new_conversation() {
    let (lab, _sidecar, bridge) = lab();
    let clearer = lab.spawn(&["clear", "native"]);
    let _bridge = lab.play_clear(bridge, "w1:p1", "next");
    let new_id = lab.row("next", json!({}))["id"].take();
    let line = clearer.line();
    assert!(line.starts_with(&format!("Began the new conversation {} ", &new_id.as_str().unwrap()[..8])), "{line}");
}

#[test]
fn the_demos_agents_switch_compact_and_clear() {
    let demo = Demo::start();
    let lab = &demo.lab;
    demo.run_profile("mine", "Hello");
    lab.row("mine", json!({ "status": "idle", "last_turn": { "outcome": "completed" } }));
    lab.ok(&["model", "mine", "made-up-mini"]);
    lab.ok(&["mode", "mine", "plan"]);
    assert!(lab.text(&["send", "mine", "Please edit something", "--print"]).contains("I am in plan mode"));
    lab.row("mine", json!({ "status": "idle" }));
    assert_eq!(lab.ok(&["compact", "mine"])["state"], "applied");
    demo.transcript_has("mine", "compacted");
    let old = lab.row("mine", json!({ "status": "idle" }));
    let new_id = lab.ok(&["clear", "mine"])["new_conversation_id"].take();
    assert_ne!(new_id, old["id"]);
    lab.row(new_id.as_str().unwrap(), json!({ "status": "idle", "model": "made-up-mini", "last_message": null }));
}
