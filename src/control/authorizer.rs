//! Gathers the facts that `authorize` needs: the caller's current rights, and its relation to the target.

use std::{sync::Arc, time::Duration};

use tokio::{sync::watch, time::timeout};

use super::{approval_modes::ApprovalModes, local_caller::LocalCaller};
use crate::{
    access::{AgentRights, DeviceStore, Operation, Principal, authorize},
    index::{IndexReader, IndexView},
    model::{AcpClient, ApprovalMode, AuditLine, CallerInfo, Conversation, DeclareParams, Result},
    store::{Actor, ActorOrigin, AgentCaller, IdentifiedBy, Store},
};

/// We cannot tell which processes are agents until the first read of herdr ends, which takes less time than this.
const FIRST_READ_TIMEOUT: Duration = Duration::from_secs(15);
/// This is deeper than agents may nest. The limit also ends the walk if the parents form a cycle.
const MAX_ANCESTOR_DEPTH: usize = 16;

pub struct Authorizer {
    pub index: IndexReader,
    pub store: Store,
    pub devices: Arc<DeviceStore>,
    pub approval_modes: ApprovalModes,
    pub agents_may_respond: bool,
    /// The current value of `[t3code] control` in the config.
    pub t3code_has_control: watch::Receiver<bool>,
}

impl Authorizer {
    /// Decides with the rights that the actor has at this moment, so a revocation counts at once.
    pub fn check(&self, actor: &Actor, operation: &Operation) -> Result<()> {
        authorize(&self.principal(actor), operation)
    }

    /// Whether the actor may use the control table at all, which a revoked device may not.
    pub fn check_may_act(&self, actor: &Actor) -> Result<()> {
        self.check(actor, &Operation::ReadStatus)
    }

    /// Like [`Self::check`], but also writes `line` to the audit log if the operation is refused.
    pub async fn check_and_log(&self, actor: &Actor, operation: &Operation, line: AuditLine) -> Result<()> {
        let Err(error) = self.check(actor, operation) else { return Ok(()) };
        self.store.log_refusal(actor.clone(), line, &error).await;
        Err(error)
    }

    fn principal(&self, actor: &Actor) -> Principal {
        let process = match &actor.origin {
            ActorOrigin::Person => Principal::Person,
            ActorOrigin::Agent(agent) => Principal::Agent(AgentRights {
                may_respond: self.agents_may_respond,
                was_run_with_bypass: agent.was_run_with_bypass,
            }),
            ActorOrigin::Device(id) => match self.devices.get(id) {
                Some(device) if !device.revoked.is_cancelled() => Principal::Device(device.describe().role),
                _ => Principal::RevokedDevice,
            },
        };
        let has_control = match actor.client {
            None => return process,
            Some(AcpClient::Acp) => true,
            Some(AcpClient::T3code) => *self.t3code_has_control.borrow(),
        };
        Principal::Acp { process: Box::new(process), has_control }
    }

    pub fn describe(&self, actor: &Actor) -> CallerInfo {
        CallerInfo {
            agent: actor.agent().and_then(|agent| agent.conversation),
            is_agent: actor.agent().is_some(),
            may_respond: self.check(actor, &Operation::Respond).is_ok(),
        }
    }

    pub async fn identify(&self, caller: &LocalCaller, declared: Option<&DeclareParams>) -> Actor {
        let client = declared.and_then(|declared| declared.client);
        let started_by = declared.map_or(&[][..], |declared| &declared.started_by);
        let process = caller.pid.map_or("local".to_owned(), |pid| format!("local pid {pid}"));
        let mut who = if let Some(client) = client { format!("{process} for {client}") } else { process };
        let Some(parent) = caller.parent_agent(&*self.wait_for_loaded_view().await, started_by) else {
            return Actor { who, origin: ActorOrigin::Person, client };
        };
        // A parent that the caller merely declares must not raise the caller's rights.
        let was_run_with_bypass = parent.known_by == IdentifiedBy::Ancestor
            && parent.conversation.as_ref().is_some_and(|row| self.approval_modes.was_run_with_bypass(row));
        let agent = AgentCaller {
            conversation: parent.conversation.as_ref().map(|row| row.id),
            pid: parent.pid,
            known_by: parent.known_by,
            was_run_with_bypass,
        };
        who += &parent.conversation.map_or(" (an agent)".to_owned(), |row| format!(" (agent {})", row.short_id()));
        Actor { who, origin: ActorOrigin::Agent(agent), client }
    }

    async fn wait_for_loaded_view(&self) -> Arc<IndexView> {
        let mut index = self.index.clone();
        let loading = async {
            while !index.view().is_loaded {
                index.changed().await;
            }
        };
        let _ = timeout(FIRST_READ_TIMEOUT, loading).await;
        self.index.view()
    }

    /// The operation to authorize when `actor` sends a prompt or a command to `row`.
    pub async fn prompt_operation(&self, actor: &Actor, row: &Conversation, is_command: bool) -> Operation {
        if is_command {
            return Operation::TypeCommand;
        }
        let mut target_mode = ApprovalMode::Asks;
        let mut caller_mode = ApprovalMode::Asks;
        if let Some(caller) = actor.agent() {
            target_mode = self.approval_modes.of_target(row, caller).await;
            if target_mode > ApprovalMode::Asks {
                caller_mode = self.approval_modes.of_caller(caller).await;
            }
        }
        Operation::Prompt { target_mode, caller_mode }
    }

    /// Whether both actors are the same agent.
    pub fn is_same_agent(&self, one: &Actor, other: &Actor) -> bool {
        let view = self.index.view();
        let id = |actor: &Actor| Some(view.listing.get(actor.agent()?.conversation?)?.id);
        id(one).is_some() && id(one) == id(other)
    }

    /// Whether the actor is the agent that started the managed agent `row`, directly or through other agents.
    pub fn is_ancestor_of(&self, actor: &Actor, row: &Conversation) -> bool {
        let view = self.index.view();
        let Some(caller) = actor.agent().and_then(|agent| view.listing.get(agent.conversation?)) else { return false };
        let parents = std::iter::successors(row.parent_id, |id| view.listing.get(*id)?.parent_id);
        row.managed && parents.take(MAX_ANCESTOR_DEPTH).any(|id| caller.has_id(id))
    }
}
