//! A prompt for which the daemon has begun a turn. An interrupt before the turn has recorded it loses it.

use tokio::sync::oneshot;

use super::state::Member;
use crate::{bridge::hub::Word, model::Obstacle};

pub struct Handed {
    /// Ours, which the prompt's item repeats.
    pub id: String,
    pub turn: String,
    pub reply: oneshot::Sender<Word>,
}

impl Handed {
    pub fn is_settled(&self, thread: &Member) -> bool {
        thread.prompts.contains(&self.id) || thread.turn.as_ref() != Some(&self.turn)
    }

    /// After any other end of its turn, only the rollout can say.
    pub fn give_word(self, thread: &Member) {
        let is_interrupted = |(turn, status): &(String, String)| *turn == self.turn && status == "interrupted";
        if thread.prompts.contains(&self.id) {
            let _ = self.reply.send(Word::Applied { note: None });
        } else if thread.is_subscribed && thread.ended.as_ref().is_some_and(is_interrupted) {
            let obstacle = Obstacle::new("turn_over", "the turn was interrupted before Codex took up the prompt");
            let _ = self.reply.send(Word::Refused(obstacle));
        }
    }
}
