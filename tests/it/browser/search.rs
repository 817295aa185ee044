//! Searching, and the way back from it.

use super::harness::*;

on_a_phone!(a_match_opens_marked_and_back_retraces_the_steps, a_search_is_filtered_first_and_outlasts_an_outage);

fn a_match_opens_marked_and_back_retraces_the_steps(browser: &Browser) {
    let (lab, _agents) = lab_with(&[(FIRST, "First")]);
    let filler = "Some more words that fill the screen.\n\n".repeat(40);
    lab.answer(FIRST, &format!("{filler}It **didn’t**\nwork.\n\n{filler}"));
    lab.ask_to_run(FIRST, "call", "cargo publish --dry-run");
    browser.sign_in(&lab);
    browser.press("#q", "didn't");
    browser.sees_only("#matches mark", &["didn’t"]);
    browser.press("#q", " work");
    browser.sees_only("#matches mark", &["didn’t work"]);
    browser.sees(".said", "Agent");
    assert_eq!(browser.texts(".said time").len(), 1);

    browser.click("#matches .row");
    browser.sees_only(".match mark", &["didn’t", "work"]);
    browser.wait_until_in_view("$('.match mark')");
    browser.click(".preview");
    browser.click("#back");
    browser.sees("#search-summary", "1 match.");
    browser.eval("history.back()");
    browser.sees("#list .row", "First");
    browser.wait("[$('#q').value, navigation.currentEntry.index]", json!(["", 0]));

    browser.press("#q", "cargo publish");
    browser.sees(".said", "Tool call");
    browser.click("#matches .row");
    browser.sees_only(".match[open] mark", &["cargo publish"]);
}

fn a_search_is_filtered_first_and_outlasts_an_outage(browser: &Browser) {
    let talkative = ["one", "two", "three", "four", "five"].map(|id| (id, "Talkative"));
    let (lab, _agents) = lab_with(&talkative);
    for (id, _) in talkative {
        for _ in 0..25 {
            lab.answer(id, "needle");
        }
    }
    lab.herdr
        .state()
        .open(FakePane { title: Some("A needle".into()), ..FakePane::agent("w2:p1", "gemini", "idle", None) });
    let sidecar = serve_at_fixed_address(&lab);
    browser.sign_in(&lab);
    browser.sees(".row", "A needle");

    drop(sidecar);
    browser.eval("location.hash = 'q=needle&provider=gemini'");
    browser.sees("#search", "The search failed");
    let _sidecar = lab.serve();
    browser.sees_only("#search-summary", &["1 match."]);
    browser.sees("#matches", "A needle");

    for _ in 0..5 {
        lab.answer("one", "needle");
    }
    browser.eval("location.hash = 'q=needle'");
    browser.sees("#search-summary", "100 matches. The search is incomplete.");
    browser.click("#search-more");
    browser.sees_only("#search-summary", &["131 matches."]);
    browser.sees_only("#search-more", &[]);
}
