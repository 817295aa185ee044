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
