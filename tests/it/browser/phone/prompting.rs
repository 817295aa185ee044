//! The composer, the queue and Stop.

use super::paired_browser::*;

at_both_widths!(a_busy_agent_is_steered_queued_for_and_stopped);
on_a_phone!(
    a_draft_outlives_a_reload_and_a_refusal,
    a_prompt_over_a_bad_connection_is_sent_once,
    a_prompt_that_may_have_gone_is_not_offered_again,
    a_retry_of_a_prompt_that_had_arrived_does_nothing,
    a_prompt_that_is_edited_while_it_is_on_its_way_goes_only_once,
);

const FIELD: &str = ".composer textarea";
const DRAFT: &str = "$('.composer textarea')?.value";

fn opened<'a>(browser: &'a Browser, lab: &Lab) -> PairedBrowser<'a> {
    let phone = PairedBrowser::pair(browser, lab, CONTROL);
    phone.open(lab.row(NATIVE, json!({}))["id"].as_str().unwrap());
    phone
}

fn a_draft_outlives_a_reload_and_a_refusal(browser: &Browser) {
    let (lab, _sidecar, mut bridge) = bridged_lab("");
    let phone = opened(browser, &lab);
    phone.press(FIELD, "/compact");
    phone.click(".send");
    phone.sees("#footer .receipt", "was not carried out");
    phone.click(".edit");
    phone.wait(DRAFT, "/compact");
    phone.press(FIELD, &"\u{e003}".repeat("/compact".len()));
    phone.press(FIELD, "/tmp is full");
    phone.reload();
    phone.wait(DRAFT, "/tmp is full");

    phone.click(".send");
    let call = bridge.next_call();
    bridge.reply(&call, "working");
    phone.sees("#footer .receipt", "was not carried out");
    phone.click(".edit");
    phone.wait(DRAFT, "/tmp is full");
    phone.click(".send");
    assert_eq!(bridge.apply(json!({ "turn": "t1" }))["args"]["text"], "/tmp is full");
    phone.sees_only(".outgoing", &[]);
    phone.reload();
    phone.wait(DRAFT, "");
}

fn a_busy_agent_is_steered_queued_for_and_stopped(browser: &Browser) {
    let (lab, _sidecar, mut bridge) = bridged_lab("");
    let phone = opened(browser, &lab);
    bridge.state(json!({ "turn": "t1" }));
    phone.press(FIELD, "Use tabs");
    phone.click(".steer");
    assert_includes(&bridge.apply(json!({ "turn": "t1" }))["args"], json!({ "text": "Use tabs", "steer": true }));
    for (text, count) in [("Never mind", 1), ("Then test", 2)] {
        phone.press(FIELD, text);
        phone.click(".queue");
        phone.wait("document.querySelectorAll('.cancel').length", count);
    }
    phone.assert_fits();
    phone.tap(".cancel");
    phone.sees_only(".bubble", &["Then test"]);
    lab.row(NATIVE, json!({ "queued_prompts": [{ "text": "Then test" }] }));

    // The button of a turn that is over cannot stop the next one.
    phone.eval("void (window.old = $('.stop'))");
    bridge.state(json!({ "turn": "t2" }));
    phone.wait("old.isConnected", false);
    phone.tap(".stop");
    assert_includes(&bridge.apply(json!({})), json!({ "call": "interrupt", "args": { "turn": "t2" } }));
    phone.sees(".outgoing", "Held");
    phone.sees_only(".stop", &[]);
}

fn a_prompt_over_a_bad_connection_is_sent_once(browser: &Browser) {
    let (lab, _sidecar, mut bridge) = bridged_lab("");
    let phone = opened(browser, &lab);
    phone.press(FIELD, "Go on");
    phone.tap_through_disconnects(".send", "prompt.send", || {
        assert_eq!(bridge.apply(json!({ "turn": "t1" }))["args"]["text"], "Go on");
    });
    phone.sees_only(".outgoing", &[]);
    bridge.assert_nothing_was_sent(&lab);
}

fn a_retry_of_a_prompt_that_had_arrived_does_nothing(browser: &Browser) {
    let (lab, _sidecar, mut bridge) = bridged_lab("");
    let phone = opened(browser, &lab);
    bridge.state(json!({ "turn": "t1" }));
    phone.press(FIELD, "Go on");
    // Otherwise the page would find out by itself, before there could be a retry.
    phone.devtools("Network.enable", json!({}));
    phone.devtools("Network.setBlockedURLs", json!({ "urls": ["*/command.get"] }));
    phone.devtools("Network.setBypassServiceWorker", json!({ "bypass": true }));
    phone.proxy.disconnect_at("prompt.send", Disconnect::BeforeResponse);
    phone.click(".steer");
    bridge.apply(json!({ "turn": "t1" }));
    phone.sees("#footer .receipt", "not known to have arrived");
    phone.proxy.reconnect();
    phone.reload();
    phone.tap("#footer .retry");
    phone.sees_only(".outgoing", &[]);
    bridge.assert_nothing_was_sent(&lab);
}

fn a_prompt_that_may_have_gone_is_not_offered_again(browser: &Browser) {
    let (lab, _sidecar, _bridge) = bridged_lab("");
    let phone = opened(browser, &lab);
    let details = json!({ "reason": "not_submitted", "unconfirmed": true });
    let error = json!({ "error": { "code": "state_conflict", "message": "herdr did not answer", "details": details } });
    phone.proxy.intercept("POST /v1/control/prompt.send ", 409, &error.to_string());
    phone.press(FIELD, "Go on");
    phone.click(".composer .send");
    phone.sees("#footer .receipt", "has not confirmed");
    phone.sees_only(".edit, .retry", &[]);
}

fn a_prompt_that_is_edited_while_it_is_on_its_way_goes_only_once(browser: &Browser) {
    let (lab, _sidecar, mut bridge) = bridged_lab("");
    let phone = opened(browser, &lab);
    phone.press(FIELD, "Go on");
    phone.proxy.disconnect_at("prompt.send", Disconnect::BeforeRequest);
    phone.click(".send");
    phone.sees(".receipt", "not known to have arrived");
    phone.proxy.reconnect();
    phone.sees(".receipt", "has not arrived");
    let first_id = phone.eval("JSON.parse(localStorage['spyglass.device.acts'])[0].id");
    phone.click(".edit");

    // The first version arrives after all.
    let _late = lab.spawn(&["send", NATIVE, "Go on", "--command-id", first_id.as_str().unwrap()]);
    bridge.apply(json!({}));
    phone.press(FIELD, ", please");
    phone.click(".send");
    phone.sees("#footer .receipt", "had arrived after all");
    phone.sees(".bubble", "Go on, please");
    bridge.assert_nothing_was_sent(&lab);
}
