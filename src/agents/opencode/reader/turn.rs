//! A session's turn, read afresh from its newest messages, since rows change in place.

use std::io;

use tracing::debug;

use super::{
    message::{Before, Ending, Mark, Message},
    session::Session,
};
use crate::{
    model::{Status, TurnOutcome},
    transcript::turn::Turn,
};

/// At most this many messages are read. The steps in the middle of a turn are skipped, and do not count.
const MAX_MESSAGES: usize = 64;

pub fn read(session: &Session) -> io::Result<Turn> {
    let mut recent = Recent::read(session)?;
    let mut turn = Turn { status: Some(Status::Idle), prompt_id: recent.answered_prompt, ..Turn::default() };
    if let Some(end) = recent.ending {
        turn.end(end.outcome, end.error, end.at);
        // A prompt that was queued behind a turn that went wrong may never be run.
        let count = recent.unsettled.len();
        recent.unsettled.retain(|message| end.outcome == TurnOutcome::Completed || message.at >= end.at);
        if recent.unsettled.len() < count {
            turn.status = None;
        }
    }
    for message in recent.unsettled.into_iter().rev() {
        follow(message, &mut turn);
    }
    if turn.status == Some(Status::Working) && session.is_let_go() {
        debug!("a turn has no end, but nothing runs its session");
        turn.status = None;
    }
    Ok(turn)
}

fn follow(message: Message, turn: &mut Turn) {
    turn.stirred_at = turn.stirred_at.max(message.at);
    match message.mark {
        Mark::Input => turn.begin(message.id()),
        Mark::Step => {
            turn.begin(message.id());
            // A step that a crash cut short keeps its calls for ever.
            turn.calls.clear();
            for call in message.calls {
                turn.open_call(call);
            }
        }
        Mark::Rest => {
            turn.status = Some(Status::Idle);
            turn.id = None;
            turn.calls.clear();
        }
        Mark::Unclear => turn.status = None,
        Mark::Aside | Mark::End(_) => {}
    }
}

#[derive(Default)]
struct Recent {
    /// The end of the newest finished turn.
    ending: Option<Ending>,
    /// The entry id of the newest prompt that this turn dealt with.
    answered_prompt: Option<String>,
    /// What came after that turn or was queued behind it, newest first.
    unsettled: Vec<Message>,
}

impl Recent {
    fn read(session: &Session) -> io::Result<Self> {
        let mut recent = Self::default();
        let mut bound = session.newest();
        for _ in 0..MAX_MESSAGES {
            let Some(message) = session.message(&bound)? else { break };
            let is_step = matches!(message.mark, Mark::Step);
            bound = Before::message(message.order.clone());
            recent.add(message);
            if recent.answered_prompt.is_some() {
                break;
            }
            bound.skips_steps = is_step || recent.ending.is_some();
        }
        Ok(recent)
    }

    /// Takes in the next older message.
    fn add(&mut self, message: Message) {
        let Some(end) = &mut self.ending else {
            match message.mark {
                Mark::End(end) => self.ending = Some(end),
                _ => self.unsettled.push(message),
            }
            return;
        };
        end.answers.take_if(|answered| answered == message.id());
        if end.answers.is_some() {
            self.unsettled.push(message);
        } else {
            self.answered_prompt = message.prompt_id().map(str::to_owned);
        }
    }
}
