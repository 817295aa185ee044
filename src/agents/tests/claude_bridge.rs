//! What Claude Code records of our bridge's acts.

use super::support::*;

fn with(mut record: Value, more: &Value) -> Value {
    record.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    record
}

fn from_plugin(id: &str, parent: Option<&str>, text: &str, as_user: bool) -> Value {
    let origin = json!({ "kind": "plugin", "name": "herdr-spyglass", "asUser": as_user });
    with(claude("user", id, parent, json!(text)), &json!({ "origin": origin, "promptSource": "system" }))
}

fn interruption(parent: &str, turn: &str) -> Value {
    let row = json!({ "name": "herdr-spyglass.interrupted", "data": { "turn": turn } });
    json!({ "type": "system", "subtype": "informational", "uuid": "notice", "parentUuid": parent, "pluginRow": row })
}

#[test]
fn only_what_a_plugin_passes_on_as_the_users_is_a_prompt() {
    let records = [from_plugin("a", None, "Ours", true), from_plugin("b", Some("a"), "A plugin's own", false)];
    assert_eq!(TestSession::with_log("claude", lines(records)).messages(), ["Ours"]);
}

#[test]
fn an_interrupt_ends_the_turn_that_it_names_and_no_other() {
    for (turn, outcome) in [("a", Some(crate::model::TurnOutcome::Interrupted)), ("earlier", None)] {
        let session =
            TestSession::with_log("claude", lines([from_plugin("a", None, "Ours", true), interruption("a", turn)]));
        assert_eq!(session.facts().last_turn.map(|last| last.outcome), outcome);
    }
}
