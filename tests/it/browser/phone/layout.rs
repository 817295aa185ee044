//! Nothing covers or cuts what matters on a small screen.

use super::paired_browser::*;

on_a_phone!(
    a_small_screen_has_one_row_of_tabs_and_room_for_the_transcript,
    a_button_stays_under_the_finger_after_typing,
    the_list_hides_no_notice_and_no_name,
);

fn shrink(browser: &Browser) {
    let metrics = json!({ "width": 320, "height": 568, "deviceScaleFactor": 1, "mobile": true });
    browser.devtools("Emulation.setDeviceMetricsOverride", metrics);
    browser.wait("innerWidth", 320);
}

fn a_small_screen_has_one_row_of_tabs_and_room_for_the_transcript(browser: &Browser) {
    let (lab, _sidecar, mut bridge) = bridged_lab("");
    let phone = PairedBrowser::pair(browser, &lab, CONTROL);
    let colours = json!({ "type": "string", "enum": ["Red", "Green", "Blue", "Black", "White"] });
    let form =
        json!({ "requestId": "q1", "message": "Which?", "requestedSchema": { "properties": { "colour": colours } } });
    bridge.state(json!({ "turn": "t1", "requests": [{ "type": "elicitation.requested", "data": form }] }));
    phone.open(lab.row(NATIVE, json!({ "status": "blocked" }))["id"].as_str().unwrap());
    phone.click("#tab-transcript");
    phone.sees("#footer .request", "White");
    shrink(browser);
    let rows_of_tabs = "new Set([...$('#tabs').children].map((it) => it.offsetTop)).size";
    phone.wait(&format!("[{rows_of_tabs}, $('#view').clientHeight > innerHeight / 5]"), json!([1, true]));
    phone.wait("$('#tabs').scrollWidth <= $('#tabs').clientWidth", true);
    phone.eval("document.documentElement.style.fontSize = '130%'");
    phone.wait(rows_of_tabs, 1);
}

fn a_button_stays_under_the_finger_after_typing(browser: &Browser) {
    let (lab, _sidecar, mut bridge) = bridged_lab("");
    let phone = PairedBrowser::pair(browser, &lab, CONTROL);
    bridge.report_approvals(&[("r1", &"touch notes.txt\n".repeat(12))]);
    phone.open(lab.row(NATIVE, json!({ "status": "blocked" }))["id"].as_str().unwrap());
    phone.click("#tab-transcript");
    phone.click("#footer .to-deny");
    shrink(browser);
    phone.press("#footer .request textarea", "Not there");
    phone.eval("$('#footer .back').scrollIntoView({ block: 'end' })");
    phone.click("#footer .back");
    phone.sees("#footer .approve", "Approve");
}

fn the_list_hides_no_notice_and_no_name(browser: &Browser) {
    let (lab, _sidecar, mut bridge) = bridged_lab("[managed]\nmax = 0\nagent = 'cat'");
    lab.ok(&["run", "--name", "doomed"]);
    let phone = PairedBrowser::pair(browser, &lab, CONTROL);
    bridge.report_approvals(&[("r1", "touch notes.txt")]);
    phone.sees("#list .request", "touch notes.txt");
    shrink(browser);
    let is_cut = "(it) => it.scrollWidth > it.clientWidth || it.scrollHeight > it.clientHeight + 1";
    phone.wait(&format!("[...document.querySelectorAll('.about')].some({is_cut})"), false);

    phone.press("#q", "doomed");
    phone.sees_only("#matches .title", &["doomed"]);
    phone.sees("#to-waiting", "1 needs you");
    phone.wait("$('#to-waiting').getBoundingClientRect().bottom <= $('.tip').getBoundingClientRect().top", true);
}
