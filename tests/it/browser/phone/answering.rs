//! Requests as cards.

use super::paired_browser::*;

at_both_widths!(a_request_is_approved_in_the_list_and_denied_in_the_conversation);
on_a_phone!(
    a_form_sends_nothing_before_submit_and_then_what_was_chosen,
    a_long_plan_is_approved_only_where_it_is_whole_and_a_clipped_request_only_denied,
    a_card_that_appears_changes_or_moves_takes_no_tap,
    an_unconfirmed_answer_says_so_until_the_agent_speaks,
    an_approval_over_a_bad_connection_is_given_once,
    a_card_out_of_contact_says_why_it_cannot_be_answered,
);

fn dialog(kind: &str, data: Value) -> Value {
    json!({ "turn": "t1", "requests": [{ "type": kind, "data": data }] })
}

fn a_request_is_approved_in_the_list_and_denied_in_the_conversation(browser: &Browser) {
    let (lab, _sidecar, mut bridge) = bridged_lab("");
    let phone = PairedBrowser::pair(browser, &lab, CONTROL);
    bridge.report_approvals(&[("r1", "# list\nls <b>build</b>\nrm -rf build")]);
    phone.sees_only("#list .lines span", &["# list", "ls <b>build</b>", "rm -rf build"]);
    phone.assert_fits();
    phone.tap("#list .approve");
    let call = bridge.next_call();
    assert_includes(&call["args"], json!({ "request": "r1", "answer": { "kind": "approve-once" } }));
    bridge.reply(&call, "applied");
    // The row still lists the request, which must not be offered again.
    phone.sees("#list .receipt", "Approved");
    phone.reload();
    phone.sees("#list .receipt", "Approved");
    phone.sees_only(".approve", &[]);

    bridge.report_approvals(&[("r2", "git push")]);
    phone.sees_only("#list .lines", &["git push"]);
    phone.open(lab.row(NATIVE, json!({}))["id"].as_str().unwrap());
    phone.sees(".message", "Ready");
    phone.click("#footer .to-deny");
    phone.press("#footer .request textarea", "Not yet");
    phone.reload();
    phone.wait("$('#footer .request textarea')?.value", "Not yet");
    phone.assert_fits();
    phone.tap("#footer .deny");
    let denial = json!({ "request": "r2", "answer": { "kind": "reject", "feedback": "Not yet" } });
    assert_includes(&bridge.apply(json!({}))["args"], denial);
    phone.sees_only(".request", &[]);
    phone.wait("localStorage['spyglass.device.answers']", "[]");
    bridge.assert_nothing_was_sent(&lab);
}

fn a_form_sends_nothing_before_submit_and_then_what_was_chosen(browser: &Browser) {
    let (lab, _sidecar, mut bridge) = bridged_lab("");
    let phone = PairedBrowser::pair(browser, &lab, CONTROL);
    let properties = json!({
        "colour": { "type": "string", "title": "Which colour?", "enum": ["Red", "Blue"] },
        "formats": { "type": "array", "title": "Which formats?", "items": { "enum": ["CSV", "JSON", "XML"] } },
        "name": { "type": "string", "title": "What name?" },
    });
    let schema = json!({ "properties": properties, "required": ["colour", "formats", "name"] });
    let form = json!({ "requestId": "q1", "message": "Three things", "requestedSchema": schema });
    bridge.state(dialog("elicitation.requested", form));
    phone.open(lab.row(NATIVE, json!({ "status": "blocked" }))["id"].as_str().unwrap());
    for (question, option) in [(1, 1), (1, 2), (2, 1), (2, 2), (2, 3), (2, 2)] {
        phone.click(&format!("#view .questions > :nth-child({question}) label:nth-of-type({option})"));
    }
    phone.wait("$('#view .submit')?.disabled", true);
    phone.sees("#view .unfit", "“What name?” needs an answer.");
    phone.press("#view .questions > :nth-child(3) textarea", "Importer");
    // A look at what led to it costs no answer.
    phone.click("#tab-transcript");
    phone.sees(".message", "Ready");
    phone.click("#tab-requests");
    phone.reload();
    phone.wait("$('#view .submit')?.disabled", false);
    assert!(!phone.proxy.take_requests().iter().any(|request| request.contains("/control/")));
    phone.tap("#view .submit");
    let content = bridge.apply(json!({}))["args"]["answer"]["content"].take();
    assert_eq!(content, json!({ "colour": "Blue", "formats": ["CSV", "XML"], "name": "Importer" }));
    phone.sees("#tabs [aria-current]", "Transcript");
}

fn a_long_plan_is_approved_only_where_it_is_whole_and_a_clipped_request_only_denied(browser: &Browser) {
    let (lab, _sidecar, mut bridge) = bridged_lab("");
    let phone = PairedBrowser::pair(browser, &lab, CONTROL);
    let plan = json!({ "requestId": "p1", "planContent": "A step\n".repeat(80) + "Drop the database" });
    bridge.state(dialog("exit_plan_mode.requested", plan));
    phone.sees("#list .whole", "Read all");
    phone.sees_only(".approve", &[]);
    phone.click("#list .whole");
    phone.sees("#view .markdown", "Drop the database");
    phone.tap("#view .approve");
    assert_includes(&bridge.apply(json!({ "turn": "t1" }))["args"]["answer"], json!({ "approved": true }));
    phone.sees_only(".request", &[]);

    bridge.report_approvals(&[("r1", &"echo long; ".repeat(20_000))]);
    phone.click("#footer .whole");
    phone.sees("#view .gap", "has been cut");
    phone.sees_only("#view .request button", &["Deny…"]);
}

fn a_card_that_appears_changes_or_moves_takes_no_tap(browser: &Browser) {
    let (lab, _sidecar, mut bridge) = bridged_lab("");
    let phone = PairedBrowser::pair(browser, &lab, CONTROL);
    // The page itself taps, in the instant in which the condition comes true.
    let tap_once = |condition: &str| {
        phone.eval(&format!(
            "(window.tapped = false, new MutationObserver((_, observer) => {{
                if (!({condition})) return;
                observer.disconnect();
                $('#list .approve').click();
                tapped = true;
            }}).observe($('#list'), {{ childList: true, subtree: true }}))"
        ));
    };
    let disabled_states = "[...document.querySelectorAll('#list .approve')].map((it) => it.ariaDisabled).join()";
    tap_once("$('#list .approve')");
    bridge.report_approvals(&[("r1", "ls"), ("r2", "rm -rf a")]);
    phone.wait("tapped", true);
    phone.wait(disabled_states, "false,false");

    // The terminal answers the first, and the second slides into its place.
    phone.eval(
        "void new MutationObserver(() => window.said ||= $('.gone .reason')?.textContent)
        .observe($('#list'), { childList: true, subtree: true })",
    );
    tap_once("document.querySelectorAll('#list .request').length === 1");
    bridge.report_approvals(&[("r2", "rm -rf a")]);
    phone.wait("[tapped, window.said]", json!([true, "Answered elsewhere, or withdrawn."]));
    phone.wait(disabled_states, "false");

    // A finger that was already down does not count, however long it stays.
    phone.eval("$('#list .approve').dispatchEvent(new PointerEvent('pointerdown', { bubbles: true }))");
    bridge.report_approvals(&[("r3", "rm -rf b")]);
    phone.sees_only("#list .lines", &["rm -rf b"]);
    phone.wait(disabled_states, "false");
    phone.eval("$('#list .approve').click()");
    phone.sees_only(".request .receipt", &[]);

    assert!(!phone.proxy.take_requests().iter().any(|request| request.contains("/control/")));
    bridge.assert_nothing_was_sent(&lab);
}

fn an_unconfirmed_answer_says_so_until_the_agent_speaks(browser: &Browser) {
    let (lab, _sidecar, mut bridge) = bridged_lab("");
    let phone = PairedBrowser::pair(browser, &lab, CONTROL);
    bridge.report_approvals(&[("r1", "ls")]);
    phone.tap("#list .approve");
    let call = bridge.next_call();
    phone.sees("#list .receipt", "has not confirmed");
    phone.sees_only(".approve, .retry", &[]);
    bridge.reply(&call, "applied");
    phone.sees("#list .receipt", "Approved");
    bridge.assert_nothing_was_sent(&lab);
}

fn an_approval_over_a_bad_connection_is_given_once(browser: &Browser) {
    let (lab, _sidecar, mut bridge) = bridged_lab("");
    let phone = PairedBrowser::pair(browser, &lab, CONTROL);
    bridge.report_approvals(&[("r1", "ls")]);
    phone.tap_through_disconnects("#list .approve", "request.respond", || {
        let call = bridge.next_call();
        bridge.reply(&call, "applied");
    });
    phone.sees("#list .receipt", "Approved");
    bridge.assert_nothing_was_sent(&lab);
}

fn a_card_out_of_contact_says_why_it_cannot_be_answered(browser: &Browser) {
    let (mut lab, _sidecar, mut bridge) = bridged_lab("");
    let phone = PairedBrowser::pair(browser, &lab, CONTROL);
    bridge.report_approvals(&[("r1", "ls")]);
    phone.sees(".approve", "Approve");
    lab.herdr.stop();
    phone.sees("#list .reason", "herdr session is not answering");
    phone.sees_only(".request button", &[]);
    lab.herdr.start().unwrap();
    phone.sees(".approve", "Approve");
    phone.proxy.disconnect();
    phone.sees("#list .reason", "Not connected");
    phone.sees_only(".request button", &[]);
}
