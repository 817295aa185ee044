//! The work that a prompt begins, and how it ended.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Time, TurnId};

/// The work that one prompt began.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Turn {
    pub id: TurnId,
    /// True unless we sent the turn's prompt through the agent's bridge.
    pub external: bool,
}

/// What a working agent is doing, when that is not the task itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum WorkKind {
    /// It is summarizing the conversation to make room in its context.
    Compacting,
    /// Its model refused a call because of a rate limit, and it will try again.
    RateLimited,
    /// A call to its model failed for another reason, or one that the agent does not give, and it will try again.
    Retrying,
}

/// How the newest finished turn ended, by the agent's own record.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LastTurn {
    pub outcome: TurnOutcome,
    /// The agent's own words for a failure.
    pub error: Option<String>,
    pub ended_at: Option<Time>,
    /// The transcript entry of the newest prompt that this turn dealt with, where that is known.
    pub prompt_id: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum TurnOutcome {
    Completed,
    Failed,
    #[serde(other)]
    Interrupted,
}
