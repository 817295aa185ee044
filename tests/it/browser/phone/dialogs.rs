//! Screen dialogs as cards, and the key pad.

use super::paired_browser::*;
use crate::dialog_answers::{draw, draw_after_each_key, keys_pressed, lab_showing, recording};

on_a_phone!(a_list_is_answered_on_its_card_and_a_form_with_keys);

fn a_list_is_answered_on_its_card_and_a_form_with_keys(browser: &Browser) {
    let trust = recording("claude-folder-trust");
    let on_yes = trust.replace("❯ No", "  No").replace("  Yes", "❯ Yes");
    let (lab, _agent) = lab_showing("claude", "blocked", &trust);
    lab.configure(DEVICES_CONFIG);
    let phone = PairedBrowser::pair(browser, &lab, CONTROL);
    phone.sees("#list .questions", "The agent saves this choice.");
    phone.assert_fits();
    phone.click("#list .questions label:nth-of-type(2)");
    let form = recording("claude-form");
    phone.tap("#list .submit");
    draw_after_each_key(&lab, &[&on_yes, &form]);
    phone.sees("#list .lines", "Which shelf?");
    phone.click("#list .whole");
    phone.sees(".screen", "Which shelf?");
    phone.sees("#key-pad", "Enter");
    phone.assert_fits();
    phone.tap("#key-pad .key-esc");
    eventually(|| keys_pressed(&lab) == ["down", "enter", "esc"]);
    draw(&lab, &recording("claude-list-answer"));
    phone.sees_only("#key-pad button", &[]);
}
