//! A prompt for which the daemon has begun a turn. The prompt is lost if an interrupt comes before the turn records it.

use tokio::sync::oneshot;

use super::thread_state::ThreadState;
use crate::{bridge::registry::AgentReply, model::Refusal};

pub struct PendingPrompt {
    /// The id that we gave the prompt. The daemon repeats it in the prompt's item.
    pub id: String,
    pub turn: String,
    pub reply: oneshot::Sender<AgentReply>,
}

impl PendingPrompt {
    pub fn is_settled(&self, thread: &ThreadState) -> bool {
        thread.prompt_ids.contains(&self.id) || thread.turn.as_ref() != Some(&self.turn)
    }

    /// Sends nothing if the turn ended in another way, because then only the rollout file shows what happened.
    pub fn send_reply(self, thread: &ThreadState) {
        let is_interrupted = |(turn, status): &(String, String)| *turn == self.turn && status == "interrupted";
        if thread.prompt_ids.contains(&self.id) {
            let _ = self.reply.send(AgentReply::Applied { note: None });
        } else if thread.is_subscribed && thread.ended_turn.as_ref().is_some_and(is_interrupted) {
            let refusal = Refusal::new("turn_over", "the turn was interrupted before Codex took up the prompt");
            let _ = self.reply.send(AgentReply::Refused(refusal));
        }
    }
}
