//! What the footer says of a retry and of background work.

use super::paired_browser::*;

on_a_phone!(the_footer_names_the_work_and_an_agent_with_background_work_takes_a_prompt);

fn the_footer_names_the_work_and_an_agent_with_background_work_takes_a_prompt(browser: &Browser) {
    let (lab, _sidecar, mut bridge) = bridged_lab("");
    let phone = PairedBrowser::pair(browser, &lab, CONTROL);
    phone.open(lab.row(NATIVE, json!({}))["id"].as_str().unwrap());

    bridge.state(json!({ "turn": "t1", "activity": "rate_limited" }));
    phone.sees(".activity", "Rate limited");
    phone.sees(".activity .stop", "Stop");
    bridge.state(json!({ "turn": "t1", "activity": "of_a_later_version" }));
    phone.sees(".activity", "Working");

    bridge.state(json!({ "background": true }));
    phone.sees(".activity", "To stop it, ask the agent");
    phone.assert_fits();
    phone.press(".composer textarea", "Go on");
    phone.click(".send");
    assert_includes(&bridge.apply(json!({ "turn": "t2" }))["args"], json!({ "text": "Go on", "steer": false }));
}
