//! The prompts with which we have steered running turns. One enters the transcript only at its turn's next step.

use std::{collections::VecDeque, sync::Mutex};

use uuid::Uuid;

use crate::{
    model::{CommandId, Conversation, PromptMark, TurnId},
    platform::locked,
};

const MAX_KEPT: usize = 64;

struct Steering {
    conversation: Uuid,
    turn: TurnId,
    id: CommandId,
    mark: PromptMark,
}

#[derive(Default)]
pub(super) struct RecentSteering(Mutex<VecDeque<Steering>>);

impl RecentSteering {
    /// Does nothing between turns, when a prompt does not steer.
    pub fn add(&self, row: &Conversation, id: &CommandId, mark: &PromptMark) {
        let Some(turn) = &row.turn else { return };
        let mut kept = locked(&self.0);
        kept.truncate(MAX_KEPT - 1);
        kept.push_front(Steering { conversation: row.id, turn: turn.id.clone(), id: id.clone(), mark: mark.clone() });
    }

    pub fn remove(&self, id: &CommandId) {
        locked(&self.0).retain(|steering| steering.id != *id);
    }

    pub fn of_running_turn(&self, row: &Conversation) -> Vec<(CommandId, PromptMark)> {
        let turn = row.turn.as_ref().map(|turn| &turn.id);
        let is_of_turn = |steering: &&Steering| steering.conversation == row.id && Some(&steering.turn) == turn;
        locked(&self.0).iter().filter(is_of_turn).map(|steering| (steering.id.clone(), steering.mark.clone())).collect()
    }
}
