//! Who asked for an act. This is stored, so that a queued act can be authorized again just before it is sent.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::model::{AcpClient, AuditLine, Device, DeviceId};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Actor {
    /// The name in the audit log.
    pub who: String,
    pub origin: ActorOrigin,
    /// The client on whose behalf the process acts, if it has declared one.
    pub client: Option<AcpClient>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ActorOrigin {
    Person,
    Agent(AgentCaller),
    Device(DeviceId),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct AgentCaller {
    /// `None` if we know only that some agent started the caller.
    pub conversation: Option<Uuid>,
    /// The process that runs the agent's commands. It is not stored, since a pid would mean nothing after a restart.
    #[serde(skip)]
    pub pid: Option<u32>,
    #[serde(default)]
    pub known_by: IdentifiedBy,
    pub was_run_with_bypass: bool,
}

/// How we know which conversation a caller belongs to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum IdentifiedBy {
    /// The caller descends from that conversation's own process.
    Ancestor,
    /// The caller descends from a daemon that serves many conversations, and its environment names this one.
    Daemon,
    /// Nothing but the caller's environment names the conversation.
    #[default]
    Variable,
}

impl Actor {
    pub fn device(device: &Device) -> Self {
        let who = format!("device {} ({})", device.device_id, device.name);
        Self { who, origin: ActorOrigin::Device(device.device_id.clone()), client: None }
    }

    pub fn agent(&self) -> Option<&AgentCaller> {
        match &self.origin {
            ActorOrigin::Agent(agent) => Some(agent),
            ActorOrigin::Person | ActorOrigin::Device(_) => None,
        }
    }

    /// An audit line with this actor and the method filled in.
    pub fn audit_line(&self, method: &str) -> AuditLine {
        let device_id = if let ActorOrigin::Device(id) = &self.origin { Some(id.clone()) } else { None };
        AuditLine { who: self.who.clone(), device_id, method: method.to_owned(), ..AuditLine::default() }
    }

    /// The part of the audit log in which this actor's lines count against a limit.
    pub(super) fn audit_section(&self) -> String {
        match (&self.origin, self.client) {
            (ActorOrigin::Device(id), _) => format!("device {id}"),
            (ActorOrigin::Agent(_), _) => "agents".to_owned(),
            (ActorOrigin::Person, Some(_)) => "acp".to_owned(),
            (ActorOrigin::Person, None) => "local".to_owned(),
        }
    }
}
