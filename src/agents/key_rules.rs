//! At which screens a single key may be pressed from afar.

use super::{find, screen};
use crate::{
    dialog_parser::Dialog,
    model::{Conversation, Refusal},
};

/// These choose no row of a list.
const HARMLESS_KEYS: [&str; 3] = ["up", "down", "esc"];

/// Whether the screen takes any key. Returns the list on it, if it has one that no request offers.
pub fn check_screen(row: &Conversation, ansi_screen: &str) -> Result<Option<Dialog>, Refusal> {
    let use_request = || Refusal::new("is_request", "that dialog is a request; answer it as one");
    if row.requests.iter().any(|request| request.blocking && request.answerable) {
        return Err(use_request());
    }
    let Some(rules) = &find(&row.provider).screen else { return Ok(None) };
    if (rules.find_input_box)(&screen::lines(ansi_screen)).is_some() {
        return Err(Refusal::new("no_dialog", "the agent's input box is in sight, so no dialog waits for a key"));
    }
    let list = screen::read_dialog(Some(rules), ansi_screen).filter(Dialog::is_list);
    // A list is about to become a request, unless the agent's record already describes it.
    if list.is_some() && !row.requests.iter().any(|request| request.explains_waiting()) {
        return Err(use_request());
    }
    Ok(list)
}

/// In a list that we can read, a key cannot choose what an answer could not.
pub fn check_key(row: &Conversation, ansi_screen: &str, key: &str) -> Result<(), Refusal> {
    let Some(list) = check_screen(row, ansi_screen)?.filter(|_| !HARMLESS_KEYS.contains(&key)) else { return Ok(()) };
    let explanation = match list.pointed_row().map(|row| list.choice_of(row)) {
        _ if list.is_cut => "the dialog is taller than its pane, so it can only be closed, with esc".to_owned(),
        Some(Ok(choice)) if choice.key == key => return Ok(()),
        Some(Err(reason)) => format!("that row {reason}, so only the terminal can choose it"),
        _ => "this list takes only up, down, enter and esc".to_owned(),
    };
    Err(Refusal::new("not_offered", explanation))
}
