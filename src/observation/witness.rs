//! What the acting half tells the index.

use super::evidence::Activity;
use crate::model::{Action, LastTurn, Obstacle, QueuedPrompt, TurnId};

/// What a bridge says of one conversation. It outranks the agent's files and herdr.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Witness {
    /// The agent's process, as the system names it. A bridge is believed only about a conversation that this holds.
    pub agent_pid: u32,
    /// That process's ancestors, parent first.
    pub ancestors: Vec<u32>,
    /// `None` where the bridge cannot tell.
    pub on_screen: Option<bool>,
    /// With the status `Unknown`, only its requests count, and the files say the rest.
    pub activity: Activity,
    /// It cannot see background shells or subagents' requests, so those of the files are kept.
    pub misses_background: bool,
    /// For an end that the agent's files may not show, or not yet.
    pub last_turn: Option<LastTurn>,
    pub actions: Vec<Action>,
    /// Why an action is missing.
    pub lack: Option<Obstacle>,
}

/// What we have done, or are yet to do, to one conversation.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Intent {
    pub queued_prompts: Vec<QueuedPrompt>,
    /// A prompt of ours is on its way to an idle agent, so a turn that begins now is ours.
    pub is_delivering: bool,
    /// The newest turn that a prompt of ours began.
    pub our_turn: Option<TurnId>,
}
