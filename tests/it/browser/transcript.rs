//! Reading a transcript without losing the position.

use super::harness::*;

at_both_widths!(older_pages_and_search_matches);
on_a_phone!(the_position_is_never_lost, following_stops_for_what_is_being_read);

const AT_END: &str = "$('#view').scrollHeight - $('#view').scrollTop - $('#view').clientHeight < 2";
/// This gives the position of the element `window.mark` on the screen.
const POSITION: &str = "mark.getBoundingClientRect().top";

fn lab_with_turns(count: usize) -> (Lab, Vec<Process>) {
    let (lab, agents) = lab_with(&[(FIRST, "Long")]);
    for turn in 1..=count {
        lab.prompt(FIRST, &format!("question {turn}."));
        lab.answer(FIRST, &format!("answer {turn}. {}", "And so on. ".repeat(8)));
    }
    (lab, agents)
}

#[track_caller]
fn assert_unmoved(browser: &Browser, before: &Value) {
    browser.wait_for_frames();
    browser.wait(&format!("mark.isConnected && Math.abs({POSITION} - {before}) < 2"), true);
}

fn older_pages_and_search_matches(browser: &Browser) {
    let (lab, _agents) = lab_with_turns(120);
    browser.sign_in(&lab);
    browser.click(".row");
    browser.sees(".message", "answer 120.");
    browser.wait(AT_END, true);
    assert_eq!(browser.texts(".message").len(), 100);

    browser.eval("($('#view').scrollTop = 0, window.mark = $('.message'), 0)");
    browser.sees(".transcript-footer button", "Jump to latest");
    let before = browser.eval(POSITION);
    let pressed = "($('.transcript > button').click(), $('.transcript > button').innerText)";
    assert_eq!(browser.eval(pressed), "Loading…");
    until(|| browser.texts(".message").len(), |count| *count == 200);
    lab.prompt(FIRST, "one more");
    browser.sees(".message", "one more");
    assert_unmoved(browser, &before);
    browser.sees(".transcript-footer button", "New entries");
    browser.click(".transcript > button");
    browser.sees(".edge", "Start of the transcript");
    assert_eq!(browser.texts(".message").len(), 243);
    browser.click(".transcript-footer button");
    lab.answer(FIRST, "the last");
    browser.sees(".message", "the last");
    browser.wait(AT_END, true);

    browser.show_list();
    browser.press("#q", "ANSWER 30.");
    browser.sees("#search-summary", "1 match.");
    browser.click("#matches .row");
    browser.sees(".match", "answer 30.");
    browser.reload();
    browser.sees(".match", "answer 30.");
    browser.sees(".transcript-footer", "Newer entries are not shown");
    assert_eq!(browser.texts(".message").iter().filter(|text| text.contains("answer 30.")).count(), 1);
    browser.click(".transcript-footer button");
    browser.sees(".message", "the last");

    std::fs::remove_file(lab.copilot_dir(FIRST).join("events.jsonl")).unwrap();
    lab.prompt(FIRST, "a new start");
    browser.sees(".transcript-footer", "loaded again");
    browser.sees_only(".message .plain", &["a new start"]);
}

fn the_position_is_never_lost(browser: &Browser) {
    const FIND: &str = "[...document.querySelectorAll('.message')].find((it) => it.innerText.includes('question 8.'))";
    let (lab, _agents) = lab_with_turns(60);
    let sidecar = serve_at_fixed_address(&lab);
    browser.sign_in(&lab);
    browser.click(".row");
    browser.click(".transcript > button");
    browser.sees(".edge", "Start of the transcript");
    browser.eval(&format!("(window.mark = {FIND}).scrollIntoView()"));
    browser.wait_for_frames();
    let before = browser.eval(POSITION);

    browser.click("#tab-details");
    browser.click("#tab-transcript");
    assert_unmoved(browser, &before);
    browser.click("#back");
    browser.click(".row");
    assert_unmoved(browser, &before);

    lab.ask_to_run(FIRST, "call", "ls");
    browser.sees(".preview", "ls");
    assert_unmoved(browser, &before);
    lab.approve(FIRST, "call");
    browser.sees_only(".preview", &[]);
    assert_unmoved(browser, &before);

    // As a turn of the phone does, this makes the text flow anew.
    browser.eval("document.body.style.cssText = 'width: 240px; height: 600px'");
    browser.wait_for_frames();
    browser.wait_until_in_view("mark");
    browser.eval("document.body.style.cssText = ''");
    assert_unmoved(browser, &before);

    drop(sidecar);
    browser.sees("#banner", "Not connected");
    assert_unmoved(browser, &before);
    let _sidecar = lab.serve();
    lab.answer(FIRST, "back again");
    browser.sees(".message", "back again");
    assert_unmoved(browser, &before);

    browser.eval("mark.scrollIntoView()");
    browser.reload();
    browser.wait_until_in_view(FIND);
}

fn following_stops_for_what_is_being_read(browser: &Browser) {
    let (lab, _agents) = lab_with_turns(10);
    lab.prompt(FIRST, "List them");
    lab.ask_to_run(FIRST, "call", "ls");
    lab.approve(FIRST, "call");
    browser.sign_in(&lab);
    browser.click(".row");
    browser.sees("summary", "ls");
    browser.wait(AT_END, true);
    let before = browser.eval(&format!("(window.mark = $('details'), $('summary').click(), {POSITION})"));
    browser.wait_until_in_view("$('details[open] > div').lastElementChild");
    lab.answer(FIRST, &"A line.\n\n".repeat(8));
    browser.sees(".transcript-footer button", "New entries");
    assert_unmoved(browser, &before);

    browser.click(".transcript-footer button");
    browser.wait(AT_END, true);
    lab.answer(FIRST, &format!("**The start.**\n\n{}", "A line.\n\n".repeat(80)));
    browser.wait_until_in_view("$('.markdown strong')");
    browser.sees(".transcript-footer button", "Jump to latest");
}
