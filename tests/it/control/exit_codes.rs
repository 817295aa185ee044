//! A script can tell from the exit code whether its act has happened, and whether the turn went well.

use super::lab;
use crate::support::*;

#[track_caller]
fn assert_may_have_happened(sender: &mut Process, command_id: &str) {
    let error = sender.json()["error"].take();
    assert_includes(&error["details"], json!({ "unconfirmed": true, "command_id": command_id }));
    let message = error["message"].as_str().unwrap();
    assert!(
        message.contains(command_id) && !message.contains("try again") && !message.contains("nothing"),
        "{message}"
    );
    assert_eq!(sender.exit_code(), Some(8));
}

#[test]
fn a_connection_that_is_lost_after_the_act_was_handed_over_exits_with_8() {
    let (lab, sidecar, bridge) = lab();
    let mut sender = lab.spawn(&["--json", "--no-start", "send", "native", "hi", "--command-id", "mine"]);
    bridge.next_call();
    drop(sidecar);
    assert_may_have_happened(&mut sender, "mine");
}

#[test]
fn a_wait_that_cannot_begin_does_not_advise_sending_again() {
    let (lab, _sidecar, mut bridge) = lab();
    let http = lab.http();
    let _subscribers: Vec<_> = (0..256).map(|_| http.events()).collect();
    let mut sender = lab.spawn(&["--json", "send", "native", "hi", "--print", "--command-id", "mine"]);
    bridge.apply(json!({ "turn": "t1" }));
    assert_may_have_happened(&mut sender, "mine");
}

#[test]
fn a_turn_that_fails_or_is_interrupted_exits_with_1_under_wait() {
    for (error, outcome) in [(json!("HTTP 400"), "failed"), (Value::Null, "interrupted")] {
        let (lab, _sidecar, mut bridge) = lab();
        let mut sender = lab.spawn(&["--json", "send", "native", "hi", "--wait"]);
        bridge.apply(json!({ "turn": "t1" }));
        lab.row("native", json!({ "status": "working" }));
        let later = jiff::Timestamp::now() + jiff::SignedDuration::from_secs(2);
        bridge.state(json!({ "mishap": { "error": error, "at": later } }));
        assert_eq!(sender.json()["result"]["outcome"], outcome);
        assert_eq!(sender.exit_code(), Some(1));
    }
}

#[test]
fn a_prompt_may_begin_with_a_dash_and_a_mistyped_flag_is_no_prompt() {
    let (lab, _sidecar, mut bridge) = lab();
    lab.fails(&["send", "native", "--quue"], 1, "invalid_request", "wrong_arguments");
    lab.fails(&["run", "-p", "--json"], 1, "invalid_request", "wrong_arguments");
    for words in [&["- fix the build"][..], &["---\ntitle: x\n---"], &["--force is broken"], &["--", "--force"]] {
        let sender = lab.spawn(&[&["--json", "send", "native", "--steer"], words].concat());
        assert_eq!(bridge.apply(json!({ "turn": "t1" }))["args"]["text"], *words.last().unwrap());
        assert_eq!(sender.json()["result"]["state"], "applied");
    }
    // These commands get as far as the sidecar, which refuses the folder.
    for command in [&["ask", "- one thing"][..], &["run", "-p", "- one thing"]] {
        lab.fails(&[command, &["--cwd", "/no/such/place"]].concat(), 2, "environment_error", "no_such_directory");
    }
}
