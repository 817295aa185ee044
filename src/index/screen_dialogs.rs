//! What a row gains from its screen: a dialog that nothing else describes, or a note in one that is described.

use std::collections::BTreeMap;

use super::{pane_claims::PaneClaim, watched_session::WatchedSession};
use crate::{
    model::{Action, Conversation, Note, Request, Status, Via, WaitKind, WaitingFor, text::without_spaces},
    observation::{BridgeReport, CommandNote, ScreenFindings, TerminalKey},
};

const NO_ID_AT_DIALOG: &str =
    "The agent has not said which conversation this is. It may not before the dialog in its terminal is answered";

/// What was found in a pane that is known to be showing the conversation.
pub fn find<'a>(
    screens: &'a BTreeMap<TerminalKey, ScreenFindings>,
    claims: &[(PaneClaim, &WatchedSession)],
    bridge: Option<&BridgeReport>,
) -> Option<&'a ScreenFindings> {
    let bridge_says = bridge.and_then(|bridge| bridge.on_screen).filter(|_| claims.len() == 1);
    let is_shown = |claim: &&PaneClaim| bridge_says.or(claim.on_screen) == Some(true) && !claim.is_exiting;
    claims.iter().map(|(claim, _)| claim).filter(is_shown).find_map(|claim| screens.get(&claim.pane.terminal_key()))
}

pub fn apply(row: &mut Conversation, screen: Option<&ScreenFindings>) {
    if let Some(dialog) = screen.and_then(|screen| screen.dialog.as_ref()) {
        add_dialog(row, &dialog.request);
    }
    if let Some(note) = screen.and_then(|screen| screen.command_note.as_ref()) {
        add_command_note(row, note);
    }
    add_action(row);
}

/// A dialog needs no bridge, and no proof of who holds the conversation, which an agent may give only after it.
fn add_action(row: &mut Conversation) {
    let action = match row.screen_dialog() {
        Some(dialog) if dialog.answerable => Action::Respond,
        _ if row.status == Status::Blocked && !row.waits_for_answerable_request() && row.refusal().is_none() => {
            Action::Keys
        }
        _ => return,
    };
    if row.control.via == Via::None {
        row.control.via = Via::Keys;
    }
    row.control.add_action(action);
}

/// Adds the dialog to a blocked row as a request, unless a bridge or the agent's record already describes it.
fn add_dialog(row: &mut Conversation, dialog: &Request) {
    if row.status != Status::Blocked || row.requests.iter().any(|request| describes(request, dialog)) {
        return;
    }
    // While two processes may hold the conversation, a dialog can only be closed.
    let deny_only = dialog.deny_only || (dialog.answerable && (row.is_contested() || row.sole_pane().is_err()));
    let subagent = row.requests.iter().any(|request| request.blocking && request.subagent);
    row.requests.retain(|request| !request.blocking);
    row.requests.insert(0, Request { deny_only, subagent, ..dialog.clone() });
    row.waiting_for =
        Some(WaitingFor { kind: WaitKind::Question, tool: None, command: None, question: Some(dialog.text.clone()) });
    for note in row.notes.iter_mut().filter(|note| note.kind == Note::NO_NATIVE_ID) {
        NO_ID_AT_DIALOG.clone_into(&mut note.message);
    }
}

fn add_command_note(row: &mut Conversation, note: &CommandNote) {
    for request in row.requests.iter_mut().filter(|request| note.is_about(&request.text)) {
        if !request.facts.warnings.contains(&note.note) {
            request.facts.warnings.push(note.note.clone());
        }
    }
}

/// A request that lets the agent work on can be open beside another dialog, so its words are compared.
/// A subagent's request that no bridge can answer gives way to a dialog that can be answered.
fn describes(request: &Request, dialog: &Request) -> bool {
    if request.subagent && request.blocking && !request.answerable {
        return !dialog.answerable && !request.is_undescribed();
    }
    let is_on_screen = without_spaces(&dialog.text).contains(&without_spaces(&request.text));
    request.explains_waiting() || (!request.text.is_empty() && is_on_screen)
}
