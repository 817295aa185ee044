//! The Start form, the queue, and starts that fail.

use std::sync::Arc;

use super::paired_browser::*;

on_a_phone!(
    a_failed_start_is_told_and_its_text_goes_back_into_the_form,
    the_form_keeps_only_what_was_not_started,
    a_starting_agent_shows_its_folder_and_its_prompts_in_order,
);

const PROFILES: &str = "[[managed.profiles]]\nname = 'api'\ncwd = '~'\n\
    [[managed.profiles]]\nname = 'gone'\ncwd = '~/nowhere'";
const OPEN_FORM: &str = "[aria-label='Start an agent']";

/// In this session the pane of the agent `holder` opens but runs nothing, so that it keeps its slot. No other opens.
fn session_for_holder(lab: &Lab) -> FakeHerdr {
    write(lab.home.join(".config/herdr/sessions/spyglass/spyglass-owner"), lab.state.to_str().unwrap());
    let session = lab.session("spyglass", []);
    session.state().interceptor = Some(Arc::new(|herdr, method, params| match method {
        "workspace.create" => Some(Ok(json!({ "root_pane": { "tab_id": "w1:t1" } }))),
        "layout.apply" if params["tab_label"] == "holder" => {
            let label = params["root"]["label"].as_str().map(str::to_owned);
            herdr.open(FakePane { label, ..FakePane::shell("w1:p1") });
            Some(Ok(json!({ "type": "ok" })))
        }
        "layout.apply" => Some(Err("spawn_failed")),
        _ => None,
    }));
    session
}

fn start(phone: &PairedBrowser, text: &str, name: &str) {
    phone.click(OPEN_FORM);
    assert_form_has(phone, "", "");
    phone.press(".sheet textarea", text);
    phone.press(".sheet [aria-label=Name]", &format!("{name}\n"));
    phone.sees(".activity", "in the queue");
    phone.wait("$('.sheet') === null", true);
}

#[track_caller]
fn assert_form_has(phone: &PairedBrowser, text: &str, name: &str) {
    phone.wait("[$('.sheet textarea')?.value, $('.sheet [aria-label=Name]')?.value]", json!([text, name]));
}

fn close_form(phone: &PairedBrowser) {
    phone.click(".sheet [aria-label=Close]");
    phone.wait("$('.sheet') === null", true);
}

fn a_failed_start_is_told_and_its_text_goes_back_into_the_form(browser: &Browser) {
    let (lab, _sidecar, _bridge) = bridged_lab(&format!("[managed]\nmax = 1\nagent = 'cat'\n{PROFILES}"));
    let _session = session_for_holder(&lab);
    lab.ok(&["run", "--name", "holder"]);
    let phone = PairedBrowser::pair(browser, &lab, CONTROL);
    for (text, name) in [("Never mind", "zeta"), ("Review the API", "Fix-1")] {
        start(&phone, text, name);
        phone.sees("#footer .slot-holders", "Held by holder (starting)");
        phone.show_list();
    }
    phone.sees_only(".row .title", &["Fix the login", "holder", "zeta", "Fix-1"]);
    phone.sees_only("#list .slot-holders a", &["holder"]);
    let device = lab.pair("Away", &[]);
    let service = PushService::for_phone(&device);

    lab.ok(&["kill", "zeta"]);
    lab.ok(&["kill", "holder"]);
    phone.sees_only(".failed-start b", &["“Fix-1” (api) did not start."]);
    phone.sees(".failed-start .bubble", "Review the API");
    phone.assert_fits();
    assert_includes(&service.push(1), json!({ "kind": "failure", "title": "Fix-1" }));
    phone.reload();
    phone.sees_only(".failed-start .bubble", &["Review the API"]);

    phone.click(OPEN_FORM);
    phone.press(".sheet textarea", "Typed since");
    close_form(&phone);
    phone.tap(".failed-start .edit");
    assert_form_has(&phone, "Typed since\n\nReview the API", "Fix-1");
    phone.wait("$('.failed-start') === null", true);
    assert_eq!(service.pushes().len(), 1);
}

fn the_form_keeps_only_what_was_not_started(browser: &Browser) {
    let (lab, _sidecar, _bridge) = bridged_lab(&format!("[managed]\nmax = 0\nagent = 'cat'\n{PROFILES}"));
    let phone = PairedBrowser::pair(browser, &lab, CONTROL);
    start(&phone, "One", "first");
    phone.show_list();

    phone.click(OPEN_FORM);
    assert_form_has(&phone, "", "");
    phone.click(".sheet [value=gone]");
    phone.press(".sheet textarea", "Two");
    phone.press(".sheet [aria-label=Name]", "first\n");
    phone.sees(".sheet .receipt.dropped", "There is no folder");
    phone.wait_until_in_view("$('.sheet .start')");
    phone.click(".sheet [value=api]");
    phone.click(".sheet .start");
    phone.sees(".sheet .receipt.dropped", "choose another name");
    phone.press(".sheet textarea", " more");
    close_form(&phone);
    phone.click(OPEN_FORM);
    assert_form_has(&phone, "Two more", "first");
    phone.press(".sheet [aria-label=Name]", "-2\n");
    phone.sees(".activity", "#2 in the queue");

    lab.ok(&["kill", "first-2"]);
    phone.tap("#footer .edit");
    assert_form_has(&phone, "Two more", "first-2");
}

fn a_starting_agent_shows_its_folder_and_its_prompts_in_order(browser: &Browser) {
    let (lab, _sidecar, _bridge) =
        bridged_lab("[[managed.profiles]]\nname = 'api'\nagent = 'gemini'\ncwd = '~/billing'");
    let folder = lab.home.join("billing");
    std::fs::create_dir(&folder).unwrap();
    let session = session_for_holder(&lab);
    let phone = PairedBrowser::pair(browser, &lab, CONTROL);
    phone.click(OPEN_FORM);
    phone.press(".sheet textarea", "One");
    phone.press(".sheet [aria-label=Name]", "holder\n");
    eventually(|| session.state().pane("w1:p1").is_some());
    session.state().update("w1:p1", |pane| {
        pane.agent = Some("gemini".to_owned());
        pane.status = "blocked".to_owned();
        pane.cwd = folder.to_str().map(str::to_owned);
    });
    phone.sees(".status .badge", "Blocked");
    phone.press(".composer textarea", "Two");
    phone.click(".queue");
    phone.sees(".cancel", "Cancel");
    phone.sees_only("#footer .bubble", &["One", "Two"]);
    phone.show_list();
    phone.sees(".row .about", "billing");
}
