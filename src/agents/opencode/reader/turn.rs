//! A session's turn, read afresh from its newest messages, since rows change in place.

use std::io;

use tracing::debug;

use super::{
    message::{MessageBound, ParsedMessage, TurnEffect, TurnEnd},
    session::DatabaseSession,
};
use crate::{
    model::{Status, TurnOutcome},
    transcript::turn::TurnState,
};

/// At most this many messages are read. The steps in the middle of a turn are skipped, and do not count.
const MAX_MESSAGES: usize = 64;

pub fn read(session: &DatabaseSession) -> io::Result<TurnState> {
    let mut recent = RecentMessages::read(session)?;
    let mut turn = TurnState { status: Some(Status::Idle), prompt_id: recent.answered_prompt, ..TurnState::default() };
    if let Some(end) = recent.ending {
        turn.end(end.outcome, end.error, end.at);
        // A prompt that was queued behind a turn that went wrong may never be run.
        let count = recent.pending.len();
        recent.pending.retain(|message| end.outcome == TurnOutcome::Completed || message.at >= end.at);
        if recent.pending.len() < count {
            turn.status = None;
        }
    }
    for message in recent.pending.into_iter().rev() {
        apply_message(message, &mut turn);
    }
    if turn.status == Some(Status::Working) && session.is_unclaimed() {
        debug!("a turn has no end, but nothing runs its session");
        turn.status = None;
    }
    Ok(turn)
}

fn apply_message(message: ParsedMessage, turn: &mut TurnState) {
    turn.last_activity_at = turn.last_activity_at.max(message.at);
    match message.effect {
        TurnEffect::Input => turn.begin(message.id()),
        TurnEffect::Step => {
            turn.begin(message.id());
            // A step that a crash cut short keeps its calls for ever.
            turn.calls.clear();
            for call in message.calls {
                turn.open_call(call);
            }
        }
        TurnEffect::Idle => {
            turn.status = Some(Status::Idle);
            turn.id = None;
            turn.calls.clear();
        }
        TurnEffect::Unknown => turn.status = None,
        TurnEffect::NoChange | TurnEffect::End(_) => {}
    }
}

#[derive(Default)]
struct RecentMessages {
    /// The end of the newest finished turn.
    ending: Option<TurnEnd>,
    /// The entry id of the newest prompt that this turn dealt with.
    answered_prompt: Option<String>,
    /// What came after that turn or was queued behind it, newest first.
    pending: Vec<ParsedMessage>,
}

impl RecentMessages {
    fn read(session: &DatabaseSession) -> io::Result<Self> {
        let mut recent = Self::default();
        let mut bound = session.newest_bound();
        for _ in 0..MAX_MESSAGES {
            let Some(message) = session.message(&bound)? else { break };
            let is_step = matches!(message.effect, TurnEffect::Step);
            bound = MessageBound::exclusive(message.key.clone());
            recent.add(message);
            if recent.answered_prompt.is_some() {
                break;
            }
            bound.skips_steps = is_step || recent.ending.is_some();
        }
        Ok(recent)
    }

    /// Takes in the next older message.
    fn add(&mut self, message: ParsedMessage) {
        let Some(end) = &mut self.ending else {
            match message.effect {
                TurnEffect::End(end) => self.ending = Some(end),
                _ => self.pending.push(message),
            }
            return;
        };
        end.answered_id.take_if(|answered| answered == message.id());
        if end.answered_id.is_some() {
            self.pending.push(message);
        } else {
            self.answered_prompt = message.prompt_id().map(str::to_owned);
        }
    }
}
