//! Parameters of `keys.send`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{CommandId, act::COMMAND_ID};

/// Presses one key at a screen that we cannot read as a request.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct KeysParams {
    #[schemars(regex(pattern = COMMAND_ID))]
    pub command_id: CommandId,
    #[schemars(length(min = 1, max = 1024))]
    pub target: String,
    /// `up`, `down`, `left`, `right`, `enter`, `esc`, `tab`, `space`, `y`, `n` or a digit.
    pub key: String,
    /// The `digest` that `terminal.read` gave for the screen at which the key is meant.
    #[schemars(length(min = 1, max = 128))]
    pub screen: String,
}
