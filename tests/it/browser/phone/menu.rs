//! A conversation's model and mode, and the menu that changes them.

use super::paired_browser::*;
use crate::support::bridge::settings;

on_a_phone!(the_menu_switches_compacts_and_clears, a_reader_sees_the_model_and_mode_and_has_no_menu);

const DRAFT: &str = "$('.composer textarea')?.value";

fn lab() -> (Lab, Process, FakeBridge) {
    let (lab, sidecar, _) = bridged_lab("");
    let bridge = lab.bridge_with_settings("w1:p1", NATIVE).with_heartbeats();
    (lab, sidecar, bridge)
}

fn the_menu_switches_compacts_and_clears(browser: &Browser) {
    let (lab, _sidecar, mut bridge) = lab();
    let phone = PairedBrowser::pair(browser, &lab, CONTROL);
    let old_id = lab.row(NATIVE, json!({}))["id"].take();
    phone.open(old_id.as_str().unwrap());
    phone.sees_only(".model-and-mode", &["small · default mode"]);
    phone.click("#open-menu");
    phone.sees_only(".set-mode", &["default", "plan"]);
    phone.assert_fits();
    phone.tap(".set-mode[data-name=plan]");
    assert_includes(&bridge.apply(settings("small", "plan")), json!({ "call": "mode", "args": { "name": "plan" } }));
    phone.sees("#footer .receipt", "Switched to plan mode");

    phone.click("#open-menu");
    phone.sees_only(".set-mode[aria-pressed=true]", &["plan"]);
    phone.tap(".set-model[data-name=large]");
    let ignored = bridge.next_call();
    bridge.reply(&ignored, "not_changed");
    phone.sees("#footer .receipt", "Your switch to large was not carried out");
    phone.sees_only(".model-and-mode", &["small · plan mode"]);

    phone.click("#open-menu");
    phone.tap(".menu .compact");
    let compacting = json!({ "turn": "c1", "activity": "compacting", "settings": { "actions": ["compact", "model"] } });
    assert_eq!(bridge.apply(compacting)["call"], "compact");
    phone.sees(".activity", "Compacting");
    phone.click("#open-menu");
    phone.wait("[$('.menu .compact')?.disabled, $('.menu .clear, .set-mode')]", json!([true, null]));
    phone.press(".menu input", "my-own");
    bridge.state(json!({ "settings": { "actions": ["compact", "model"] } }));
    phone.wait("$('.menu .compact').disabled", false);
    phone.tap(".name-model");
    assert_eq!(bridge.apply(settings("my-own", "plan"))["args"]["name"], "my-own");
    phone.sees("#footer .receipt", "Switched to my-own");

    phone.press(".composer textarea", "Half a thought");
    phone.click("#open-menu");
    phone.tap(".menu .clear");
    let _bridge = lab.play_clear(bridge, "w1:p1", SECOND);
    let new_id = lab.row(SECOND, json!({}))["id"].take();
    let open_id = "new URLSearchParams(location.hash.slice(1)).get('c')";
    phone.wait(open_id, new_id.clone());
    phone.wait(DRAFT, "Half a thought");

    // The page follows once, so the old conversation can still be read.
    phone.eval(&format!("void (location.hash = 'c=' + {old_id})"));
    phone.reload();
    phone.sees("#title", "Fix the login");
    assert_eq!(phone.eval(open_id), old_id);
    assert_eq!(phone.eval("JSON.parse(localStorage['spyglass.device.drafts'])"), json!([[new_id, "Half a thought"]]));
}

fn a_reader_sees_the_model_and_mode_and_has_no_menu(browser: &Browser) {
    let (lab, _sidecar, mut bridge) = lab();
    browser.sign_in(&lab);
    browser.sees(".row", "Fix the login");
    browser.sees_only(".skips-approvals", &[]);
    bridge.state(settings("large", "reckless"));
    browser.sees_only(".row .skips-approvals", &["Skips approvals"]);
    browser.click(".row");
    browser.sees(".model-and-mode", "large · reckless mode");
    browser.sees_only("#summary .skips-approvals", &["Skips approvals"]);
    browser.assert_fits();

    let viewer = PairedBrowser::pair(browser, &lab, &[]);
    viewer.open(lab.row(NATIVE, json!({}))["id"].as_str().unwrap());
    viewer.sees(".model-and-mode", "large · reckless mode");
    viewer.sees_only("#open-menu", &[]);
}
