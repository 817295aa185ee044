//! Typed text outlives its conversation.

use super::paired_browser::*;

on_a_phone!(
    text_is_carried_to_the_conversation_that_took_the_pane,
    text_can_be_copied_once_the_pane_has_closed,
    a_prompt_that_has_not_arrived_can_be_edited,
    unchanged_drafts_are_not_parsed_again,
);

const FIELD: &str = ".composer textarea";
const DRAFT: &str = "$('.composer textarea')?.value";

/// Leaves one prompt in the queue, and another in the composer.
fn queue_and_type<'a>(browser: &'a Browser, lab: &Lab, bridge: &mut FakeBridge) -> PairedBrowser<'a> {
    let phone = PairedBrowser::pair(browser, lab, CONTROL);
    lab.prompt(NATIVE, "Work");
    bridge.state(json!({ "turn": "t1" }));
    phone.open(lab.row(NATIVE, json!({ "status": "working" }))["id"].as_str().unwrap());
    phone.press(FIELD, "A careful follow-up");
    phone.click(".queue");
    phone.sees(".cancel", "Cancel");
    phone.press(FIELD, "Half a thought");
    phone
}

fn text_is_carried_to_the_conversation_that_took_the_pane(browser: &Browser) {
    let (lab, _sidecar, mut bridge) = bridged_lab("");
    let phone = queue_and_type(browser, &lab, &mut bridge);
    write(lab.home.join("log.txt"), "error");
    phone.choose_files(&[&lab.home.join("log.txt")]);
    phone.sees(".attachments .done", "log.txt");
    lab.prompt(SECOND, "Again");
    lab.answer(SECOND, "Ready again");
    lab.set_title(SECOND, "New");
    lab.lock(SECOND, bridge.0.pid());
    lab.unlock(NATIVE, bridge.0.pid());
    lab.herdr.state().update("w1:p1", |pane| pane.title = Some("New - GitHub Copilot".to_owned()));
    // The fake bridge cannot change its conversation, so it gives way to the agent's files.
    bridge.state(json!({ "unsupported": "it has moved on" }));
    phone.sees(".composer .move-draft", "new conversation");
    phone.sees("#footer .receipt", "ended while it was queued");
    phone.sees(".outgoing:not(.unsent) .edit", "new conversation");
    phone.click("#footer .outgoing:not(.unsent) .edit");
    phone.sees("#title", "New");
    phone.wait(DRAFT, "Half a thought\nA careful follow-up");
    phone.reload();
    phone.wait(DRAFT, "Half a thought\nA careful follow-up");
    phone.sees(".attachments .done", "log.txt");
    phone.wait("$('.unsent')", Value::Null);
}

fn text_can_be_copied_once_the_pane_has_closed(browser: &Browser) {
    let (lab, _sidecar, mut bridge) = bridged_lab("");
    let phone = queue_and_type(browser, &lab, &mut bridge);
    drop(bridge);
    // Without its transcript it cannot be resumed, and so has no composer.
    std::fs::remove_dir_all(lab.copilot_dir(NATIVE)).unwrap();
    lab.herdr.state().close("w1:p1");
    phone.sees("#footer .receipt", "was not carried out");
    phone.reload();
    phone.sees_only("#footer .bubble", &["A careful follow-up", "Half a thought"]);
    phone.sees_only(".edit", &[]);
    phone.eval("void (navigator.clipboard.writeText = async (text) => (window.copied = text))");
    phone.click("#footer .copy");
    phone.wait("window.copied", "A careful follow-up");

    phone.click("#back");
    phone.sees(".notices .bubble", "A careful follow-up");
    phone.reload();
    phone.sees(".notices .bubble", "A careful follow-up");
    phone.sees(".notices .copy", "Copy");
    phone.assert_fits();
    phone.sees(".left-drafts", "Half a thought");
    phone.tap(".left-drafts .discard");
    phone.sees_only(".unsent", &[]);
}

fn a_prompt_that_has_not_arrived_can_be_edited(browser: &Browser) {
    let (lab, _sidecar, _bridge) = bridged_lab("");
    let phone = PairedBrowser::pair(browser, &lab, CONTROL);
    phone.open(lab.row(NATIVE, json!({}))["id"].as_str().unwrap());
    phone.press(FIELD, "Go on");
    phone.proxy.disconnect_at("prompt.send", Disconnect::BeforeRequest);
    phone.click(".send");
    phone.sees("#footer .receipt", "not known to have arrived");
    phone.sees_only(".edit", &[]);
    phone.proxy.reconnect();
    phone.sees("#footer .receipt", "has not arrived");
    phone.click(".edit");
    phone.wait(DRAFT, "Go on");
    phone.sees_only(".outgoing", &[]);
}

fn unchanged_drafts_are_not_parsed_again(browser: &Browser) {
    let (lab, _sidecar, mut bridge) = bridged_lab("");
    let phone = PairedBrowser::pair(browser, &lab, CONTROL);
    phone.open(lab.row(NATIVE, json!({}))["id"].as_str().unwrap());
    phone.press(FIELD, "Half a thought");
    phone.eval(
        "void (window.parses = 0, JSON.parse = new Proxy(JSON.parse, {
            apply: (parse, _, [text]) => (parses += text === localStorage['spyglass.device.drafts'], parse(text)) }))",
    );
    bridge.report_approvals(&[("r1", "touch notes.txt")]);
    phone.sees("#footer .request", "touch notes.txt");
    assert_eq!(phone.eval("parses"), 0);
}
