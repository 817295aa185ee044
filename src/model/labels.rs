//! A row in plain words, the same in every client.

use super::{Availability, Conversation, Note, Owner, OwnerKind, Phase, Source, Status, TurnOutcome, WorkKind};

impl Conversation {
    /// The status in a word or two, with the reason if it is unknown for lack of contact.
    pub fn status_label(&self) -> String {
        let is_unreachable = self.availability != Availability::Live;
        match (self.status, self.phase, self.exit_reason, self.queue_position) {
            (_, Some(Phase::Queued), _, None) => "queued".to_owned(),
            (Status::Unknown, Some(Phase::Starting), ..) => "starting".to_owned(),
            (Status::Idle, Some(Phase::Parked), ..) => "idle (parked)".to_owned(),
            (Status::Ended, _, Some(reason), _) => format!("ended ({reason})"),
            (.., Some(position)) => format!("queued ({position})"),
            (Status::Unknown, ..) if is_unreachable => format!("unknown ({})", self.availability),
            (status, ..) if self.note(Note::SUSPENDED).is_some() => format!("{status} (suspended)"),
            (status, ..) => {
                self.activity_label().map_or_else(|| status.to_string(), |activity| format!("{status} ({activity})"))
            }
        }
    }

    /// What the status alone does not say: the kind of work, or that an idle agent has some in the background.
    pub fn activity_label(&self) -> Option<&'static str> {
        match self.activity {
            Some(WorkKind::Compacting) => Some("compacting"),
            Some(WorkKind::RateLimited) => Some("rate limited"),
            Some(WorkKind::Retrying) => Some("retrying"),
            None => self.is_idle_with_background_work().then_some("background work"),
        }
    }

    /// Where the status comes from, in plain words.
    pub fn status_source_label(&self) -> Option<&'static str> {
        match (self.status_source, self.status_confirmed) {
            (Source::None, _) => None,
            _ if self.note(Note::MOVED_ON).is_some() => Some("its agent has gone on to another conversation"),
            (Source::Provider, _) => Some("the agent's own record"),
            (Source::Herdr, _) if self.is_ended() => Some("no pane has it any more"),
            (Source::Herdr, false) if self.screen_dialog().is_some() => Some("its screen shows a dialog"),
            (Source::Herdr, true) => Some("the agent's hook, through herdr"),
            (Source::Herdr, false) => Some("herdr's reading of the screen, unconfirmed"),
        }
    }

    /// A message that the last turn failed, and why. `None` once another turn has begun.
    pub fn failure_label(&self) -> Option<String> {
        let last = self.last_turn.as_ref().filter(|last| last.outcome == TurnOutcome::Failed)?;
        let cause = last.error.as_ref().map(|error| format!(": {error}")).unwrap_or_default();
        (!matches!(self.status, Status::Working | Status::Blocked)).then(|| format!("last turn failed{cause}"))
    }

    pub fn display_title(&self) -> &str {
        self.title.as_deref().or(self.cwd.as_deref()).unwrap_or("(untitled)")
    }
}

impl Owner {
    pub fn explanation(&self) -> String {
        let who = match self.kind {
            OwnerKind::HerdrPane => "the process in the herdr pane",
            OwnerKind::OtherProcess => "a process outside herdr",
            OwnerKind::Contested => return "contested: more than one process holds it".to_owned(),
            OwnerKind::None => return "none: no process holds it".to_owned(),
            OwnerKind::Unknown => return "unknown".to_owned(),
        };
        match self.pid {
            Some(pid) if self.confirmed => format!("{who} (pid {pid})"),
            _ => format!("{who} (unconfirmed)"),
        }
    }
}
