//! What the transcript says about a call that has no result.

use super::harness::*;

on_a_phone!(a_call_runs_or_waits_and_is_not_finished_once_its_turn_is_over);

fn a_call_runs_or_waits_and_is_not_finished_once_its_turn_is_over(browser: &Browser) {
    let (lab, _agents) = lab_with(&[(FIRST, "First")]);
    browser.sign_in(&lab);
    browser.click(".row");
    browser.sees(".message", "Ready");
    lab.prompt(FIRST, "Ask me");
    let arguments = json!({ "question": "Which?" });
    let call = json!({ "toolCallId": "c1", "name": "ask_user", "arguments": arguments });
    lab.append_event(FIRST, "assistant.message", json!({ "content": "", "toolRequests": [call] }));
    browser.sees_only("summary .outcome", &["running"]);
    let start = json!({ "toolCallId": "c1", "toolName": "ask_user", "arguments": arguments });
    lab.append_event(FIRST, "tool.execution_start", start);
    lab.herdr.state().set_status("w1:p1", "blocked");
    browser.sees_only("summary .outcome", &["waiting"]);
    lab.prompt(FIRST, "Something else");
    browser.sees_only("summary .outcome", &["not finished"]);
}
