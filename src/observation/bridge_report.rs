//! What the bridges and the controller tell the index.

use super::evidence::Activity;
use crate::model::{Action, Choices, LastTurn, QueuedPrompt, Refusal, TurnId, Usage};

/// What a bridge says of one conversation. It outranks the agent's files and herdr.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct BridgeReport {
    /// The agent's process, as the system names it. A bridge is believed only about a conversation that it holds.
    pub agent_pid: u32,
    /// That process's ancestors, parent first.
    pub ancestors: Vec<u32>,
    /// `None` where the bridge cannot tell.
    pub on_screen: Option<bool>,
    /// If its status is `Unknown`, only its requests count, and the agent's files supply the rest.
    pub activity: Activity,
    /// The bridge cannot see background shells or subagents' requests, so those in the agent's files are kept.
    pub misses_background: bool,
    /// The terminal calls for attention although the agent works on, so herdr's `blocked` proves no dialog.
    pub shows_non_blocking_question: bool,
    /// The end of a turn that the agent's files may not show, or not yet.
    pub last_turn: Option<LastTurn>,
    /// The model and mode in force, where the bridge knows them, and those that it can set.
    pub choices: Choices,
    /// `None` if the bridge does not report usage. Otherwise a figure that it lacks is unknown to the agent too.
    pub usage: Option<Usage>,
    /// The agent runs commands without asking a person.
    pub skips_approvals: bool,
    /// The agent still runs, but an error of its own makes it fail every prompt.
    pub is_broken: bool,
    pub actions: Vec<Action>,
    /// Why an action is missing.
    pub unavailable: Option<Refusal>,
}

/// The prompts that we have queued for, or delivered to, one conversation.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct OwnPrompts {
    pub queued_prompts: Vec<QueuedPrompt>,
    /// A prompt of ours is on its way to an idle agent, so a turn that begins now is ours.
    pub is_delivering: bool,
    /// The newest turn that a prompt of ours began.
    pub our_turn: Option<TurnId>,
}
