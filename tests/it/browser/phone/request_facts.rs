//! A card shows all that the agent's dialog shows, and its form keeps the dialog's rules.

use super::paired_browser::*;

on_a_phone!(
    a_form_shows_its_descriptions_and_keeps_its_rules,
    a_secret_is_masked_and_never_stored,
    an_approval_shows_its_warning_and_a_plan_is_formatted,
    each_fact_has_the_width_of_the_card,
    a_diff_sets_its_changes_apart_from_its_headings,
    a_tools_arguments_are_indented_unless_that_would_change_them,
    a_command_does_not_wrap_inside_an_option,
    a_denial_that_came_second_is_told_of_the_approval_and_keeps_its_words,
);

fn dialog(kind: &str, data: Value) -> Value {
    json!({ "turn": "t1", "requests": [{ "type": kind, "data": data }] })
}

fn permission(id: &str, request: Value) -> Value {
    dialog("permission.requested", json!({ "requestId": id, "permissionRequest": request }))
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
    phone.sees_only("#list .introduction", &["Set it up"]);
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
    let command = json!({ "kind": "shell", "fullCommandText": "rm -rf build", "requestSandboxBypass": true });
    bridge.state(permission("r1", command));
    phone.sees("#list .facts .warning", "Outside the sandbox");

    let plan = "# Steps\n\n1. **Back up** first\n\n[unseen]: https://example.org";
    bridge.state(dialog("exit_plan_mode.requested", json!({ "requestId": "p1", "planContent": plan })));
    phone.sees_only("#list .markdown :is(h2, strong)", &["Steps", "Back up"]);
    phone.click("#list .source summary");
    phone.sees("#list .source .lines", "[unseen]");
}

fn each_fact_has_the_width_of_the_card(browser: &Browser) {
    let (lab, _sidecar, mut bridge) = bridged_lab("");
    let phone = PairedBrowser::pair(browser, &lab, CONTROL);
    let reason = "Remove the old build, which is in the way of the new one and takes most of the disk";
    let command =
        json!({ "kind": "shell", "fullCommandText": "rm -r build", "intention": reason, "requestSandboxBypass": true });
    bridge.state(permission("r1", command));
    phone.sees("#list .facts", reason);
    phone.sees("#list .facts .warning", "Outside the sandbox");
    let is_as_wide = "(it) => it.offsetWidth === $('#list .lines').offsetWidth";
    phone.wait(&format!("[...document.querySelectorAll('#list .facts > div')].every({is_as_wide})"), true);
    phone.assert_fits();
}

fn a_diff_sets_its_changes_apart_from_its_headings(browser: &Browser) {
    let (lab, _sidecar, mut bridge) = bridged_lab("");
    let phone = PairedBrowser::pair(browser, &lab, CONTROL);
    let diff = "\ndiff --git a/src/a.sql b/src/a.sql\nindex 0000000..0000000 100644\n--- a/src/a.sql\n+++ b/src/a.sql\n\
                @@ -1,2 +1,2 @@\n \t\tkept\there\n--- a/src/a.sql\n+++ new\n\
                --- /dev/null\n+++ b/other\n@@ -0,0 +1 @@\n+more\n";
    bridge.state(permission("r1", json!({ "kind": "write", "fileName": "/src/a.sql", "diff": diff })));
    phone.sees_only("#list .diff > :first-child", &["@@ -1,2 +1,2 @@"]);
    phone.sees_only("#list .removed", &["--- a/src/a.sql"]);
    phone.sees_only("#list .added", &["+++ new", "+more"]);
    phone.sees_only("#list .diff .file", &["--- /dev/null", "+++ b/other"]);
    phone.wait("$('#list .diff').children[1].textContent", " \t\tkept␉here");
}

fn a_tools_arguments_are_indented_unless_that_would_change_them(browser: &Browser) {
    let (lab, _sidecar, mut bridge) = bridged_lab("");
    let phone = PairedBrowser::pair(browser, &lab, CONTROL);
    let call =
        |arguments: Value| json!({ "kind": "mcp", "serverName": "notes", "toolName": "save", "args": arguments });
    let lines = "[...document.querySelectorAll('#list .request:not(.gone) .lines span')].map((it) => it.textContent)";
    bridge.state(permission("r1", call(json!({ "force": true, "host": "db-1" }))));
    phone.wait(lines, json!(["{", r#"  "force": true,"#, r#"  "host": "db-1""#, "}"]));
    bridge.state(permission("r2", call(json!({ "id": 9_007_199_254_740_993_u64 }))));
    phone.wait(lines, json!([r#"{"id":9007199254740993}"#]));
}

fn a_command_does_not_wrap_inside_an_option(browser: &Browser) {
    let (lab, _sidecar, mut bridge) = bridged_lab("");
    let phone = PairedBrowser::pair(browser, &lab, CONTROL);
    let command = format!("git push{}", " --force-with-lease".repeat(6));
    bridge.report_approvals(&[("r1", &command)]);
    phone.sees_only("#list .lines", &[&command]);
    let line_counts = "[...document.querySelectorAll('#list .unbroken')].map((it) => it.getClientRects().length)";
    phone.wait(line_counts, vec![1; 6]);
    phone.assert_fits();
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
