//! The list of conversations.

use super::harness::*;

at_both_widths!(a_change_arrives_live);
on_a_phone!(what_needs_you_stays_in_sight, rows_are_plain_and_the_first_load_is_small);

fn a_change_arrives_live(browser: &Browser) {
    let (lab, _agents) = lab_with(&[(FIRST, "First"), (SECOND, "Second")]);
    browser.sign_in(&lab);
    browser.sees_only(".row.idle .title", &["First", "Second"]);

    lab.herdr.state().set_status("w1:p2", "blocked");
    browser.sees_only(".row .title", &["Second", "First"]);
    browser.sees(".group:first-child", "Needs you");
    browser.wait("[document.title, $('#announcer').textContent]", json!(["(1) Spyglass", "Needs you: Second"]));
    browser.assert_fits();

    browser.click("#toggle-filters");
    browser.click("#status [value=blocked]");
    browser.sees_only(".row .title", &["Second"]);
    browser.click("#status [value='']");

    // The row keeps the focus as it moves back to its environment.
    browser.eval("$('.row.blocked').focus()");
    lab.herdr.state().set_status("w1:p2", "idle");
    browser.wait("document.title", "Spyglass");
    browser.press(".row:focus", "\n");
    browser.sees("#title", "Second");
    browser.sees("#summary", "owned by its pane");
    browser.sees(".message", "Ready");
    assert_eq!(browser.texts("#overview").is_empty(), browser.width == PHONE);

    lab.prompt(SECOND, "List the files");
    let call = json!({ "toolCallId": "c1", "name": "bash", "arguments": { "command": "ls" } });
    lab.append_event(SECOND, "assistant.message", json!({ "content": "", "toolRequests": [call] }));
    browser.sees_only("summary .outcome", &["running"]);
    browser.click("summary");
    let result = json!({ "toolCallId": "c1", "success": true, "result": { "content": "notes.txt" } });
    lab.append_event(SECOND, "tool.execution_complete", result);
    lab.answer(SECOND, "There is **one**.");
    browser.sees(".markdown strong", "one");
    browser.sees_only("details[open] pre", &["ls", "notes.txt"]);
}

fn what_needs_you_stays_in_sight(browser: &Browser) {
    let lab = Lab::new((10..40).map(|number| FakePane::agent(&format!("w1:p{number}"), "gemini", "idle", None)));
    browser.sign_in(&lab);
    browser.sees(".row", "gemini");
    browser.eval("$('#overview-scroll').scrollTop = 800");
    lab.herdr.state().set_status("w1:p39", "blocked");
    browser.sees_only("#to-waiting", &["↑ 1 needs you"]);
    browser.click("#to-waiting");
    browser.wait_until_in_view("$('.row.blocked')");
    browser.sees_only("#to-waiting", &[]);

    browser.eval("location.hash = 'status=idle'");
    browser.sees_only("#to-waiting", &["1 needs you"]);
    browser.click("#to-waiting");
    browser.wait_until_in_view("$('.row.blocked')");

    browser.click(".row.idle");
    browser.sees_only("#others-waiting", &["1"]);
}

fn rows_are_plain_and_the_first_load_is_small(browser: &Browser) {
    let (lab, _agents) = lab_with(&[(FIRST, "Please look into why the nightly build of the API fails on Windows")]);
    lab.answer(FIRST, "## Done\n\nThe **login** test in `src/**/*.rs` is [fixed](https://example.org), as 2 * 3 is 6.");
    browser.sign_in(&lab);
    browser.sees_only(".excerpt", &["Done The login test in src/**/*.rs is fixed, as 2 * 3 is 6."]);
    let is_cut =
        "$('.title').scrollHeight > $('.title').clientHeight || $('.title').scrollWidth > $('.title').clientWidth";
    assert_eq!(browser.eval(is_cut), false);
    let low = "[...document.querySelectorAll('header :is(button, input)')]
        .filter((it) => it.offsetHeight > 0 && it.offsetHeight < 44).map((it) => it.id)";
    assert_eq!(browser.eval(low), json!([]));

    let bytes = "performance.getEntries().filter((it) => !it.name.includes('/v1/'))
        .reduce((sum, it) => sum + (it.encodedBodySize ?? 0), 0)";
    let bytes = browser.eval(bytes).as_u64().unwrap();
    assert!((10_000..=100_000).contains(&bytes), "the first load is {bytes} bytes");

    // With large text the buttons give way, and the heading stays one word.
    browser.eval("document.documentElement.style.fontSize = '150%'");
    assert_eq!(browser.eval("$('#overview h1').offsetHeight < 48"), true);
    browser.assert_fits();
}
