//! The reply to a steering prompt that the agent has accepted, but that its turn has not read yet.

use super::registry::AgentReply;

/// What an agent does with such a prompt if the turn is interrupted first.
#[derive(Clone, Copy)]
pub enum OnInterrupt {
    WaitsForNextPrompt,
    Discards,
    MayDiscard,
}

pub fn accepted_reply(on_interrupt: OnInterrupt) -> AgentReply {
    let consequence = match on_interrupt {
        OnInterrupt::WaitsForNextPrompt => "after an interrupt before then, it enters with the next prompt",
        OnInterrupt::Discards => "an interrupt before then discards it",
        OnInterrupt::MayDiscard => "an interrupt before then may discard it",
    };
    AgentReply::Applied { note: Some(format!("the prompt enters at the turn's next step; {consequence}")) }
}
