//! What a connection to the control socket says about itself, and how the sidecar classifies it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CallerParams {}

/// Says on whose behalf this connection acts. It can be said once, and can only lower the connection's rights.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DeclareParams {
    pub client: Option<AcpClient>,
    /// Ids, ours or an agent's own, of the conversations that may have started the caller.
    #[serde(default)]
    #[schemars(length(max = 16), inner(length(max = 512)))]
    pub started_by: Vec<String>,
}

/// A client of `acp`. It has the rights of a control device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum AcpClient {
    /// Any client but t3code.
    Acp,
    /// It may act only with `control = true` under `[t3code]`.
    T3code,
}

/// Fails with `forbidden` unless the caller is a person at this machine.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AuthorizeParams {
    /// The command that the caller is about to carry out by itself, such as `token`.
    #[schemars(regex(pattern = "^[a-z0-9 -]{1,40}$"))]
    pub command: String,
}

/// How the sidecar classifies the caller.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct CallerInfo {
    /// The conversation of the agent that it descends from, if that is known.
    pub agent: Option<Uuid>,
    /// Whether it counts as an agent, even one whose conversation is not known.
    pub is_agent: bool,
    /// Whether it may answer requests.
    pub may_respond: bool,
}
