//! A prompt for which the daemon has begun a turn. The prompt is lost if an interrupt comes before the turn records it.

use tokio::sync::oneshot;

use super::state::Member;
use crate::{bridge::hub::Word, model::Obstacle};

pub struct Handed {
    /// The id that we gave the prompt. The daemon repeats it in the prompt's item.
    pub id: String,
    pub turn: String,
    pub reply: oneshot::Sender<Word>,
}

impl Handed {
    pub fn is_settled(&self, thread: &Member) -> bool {
        thread.prompts.contains(&self.id) || thread.turn.as_ref() != Some(&self.turn)
    }

    /// Sends nothing if the turn ended in another way, because then only the rollout file shows what happened.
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
