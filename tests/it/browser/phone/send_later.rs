//! Continuing when a rate limit resets.

use jiff::{SignedDuration, Timestamp};

use super::paired_browser::*;

on_a_phone!(a_turn_that_failed_on_a_limit_can_be_continued_when_it_resets);

fn a_turn_that_failed_on_a_limit_can_be_continued_when_it_resets(browser: &Browser) {
    let (lab, _sidecar, mut bridge) = bridged_lab("");
    let phone = PairedBrowser::pair(browser, &lab, CONTROL);
    phone.open(lab.row(NATIVE, json!({}))["id"].as_str().unwrap());
    let reset = Timestamp::from_second(Timestamp::now().as_second() + 3600).unwrap();
    let usage = json!({ "limits": [{ "name": "5-hour", "percent": 100, "resets_at": reset }] });
    bridge.state(json!({ "usage": usage, "mishap": { "error": "Limit reached", "at": Timestamp::now() } }));
    phone.sees(".limit-offer", "The 5-hour limit is used up");
    phone.assert_fits();

    phone.tap(".continue");
    let time = format!("{:.3}", reset + SignedDuration::from_mins(1));
    lab.row(NATIVE, json!({ "queued_prompts": [{ "text": "Continue", "not_before": time }] }));
    phone.sees(".outgoing", "Queued for");
    phone.sees_only(".continue", &[]);
    phone.tap(".cancel");
    lab.row(NATIVE, json!({ "queued_prompts": [] }));

    phone.sees(".limit-offer", "Continue when the limit resets");
    phone.tap(".continue");
    phone.sees(".outgoing", "Queued for");
    lab.prompt(NATIVE, "Typed");
    lab.answer(NATIVE, "Done");
    phone.sees(".outgoing", "Held, since a prompt was typed at the terminal");
    phone.assert_fits();
    phone.tap(".send-now");
    assert_eq!(bridge.apply(json!({ "turn": "t1" }))["args"]["text"], "Continue");
    phone.sees_only(".outgoing", &[]);
}
