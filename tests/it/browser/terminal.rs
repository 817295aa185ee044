//! The terminal view.

use super::harness::*;

on_a_phone!(the_terminal_is_coloured_legible_and_opens_at_the_dialog);

fn the_terminal_is_coloured_legible_and_opens_at_the_dialog(browser: &Browser) {
    const AT_FOOT: &str = "$('.screen').scrollTop > 0
        && $('.screen').scrollHeight - $('.screen').scrollTop - $('.screen').clientHeight < 2";
    const FITS: &str = "$('.screen').scrollWidth <= $('.screen').clientWidth";
    let (mut lab, _agents) = lab_with(&[(FIRST, "First")]);
    let colours = "\x1b[31ma\x1b[38;5;21mb\x1b[38;2;1;2;3;1mc\x1b[38:2::4:5:6md\x1b[38:5:232me\x1b[0m";
    let dialog = format!("╭{}╮\n│ {:200}│\n│ {:200}│", "─".repeat(201), "Run this?", "1. Yes");
    let screen = format!("{colours}\n{}{dialog}{}", "output\n".repeat(60), "\n".repeat(60));
    lab.herdr.state().update("w1:p1", |pane| pane.screen = screen);
    browser.sign_in(&lab);
    browser.click(".row");
    browser.click("#tab-terminal");
    browser.sees(".terminal", "The visible screen only");
    browser.wait(
        "[...$('.screen pre').children].map((it) => it.style.color)",
        json!(["rgb(240, 113, 120)", "rgb(0, 0, 255)", "rgb(1, 2, 3)", "rgb(4, 5, 6)", "rgb(8, 8, 8)", ""]),
    );
    browser.wait(&format!("{FITS} && {AT_FOOT}"), true);
    browser.wait("$('.screen').innerText.trim().split('\\n').slice(-2)", json!([" Run this?", " 1. Yes"]));
    browser.wait("parseFloat(getComputedStyle($('.screen pre')).fontSize) * $('.screen pre').currentCSSZoom", 12);

    browser.click(".terminal button");
    browser.wait(&format!("!({FITS}) && {AT_FOOT}"), true);
    browser.assert_fits();
    let place = "[$('.screen')?.scrollLeft, $('.screen')?.scrollTop]";
    browser.eval("$('.screen').scrollTo(200, 100)");
    browser.click("#tab-details");
    browser.click("#tab-terminal");
    browser.wait(place, json!([200, 100]));
    lab.herdr.stop();
    browser.sees(".terminal", "No terminal view");
    browser.sees_only(".screen", &[]);
    lab.herdr.start().unwrap();
    browser.wait(place, json!([200, 100]));

    lab.herdr.state().update("w1:p1", |pane| pane.screen = "later".to_owned());
    browser.sees(".screen", "later");
    browser.reload();
    browser.sees(".terminal button", "Fit");
}
