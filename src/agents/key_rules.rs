//! At which screens a single key may be pressed from afar.

use super::{find, screen};
use crate::{
    dialog_parser::{Dialog, arrows_switch_tabs, has_key_hint},
    model::{Conversation, Refusal, Status},
};

/// These keys only move a pointer or close a dialog, so they cannot choose a row that is not offered.
const HARMLESS_KEYS: [&str; 3] = ["up", "down", "esc"];
/// An agent that we do not know is taken to show a dialog if this many lines at the foot of its screen have key hints.
const FOOT_LINES: usize = 3;

/// Whether the screen takes any key. Returns the dialog on it, if we know how that agent draws one.
pub fn check_screen(row: &Conversation, ansi_screen: &str) -> Result<Option<Dialog>, Refusal> {
    let use_request = || Refusal::new("is_request", "that dialog is a request; answer it as one");
    if row.waits_for_answerable_request() {
        return Err(use_request());
    }
    let lines = screen::lines(ansi_screen);
    let Some(rules) = &find(&row.provider).screen else {
        let filled = lines.iter().rev().filter(|line| !line.shown.trim().is_empty());
        if row.status == Status::Blocked || filled.take(FOOT_LINES).any(|line| has_key_hint(&line.shown)) {
            return Ok(None);
        }
        return Err(Refusal::new("no_dialog", "nothing shows that a dialog is open, so a key could send a draft"));
    };
    if (rules.find_input_box)(&lines).is_some() {
        return Err(Refusal::new("no_dialog", "the agent's input box is in sight, so no dialog waits for a key"));
    }
    let dialog = (rules.find_dialog)(&lines);
    // A list is about to become a request, unless the agent's record already describes it.
    if dialog.as_ref().is_some_and(Dialog::is_list) && !row.requests.iter().any(|request| request.explains_waiting()) {
        return Err(use_request());
    }
    Ok(dialog)
}

/// In a dialog that we can read, a key cannot choose what an answer could not.
pub fn check_key(row: &Conversation, ansi_screen: &str, key: &str) -> Result<(), Refusal> {
    let Some(dialog) = check_screen(row, ansi_screen)? else { return Ok(()) };
    let switches_tab = matches!(key, "left" | "right") && arrows_switch_tabs(&dialog.text);
    if switches_tab || HARMLESS_KEYS.contains(&key) {
        return Ok(());
    }
    let not_offered = |explanation: &str| Err(Refusal::new("not_offered", explanation));
    let Some(pointed) = dialog.pointed_row() else {
        let Some(reason) = dialog.why_form_is_withheld() else { return Ok(()) };
        return not_offered(&format!(
            "that key may choose something that {reason}; from here this dialog can only be read, and closed with esc"
        ));
    };
    match dialog.choice_of(pointed) {
        _ if dialog.is_cut => not_offered("the dialog is taller than its pane, so it can only be closed, with esc"),
        Ok(choice) if choice.key == key => Ok(()),
        Ok(_) => not_offered("this list takes only up, down, enter and esc"),
        Err(reason) => Err(Refusal::row_not_offered(reason)),
    }
}
