//! Text from agents: whole, and never markup.

use super::harness::*;

at_both_widths!(hostile_text_stays_text);
on_a_phone!(requests_are_whole_and_calls_show_how_they_went, addresses_are_links_and_tables_are_not_squeezed);

fn hostile_text_stays_text(browser: &Browser) {
    let html = "<img src=x onerror=alert(1)><script>alert(2)</script>";
    let (lab, _agents) = lab_with(&[(FIRST, &format!("{html} \u{202e}gpj.exe"))]);
    lab.prompt(FIRST, &format!("{html} \x1b[31mred\x07 {}", "long".repeat(200)));
    let markdown = "![pixel](/icon.svg) [bad](javascript:alert(3)) [good](https://example.com/) \u{2066}";
    lab.answer(FIRST, &format!("{html}\n\n{markdown}\n\n```\n</pre><b>{}\n```", "wide ".repeat(200)));
    lab.herdr.state().update("w1:p1", |pane| pane.screen = format!("{html}\x1b]0;title\x07"));
    let assert_inert = || {
        assert_eq!(browser.eval("$('#app :is(script, img:not([width]), [onerror], [href^=javascript])')"), Value::Null);
        assert_eq!(browser.eval(r"/[\x07\x1b\u202e\u2066]/.test(document.body.textContent)"), false);
        browser.assert_fits();
    };

    browser.sign_in(&lab);
    browser.sees(".row .title", &format!("{html} <U+202E>gpj.exe"));
    assert_inert();
    browser.press("#q", "<script>alert(");
    browser.sees("#matches mark", "<script>alert(");
    assert_inert();
    browser.click("#matches .row");
    browser.sees(".message.user", &format!("{html} ␛[31mred␇"));
    browser.sees(".markdown", "![pixel](/icon.svg) bad good <U+2066>");
    browser.sees(".markdown pre", "</pre><b>");
    browser.sees_only(".markdown a", &["good"]);
    assert_inert();
    browser.click("#tab-terminal");
    browser.sees_only(".screen", &[html]);
    assert_inert();
}

fn requests_are_whole_and_calls_show_how_they_went(browser: &Browser) {
    let (lab, _agents) = lab_with(&[(FIRST, "Tidy")]);
    let long = format!("echo {} && rm -rf data", "x".repeat(3000));
    lab.prompt(FIRST, "Tidy up");
    lab.ask_to_run(FIRST, "one", "# list\r\nrm \"my  file\"\u{200b}");
    lab.ask_to_run(FIRST, "two", &long);
    browser.sign_in(&lab);
    browser.sees(".row .wait", "(1 of 2):\n# list␍↵rm \"my  file\"<U+200B>");
    browser.click(".row");
    browser.sees_only(".request .lines span", &["# list␍", "rm \"my  file\"<U+200B>", &long]);
    let clipped = "[...document.querySelectorAll('.request, .request pre')]
        .filter((it) => it.scrollHeight > it.clientHeight || it.scrollWidth > it.clientWidth).length";
    assert_eq!(browser.eval(clipped), 0);
    browser.assert_fits();

    lab.approve(FIRST, "one");
    let failure = json!({ "toolCallId": "one", "success": false, "error": { "message": "No such file" } });
    lab.append_event(FIRST, "tool.execution_complete", failure);
    browser.sees("#tab-requests", "Requests (1)");
    browser.click("#tab-transcript");
    browser.sees_only("summary .outcome", &["failed", "not answered"]);
    let answered = "[...document.querySelectorAll('details')].map((it) => it.textContent.includes('approved'))";
    assert_eq!(browser.eval(answered), json!([true, false]));
}

fn addresses_are_links_and_tables_are_not_squeezed(browser: &Browser) {
    let (lab, _agents) = lab_with(&[(FIRST, "First")]);
    lab.prompt(FIRST, "Read https://example.org/a.");
    let prose = "This cell has a whole sentence of prose in it, as they often do.";
    let table = format!("| a | b | c | d |\n|-|-|-|-|\n| {prose} | {prose} | {prose} | {prose} |");
    let addresses = "(See https://example.org/b_(c)?d=1&e=_f, then http://example.org/g)";
    lab.answer(FIRST, &format!("{addresses}\n\n```\nhttps://example.org/code\n```\n\n{table}"));
    browser.sign_in(&lab);
    browser.click(".row");
    browser.wait(
        "[...document.querySelectorAll('.message a')].map((it) => it.href)",
        json!(["https://example.org/a", "https://example.org/b_(c)?d=1&e=_f", "http://example.org/g"]),
    );
    assert_eq!(browser.eval("$('td').offsetWidth > 200"), true);
    browser.assert_fits();
}
