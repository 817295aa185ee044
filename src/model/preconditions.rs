//! The conditions that a row must meet before anything acts on it.

use super::{Availability, Conversation, Location, Note, OwnerKind, Phase, Refusal, Status};

impl Conversation {
    /// The one live pane that is known to be showing the conversation.
    pub fn sole_pane(&self) -> Result<&Location, Refusal> {
        let silent = "its herdr session is not answering";
        match (self.availability, &self.locations[..]) {
            _ if self.is_ended() => Err(Refusal::new("ended", "the conversation has ended")),
            (_, []) if self.phase.is_some_and(Phase::is_unstarted) => {
                Err(Refusal::new("not_started", "the agent has not started yet"))
            }
            (Availability::Stale, _) => Err(Refusal::new("stale", silent)),
            (Availability::Offline, _) => Err(Refusal::new("offline", silent)),
            (_, [location]) if location.on_screen == Some(true) => Ok(location),
            (_, [] | [_]) => Err(self.not_on_screen_refusal()),
            _ => Err(Refusal::new(
                "multiple_panes",
                "the conversation is open in more than one pane; close the others in herdr",
            )),
        }
    }

    fn not_on_screen_refusal(&self) -> Refusal {
        let mut refusal = Refusal::not_on_screen();
        if let Some(note) = self.note(Note::SUSPENDED).or(self.note(Note::ON_SCREEN_UNKNOWN)) {
            refusal.explanation = format!("no pane is known to be showing this conversation. {}", note.message);
        }
        refusal
    }

    /// Whether the agent is known to be idle, with nothing pending.
    pub fn is_at_rest(&self) -> bool {
        let is_pending = self.background_work || !self.requests.is_empty() || !self.queued_prompts.is_empty();
        self.status == Status::Idle && self.turn.is_none() && !is_pending && self.refusal().is_none()
    }

    /// Whether another process holds the conversation too.
    pub fn is_contested(&self) -> bool {
        matches!(self.owner.kind, OwnerKind::Contested | OwnerKind::OtherProcess)
    }

    /// Why nothing may be sent to the agent now. `None` if it can be acted on.
    pub fn refusal(&self) -> Option<Refusal> {
        if let Err(refusal) = self.sole_pane() {
            return Some(refusal);
        }
        if self.note(Note::AGENT_BROKEN).is_some() {
            return Some(Refusal::agent_broken());
        }
        match self.owner.kind {
            OwnerKind::HerdrPane => None,
            OwnerKind::Contested | OwnerKind::OtherProcess => {
                Some(Refusal::new("contested", "another process holds this conversation too; end one of them"))
            }
            OwnerKind::None | OwnerKind::Unknown => Some(Refusal::status_unknown()),
        }
    }
}
