//! A card shows all that the agent's dialog shows, and its form keeps the dialog's rules.

use super::paired_browser::*;

on_a_phone!(
    a_form_shows_its_descriptions_and_keeps_its_rules,
    a_secret_is_masked_and_never_stored,
    an_approval_shows_its_warning_and_a_plan_is_formatted,
    a_denial_that_came_second_is_told_of_the_approval_and_keeps_its_words,
);

fn dialog(kind: &str, data: Value) -> Value {
    json!({ "turn": "t1", "requests": [{ "type": kind, "data": data }] })
}

fn form(properties: Value, required: &[&str]) -> Value {
    let schema = json!({ "properties": properties, "required": required });
    dialog("elicitation.requested", json!({ "requestId": "q1", "message": "Set it up", "requestedSchema": schema }))
}

fn a_form_shows_its_descriptions_and_keeps_its_rules(browser: &Browser) {
    let (lab, _sidecar, mut bridge) = bridged_lab("");
    let phone = PairedBrowser::pair(browser, &lab, CONTROL);
    let fast = json!({ "const": "fast", "title": "Fast", "description": "Drops the <b>users</b> table" });
    let port = json!({
        "type": "integer", "title": "Port", "description": "For the proxy",
        "minimum": 1024, "maximum": 2000, "default": 1080,
    });
    let properties = json!({
        "a_port": port,
        "b_way": { "type": "string", "title": "Which migration?", "oneOf": [fast] },
        "c_notes": { "type": "string", "title": "Notes" },
    });
    bridge.state(form(properties, &["a_port"]));
    phone.sees_only("#list .description", &["For the proxy", "Drops the <b>users</b> table"]);
    phone.sees_only("#list .rules", &["A whole number; 1024 to 2000; default: 1080", "Optional", "Optional"]);
    let port = "#list .questions > :first-child textarea";
    phone.wait(&format!("$('{port}').value"), "1080");
    phone.assert_fits();

    phone.press(port, "0");
    phone.sees("#list .unfit", "“Port” takes a whole number, 1024 to 2000.");
    phone.wait("$('#list .submit').disabled", true);
    let backspace = "\u{e003}";
    phone.press(port, backspace);
    phone.click("#list .questions > :nth-child(2) label");
    phone.click("#list .questions .empty");
    phone.wait("$('#list .submit').disabled", false);
    phone.tap("#list .submit");
    assert_eq!(bridge.apply(json!({}))["args"]["answer"]["content"], json!({ "a_port": 1080 }));
}

fn a_secret_is_masked_and_never_stored(browser: &Browser) {
    let (lab, _sidecar, mut bridge) = bridged_lab("");
    let phone = PairedBrowser::pair(browser, &lab, CONTROL);
    bridge.state(form(json!({ "token": { "type": "string", "title": "Token", "writeOnly": true } }), &["token"]));
    phone.press("#list [type=password]", "hunter2");
    let is_stored = "JSON.stringify(localStorage).includes('hunter2')";
    phone.wait("$('#list .submit').disabled", false);
    assert_eq!(phone.eval(is_stored), false);
    phone.tap("#list .submit");
    let call = bridge.next_call();
    assert_eq!(call["args"]["answer"]["content"], json!({ "token": "hunter2" }));
    assert_eq!(phone.eval(is_stored), false);
}

fn an_approval_shows_its_warning_and_a_plan_is_formatted(browser: &Browser) {
    let (lab, _sidecar, mut bridge) = bridged_lab("");
    let phone = PairedBrowser::pair(browser, &lab, CONTROL);
    let permission = json!({ "kind": "shell", "fullCommandText": "rm -rf build", "requestSandboxBypass": true });
    bridge.state(dialog("permission.requested", json!({ "requestId": "r1", "permissionRequest": permission })));
    phone.sees("#list .facts .warning", "Outside the sandbox");

    let plan = "# Steps\n\n1. **Back up** first\n\n[unseen]: https://example.org";
    bridge.state(dialog("exit_plan_mode.requested", json!({ "requestId": "p1", "planContent": plan })));
    phone.sees_only("#list .markdown :is(h2, strong)", &["Steps", "Back up"]);
    phone.click("#list .source summary");
    phone.sees("#list .source .lines", "[unseen]");
}

fn a_denial_that_came_second_is_told_of_the_approval_and_keeps_its_words(browser: &Browser) {
    let (lab, _sidecar, mut bridge) = bridged_lab("");
    let phone = PairedBrowser::pair(browser, &lab, CONTROL);
    bridge.report_approvals(&[("r1", "git push")]);
    let row = lab.row(NATIVE, json!({ "status": "blocked" }));
    phone.click("#list .to-deny");
    phone.press("#list .request textarea", "Use the other remote");
    let _approver = lab.spawn(&["approve", NATIVE, "--request", row["requests"][0]["id"].as_str().unwrap()]);
    let approval = bridge.next_call();
    phone.tap("#list .deny");
    bridge.state(json!({}));
    bridge.reply(&approval, "applied");
    phone.sees_only(".request", &[]);
    phone.sees("#list .receipt", "already been approved");
    phone.open(row["id"].as_str().unwrap());
    phone.wait("$('.composer textarea')?.value", "Use the other remote");
}
