//! What the footer says about steering, and for how long.

use super::paired_browser::*;

on_a_phone!(a_pending_steer_holds_up_neither_cancel_nor_stop, a_steers_note_goes_and_its_text_returns_after_a_stop);

const FIELD: &str = ".composer textarea";

fn working<'a>(browser: &'a Browser, lab: &Lab, bridge: &mut FakeBridge) -> PairedBrowser<'a> {
    let phone = PairedBrowser::pair(browser, lab, CONTROL);
    bridge.state(json!({ "turn": "t1" }));
    phone.open(lab.row(NATIVE, json!({ "status": "working" }))["id"].as_str().unwrap());
    phone
}

fn a_pending_steer_holds_up_neither_cancel_nor_stop(browser: &Browser) {
    let (lab, _sidecar, mut bridge) = bridged_lab("");
    let phone = working(browser, &lab, &mut bridge);
    phone.press(FIELD, "Never mind");
    phone.click(".queue");
    phone.sees(".cancel", "Cancel");
    phone.press(FIELD, "Use tabs");
    phone.click(".steer");
    assert_eq!(bridge.next_call()["args"]["steer"], true);
    phone.tap(".cancel");
    phone.sees_only(".bubble", &["Use tabs"]);
    phone.tap(".stop");
    assert_eq!(bridge.apply(json!({ "turn": "t1" }))["call"], "interrupt");
    phone.sees("#footer .receipt", "Sent. The agent has not confirmed it yet.");
}

fn a_steers_note_goes_and_its_text_returns_after_a_stop(browser: &Browser) {
    let (lab, _sidecar, mut bridge) = bridged_lab("");
    let phone = working(browser, &lab, &mut bridge);
    lab.prompt(NATIVE, "Work");
    phone.press(FIELD, "Use tabs");
    phone.click(".steer");
    let call = bridge.next_call();
    bridge.reply(&call, "steering");
    phone.sees("#footer .receipt", "Delivered. The prompt enters");
    phone.sees_only("#footer .receipt", &[]);

    lab.append_event(NATIVE, "abort", json!({ "reason": "user initiated" }));
    bridge.state(json!({}));
    phone.sees(".outgoing", "Use tabs");
    phone.sees(".outgoing .copy", "Copy");
    lab.prompt(NATIVE, "Go on");
    lab.answer(NATIVE, "Done");
    phone.sees_only("#footer .receipt", &[]);
}
