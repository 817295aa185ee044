//! Who asked for an act. It is stored with the act, so that a queued act can be authorized again when its turn comes.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::model::{AcpClient, AuditLine, Device, DeviceId};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Actor {
    /// The name in the audit log.
    pub who: String,
    pub origin: Origin,
    /// The client on whose behalf the process acts, if it has declared one.
    pub client: Option<AcpClient>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    Person,
    Agent(AgentCaller),
    Device(DeviceId),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct AgentCaller {
    /// `None` if we know only that some agent started it.
    pub conversation: Option<Uuid>,
    /// The process that runs the agent's commands. A pid would mean nothing after a restart.
    #[serde(skip)]
    pub pid: Option<u32>,
    #[serde(default)]
    pub known_by: KnownBy,
    pub was_run_with_bypass: bool,
}

/// What shows that a caller belongs to its conversation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum KnownBy {
    /// It descends from that conversation's own process.
    Ancestor,
    /// It descends from a daemon that serves many conversations, and one of its variables names this one.
    Daemon,
    /// Only one of its variables names the conversation.
    #[default]
    Variable,
}

impl Actor {
    pub fn device(device: &Device) -> Self {
        let who = format!("device {} ({})", device.device_id, device.name);
        Self { who, origin: Origin::Device(device.device_id.clone()), client: None }
    }

    pub fn device_id(&self) -> Option<&DeviceId> {
        match &self.origin {
            Origin::Device(id) => Some(id),
            Origin::Person | Origin::Agent(_) => None,
        }
    }

    pub fn agent(&self) -> Option<&AgentCaller> {
        match &self.origin {
            Origin::Agent(agent) => Some(agent),
            Origin::Person | Origin::Device(_) => None,
        }
    }

    /// The start of a line of the audit log about this actor.
    pub fn audit_line(&self, method: &str) -> AuditLine {
        AuditLine {
            who: self.who.clone(),
            device_id: self.device_id().cloned(),
            method: method.to_owned(),
            ..AuditLine::default()
        }
    }

    /// The part of the audit log in which this actor's lines count against a limit.
    pub(super) fn audit_section(&self) -> String {
        match (&self.origin, self.client) {
            (Origin::Device(id), _) => format!("device {id}"),
            (Origin::Agent(_), _) => "agents".to_owned(),
            (Origin::Person, Some(_)) => "acp".to_owned(),
            (Origin::Person, None) => "local".to_owned(),
        }
    }
}
