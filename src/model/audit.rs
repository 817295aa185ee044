//! The audit log: who tried what, and what came of it. It holds digests, never the text of a prompt or an answer.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{CommandId, Decision, DeviceId, RequestId, Time, TurnId};

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct AuditLine {
    pub at: Time,
    /// `attempt`, `refused`, or the receipt's state.
    pub event: String,
    pub who: String,
    /// The device that acted, or that was paired or revoked.
    pub device_id: Option<DeviceId>,
    pub method: String,
    pub command_id: CommandId,
    pub conversation_id: Option<Uuid>,
    pub request_id: Option<RequestId>,
    pub decision: Option<Decision>,
    pub turn_id: Option<TurnId>,
    /// SHA-256 of the prompt, the message or the answers.
    pub digest: Option<String>,
    pub reason: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AuditParams {
    /// How many of the newest lines to give.
    pub limit: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct AuditLog {
    /// Oldest first.
    pub entries: Vec<AuditLine>,
}
