//! Parameters of `conversation.resume`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{CommandId, act::COMMAND_ID};

/// Starts an ended conversation again, as a managed agent.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ResumeParams {
    #[schemars(regex(pattern = COMMAND_ID))]
    pub command_id: CommandId,
    #[schemars(length(min = 1, max = 1024))]
    pub target: String,
    /// A prompt that is sent once the agent is ready.
    pub text: Option<String>,
}
