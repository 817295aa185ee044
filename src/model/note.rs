//! Remarks on a row, for what its other fields cannot say.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Note {
    /// Such as `no_native_id`, `herdr_id_stale`, `on_screen_unknown` or `suspended`. More may be added.
    pub kind: String,
    pub message: String,
    /// On `moved_on`, the conversation that the agent went on to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub conversation_id: Option<Uuid>,
}

impl Note {
    /// A daemon runs the conversation, so it outlives any pane that shows it.
    pub const BACKGROUND_JOB: &str = "background_job";
    /// The row's pane may be showing another conversation.
    pub const ON_SCREEN_UNKNOWN: &str = "on_screen_unknown";
    pub const NO_NATIVE_ID: &str = "no_native_id";
    pub const SUSPENDED: &str = "suspended";
    /// The agent still runs, but fails every prompt.
    pub const AGENT_BROKEN: &str = "agent_broken";
    /// The conversation has ended, but its process has gone on to another.
    pub const MOVED_ON: &str = "moved_on";
    /// Why a managed agent has failed, or did not get its first prompt.
    pub const FAILED: &str = "failed";
    /// Because of our bridge, the agent may run a repository's extensions that the user has not agreed to.
    pub const REPOSITORY_EXTENSIONS: &str = "repository_extensions";

    pub fn new(kind: &str, message: impl Into<String>) -> Self {
        Self { kind: kind.to_owned(), message: message.into(), conversation_id: None }
    }
}
