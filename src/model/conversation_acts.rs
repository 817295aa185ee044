//! Parameters of the acts on a conversation as a whole, and the models and modes to choose from.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{CommandId, act::COMMAND_ID};

/// Compacts an idle conversation.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CompactParams {
    #[schemars(regex(pattern = COMMAND_ID))]
    pub command_id: CommandId,
    #[schemars(length(min = 1, max = 1024))]
    pub target: String,
}

/// Begins a new conversation in the pane of an idle one.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ClearParams {
    #[schemars(regex(pattern = COMMAND_ID))]
    pub command_id: CommandId,
    #[schemars(length(min = 1, max = 1024))]
    pub target: String,
}

/// Sets either the `model` or the `mode`, by a `name` that `conversation.choices` gives.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ConfigureParams {
    #[schemars(regex(pattern = COMMAND_ID))]
    pub command_id: CommandId,
    #[schemars(length(min = 1, max = 1024))]
    pub target: String,
    #[schemars(length(min = 1, max = 256))]
    pub model: Option<String>,
    #[schemars(length(min = 1, max = 256))]
    pub mode: Option<String>,
}

/// Lists the models and modes that `conversation.configure` can set.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ChoicesParams {
    #[schemars(length(min = 1, max = 1024))]
    pub target: String,
}

/// A conversation's model and mode, and what each can be set to.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Choices {
    pub model: Option<String>,
    pub mode: Option<String>,
    /// Empty if the agent lists none, or has no way to switch that leaves the user's settings alone.
    pub models: Vec<Choice>,
    pub modes: Vec<Choice>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Choice {
    /// The usual mode is `default`, and the one that only plans is `plan`.
    pub name: String,
    pub description: Option<String>,
    /// In this mode the agent runs commands without asking a person. Only a person at this machine may set it.
    pub skips_approvals: bool,
}
