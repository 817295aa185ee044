//! Explains why a conversation is in no pane although its process is still alive, as after Ctrl-Z.

use uuid::Uuid;

use super::{row::LocalRow, row_assignment::RowAssignment, watched_session::WatchedSession};
use crate::{
    model::{Conversation, Location, Note, Owner, OwnerKind, Reason, Source, View},
    observation::{AgentPane, FileEvidence},
};

/// What has become of the process of a row that no pane claims.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum AbsenceReason {
    /// The process is stopped, in a terminal that still exists.
    Suspended,
    /// The process runs in that terminal, but not in the foreground.
    OutOfSight,
    /// The process is in a pane with another conversation, whose id is given if it is known.
    MovedOn(Option<Uuid>),
}

pub fn find_reason(
    row: &LocalRow,
    session: Option<&WatchedSession>,
    evidence: &FileEvidence,
    placement: &RowAssignment,
) -> Option<AbsenceReason> {
    let session = session.filter(|session| session.is_live())?;
    let alive: Vec<u32> = row.pids.iter().copied().filter(|pid| evidence.alive.contains_key(pid)).collect();
    if alive.is_empty() {
        return None;
    }
    if placement.has_process(&alive) {
        return Some(AbsenceReason::MovedOn(placement.row_shown_by(&alive)));
    }
    if !row.conversation.locations.iter().any(|location| session.terminals.contains(&location.terminal_id)) {
        return None;
    }
    if alive.iter().any(|pid| evidence.alive[pid].is_stopped) {
        return Some(AbsenceReason::Suspended);
    }
    let is_here =
        |pane: &AgentPane| row.conversation.locations.iter().any(|it| it.terminal_id == pane.location.terminal_id);
    if session.panes.iter().any(is_here) {
        return None;
    }
    // An agent whose files name its holder needs no guess: once it has released the conversation, it is exiting.
    (row.conversation.identity_source != Source::Provider).then_some(AbsenceReason::OutOfSight)
}

/// Corrects `row`, whose fields were filled in as if a conversation in no pane had ended or were outside herdr.
pub fn apply_reason(row: &mut Conversation, before: &Conversation, absence: AbsenceReason) {
    let note = match absence {
        AbsenceReason::MovedOn(conversation_id) if row.is_ended() => {
            let note = Note::new(Note::MOVED_ON, "Its agent has gone on to another conversation");
            row.notes.push(Note { conversation_id, ..note });
            return;
        }
        AbsenceReason::MovedOn(_) => return,
        AbsenceReason::Suspended => Note::new(Note::SUSPENDED, "The agent is suspended; run `fg` in its pane"),
        AbsenceReason::OutOfSight => {
            Note::new("out_of_sight", "The agent still runs, but herdr does not see it in its pane")
        }
    };
    row.notes = vec![note];
    row.locations = before.locations.iter().map(|it| Location { on_screen: Some(false), ..it.clone() }).collect();
    row.views.terminal = View::unavailable(Reason::NotOnScreen);
    row.resume_command = None;
    if row.owner.kind != OwnerKind::Contested {
        row.owner = Owner { kind: OwnerKind::HerdrPane, ..row.owner };
    }
}
