//! What a working agent is doing just now.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Time;

/// A tool call of the main agent that is running.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Step {
    pub tool: String,
    /// The command, or else the file or address that the call is about, cut to one line. It may be empty.
    pub text: String,
    pub started_at: Option<Time>,
}

/// A subagent or a background command that still runs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Task {
    pub kind: TaskKind,
    /// The agent's own description of it, or else the command, cut to one line.
    pub name: String,
    pub started_at: Option<Time>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum TaskKind {
    Subagent,
    #[serde(other)]
    Command,
}
