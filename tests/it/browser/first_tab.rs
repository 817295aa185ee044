//! The tab on which a conversation opens before it has a transcript.

use super::harness::*;

on_a_phone!(a_fresh_conversation_shows_its_transcript_unless_the_terminal_was_chosen);

fn a_fresh_conversation_shows_its_transcript_unless_the_terminal_was_chosen(browser: &Browser) {
    let lab = Lab::new([
        FakePane::agent("w1:p1", "copilot", "idle", None),
        FakePane::agent("w1:p2", "copilot", "idle", None),
        FakePane::agent("w1:p3", "claude", "idle", Some("33333333-3333-4333-8333-333333333333")),
    ]);
    browser.sign_in(&lab);
    let open = |pane: &str, tab: &str| {
        browser.click(&format!(".row[data-id={}]", lab.row(pane, json!({}))["id"]));
        browser.sees("#tabs [aria-current]", tab);
    };
    open("w1:p3", "Transcript");
    browser.show_list();

    open("w1:p1", "Terminal");
    lab.prompt(FIRST, "Hello");
    let _first = lab.spawn_owner("w1:p1", FIRST);
    browser.sees(".message", "Hello");
    browser.show_list();

    open("w1:p2", "Terminal");
    browser.click("#tab-terminal");
    lab.prompt(SECOND, "Second prompt");
    let _second = lab.spawn_owner("w1:p2", SECOND);
    browser.sees("#title", "Second prompt");
    browser.sees("#tabs [aria-current]", "Terminal");
}
