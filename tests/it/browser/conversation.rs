//! What the page says about one conversation.

use super::harness::*;

on_a_phone!(a_link_outlives_a_provisional_id_and_the_end, a_conversation_leads_to_the_one_that_took_its_pane);

fn a_link_outlives_a_provisional_id_and_the_end(browser: &Browser) {
    let lab = Lab::new([FakePane::agent("w1:p1", "copilot", "idle", None)]);
    browser.sign_in(&lab);
    browser.click(".row");
    browser.click("#tab-transcript");
    browser.sees("#view", "has not said which conversation this is");
    browser.sees("#summary .gap", "herdr's integration for copilot");
    let link = browser.eval("location.href");

    lab.prompt(FIRST, "Hello");
    let agent = lab.spawn_owner("w1:p1", FIRST);
    browser.sees(".message", "Hello");
    assert_ne!(browser.eval("location.href"), link);

    drop(agent);
    lab.herdr.state().close("w1:p1");
    browser.sees("#summary", "Ended");
    browser.go("about:blank");
    browser.go(link.as_str().unwrap());
    browser.sees(".message", "Hello");
    browser.sees(".resume", FIRST);
    browser.show_list();
    browser.sees("#list", "No agents are running here");
    browser.click("#toggle-filters");
    browser.click("#ended");
    browser.sees(".row", "Ended");

    browser.eval("location.hash = 'c=nothing'");
    browser.sees("#summary", "not known here");
}

fn a_conversation_leads_to_the_one_that_took_its_pane(browser: &Browser) {
    let (lab, agents) = lab_with(&[(FIRST, "Old")]);
    browser.sign_in(&lab);
    browser.click(".row");
    browser.sees(".message", "Ready");
    assert!(browser.texts(".successor").is_empty());

    // Copilot goes on holding the old one, and its title says which it shows.
    lab.prompt(SECOND, "Again");
    lab.set_title(SECOND, "New");
    lab.lock(SECOND, agents[0].pid());
    lab.herdr.state().update("w1:p1", |pane| pane.title = Some("New - GitHub Copilot".to_owned()));
    browser.sees(".successor", "moved on");
    browser.click(".successor");
    browser.sees("#title", "New");
    assert!(browser.texts(".successor").is_empty());

    // Other agents let go of it.
    lab.unlock(FIRST, agents[0].pid());
    browser.eval("history.back()");
    browser.sees("#summary", "Ended");
    browser.click(".successor");
    browser.sees("#title", "New");

    // The arrow undoes both steps.
    browser.click("#back");
    browser.wait("[location.hash, navigation.currentEntry.index]", json!(["", 0]));
}
