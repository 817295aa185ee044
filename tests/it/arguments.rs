//! Patterns and wrong values on the command line.

use crate::support::*;

#[test]
fn wait_takes_a_pattern() {
    let lab = Lab::new(["w1:p1", "w2:p1", "w2:p2"].map(|pane| FakePane::agent(pane, "gemini", "idle", None)));
    let targets = lab.ok(&["wait", "unmanaged/*/w2*", "w2:p1"])["targets"].take();
    assert_includes(&targets, json!([{ "status": "idle" }, { "status": "idle" }]));
    lab.herdr.state().set_status("w2:p2", "blocked");
    lab.row("w2:p2", json!({ "status": "blocked" }));
    lab.fails(&["wait", "w2:*"], 4, "blocked", "blocked");
    lab.fails(&["wait", "nothing/*"], 6, "not_found", "no_such_conversation");
}

#[test]
fn a_wrong_choice_is_answered_with_the_allowed_ones() {
    let lab = Lab::new([]);
    for (flag, allowed) in [("--gc", "`immediate`"), ("--permissions", "`bypass`")] {
        let error = String::from_utf8(lab.run(&["run", flag, "wrong"]).stderr).unwrap();
        assert!(error.contains(allowed), "{error}");
    }
}
