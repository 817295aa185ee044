//! Many tabs, which have six connections between them.

use super::harness::*;

on_a_phone!(tabs_share_one_stream);

fn tabs_share_one_stream(browser: &Browser) {
    let (lab, _agents) = lab_with(&[(FIRST, "First")]);
    let link = lab.ok(&["open"])["url"].take();
    let open = || {
        browser.go(link.as_str().unwrap());
        browser.sees(".row", "First");
    };
    open();
    // Turning back to the first tab would give it the stream, so it tells the others what it shows.
    browser.eval(
        "new MutationObserver(() => (localStorage.title = document.title)).observe($('title'), { childList: true })",
    );
    let mut tabs = Vec::new();
    for _ in 0..6 {
        tabs.push(browser.new_tab());
        open();
    }
    browser.click(".row");
    browser.sees(".message", "Ready");
    lab.herdr.state().set_status("w1:p1", "blocked");
    browser.wait("localStorage.title", "(1) Spyglass");

    browser.close_tab();
    browser.switch_to(tabs.pop().unwrap());
    lab.herdr.state().set_status("w1:p1", "idle");
    browser.wait("[document.title, localStorage.title]", json!(["Spyglass", "Spyglass"]));
    browser.click(".row");
    browser.sees(".message", "Ready");
}
