//! Inviting, pairing and revoking devices, and the calls that a device makes about itself.

use std::sync::{Arc, Mutex};

use super::{
    door::{Door, Site},
    invitations::{Invitations, Moment},
};
use crate::{
    access::{Paired, Roster},
    control::Controller,
    managed::Manager,
    model::{
        AuditLine, Call, Code, Device, DeviceCall, DeviceId, DeviceKey, DeviceList, DeviceRole, DeviceState,
        EnvironmentId, Invitation, InviteParams, PairParams, Report, Result, RevokeParams, text::inert_line,
    },
    platform::locked,
    push::Push,
    store::{Actor, Transaction},
};

const MAX_DEVICES: usize = 64;

pub struct Parts {
    pub roster: Arc<Roster>,
    pub door: Door,
    pub push: Arc<Push>,
    pub controller: Arc<Controller>,
    pub manager: Arc<Manager>,
    pub environment_id: EnvironmentId,
    pub report: Report,
}

pub struct Devices {
    pub parts: Parts,
    invitations: Mutex<Invitations>,
    /// Held from counting the devices to adding one, so that two pairings cannot exceed the limit.
    pairing: tokio::sync::Mutex<()>,
}

impl Devices {
    /// Must run before any queued prompt is sent, since a crash may have left a revocation unfinished.
    pub async fn open(deps: Parts) -> Arc<Self> {
        let devices = Self { parts: deps, invitations: Mutex::default(), pairing: ().into() };
        if let Err(error) = devices.drop_what_the_revoked_left().await {
            tracing::warn!("{error}");
        }
        if !devices.parts.roster.list().is_empty() {
            devices.parts.door.reopen().await;
        }
        Arc::new(devices)
    }

    pub fn address(&self) -> Option<String> {
        self.parts.door.address()
    }

    pub fn list(&self) -> DeviceList {
        DeviceList { devices: self.parts.roster.list(), listen: self.address() }
    }

    pub async fn invite(&self, actor: &Actor, params: InviteParams) -> Result<Invitation> {
        self.check_room()?;
        let tunnel = params.url.as_deref().map(Site::parse).transpose()?;
        let listen = self.parts.door.open_and_announce(tunnel.as_ref(), self.parts.report.clone()).await?;
        let role = params.role;
        // No code exists unless the audit log says who asked for it.
        self.parts.controller.store().transact(log::<InviteParams>(actor.clone(), None, Some(role))).await?;
        let (code, expires_at) = locked(&self.invitations).add(role, Moment::now())?;
        let base = tunnel.map_or_else(|| listen.clone(), |tunnel| tunnel.base);
        Ok(Invitation { url: format!("{base}/#pair={code}"), code, expires_at, role, listen })
    }

    fn check_room(&self) -> Result<()> {
        if self.parts.roster.list().len() < MAX_DEVICES {
            return Ok(());
        }
        let message = format!("{MAX_DEVICES} devices are paired; revoke one with `herdr-spyglass devices revoke`");
        Err(Code::StateConflict.because("too_many_devices", message))
    }

    pub async fn pair(&self, params: PairParams) -> Result<DeviceKey> {
        let _pairing_lock = self.pairing.lock().await;
        let message = "that code is wrong, used or too old; run `herdr-spyglass pair` for a new one";
        let role = locked(&self.invitations).spend(&params.code, Moment::now());
        let role = role.ok_or_else(|| Code::Unauthorized.because("wrong_code", message))?;
        self.check_room()?;
        let (device, key) = self.parts.roster.add(inert_line(&params.name, 80), role).await?;
        let write_log = log::<PairParams>(Actor::device(&device), Some(device.device_id.clone()), Some(role));
        let _ = self.parts.controller.store().record_outcome(write_log).await;
        self.parts.push.announce_pairing(&device);
        Ok(key)
    }

    /// When this returns, none of the device's queued or waiting acts can be sent.
    /// The revocation completes even if the caller hangs up.
    pub async fn revoke(self: &Arc<Self>, actor: Actor, id: &DeviceId) -> Result<Device> {
        let message = format!("no device has the id `{}`; see `herdr-spyglass devices`", inert_line(id, 80));
        let paired = self.parts.roster.get(id).ok_or_else(|| Code::NotFound.because("no_such_device", message))?;
        let devices = self.clone();
        let revoking = tokio::spawn(async move {
            let removal = devices.parts.roster.remove(&paired).await;
            paired.calls.close();
            paired.calls.wait().await;
            let clearing = devices.drop_what_the_revoked_left().await;
            // The key stays revoked even if this cannot be logged.
            let write_log = log::<RevokeParams>(actor, Some(paired.id.clone()), None);
            let _ = devices.parts.controller.store().record_outcome(write_log).await;
            removal.and(clearing).map(|()| paired.describe())
        });
        revoking.await.map_err(|error| Code::ServerError.because("internal", format!("revoking failed: {error}")))?
    }

    async fn drop_what_the_revoked_left(&self) -> Result<()> {
        let is_revoked = |id: &DeviceId| self.parts.roster.get(id).is_none_or(|paired| paired.revoked.is_cancelled());
        self.parts.push.forget(is_revoked).await;
        let cancelling = self.parts.manager.cancel_unauthorized().await;
        self.parts.controller.drop_unauthorized_prompts().await;
        cancelling
    }

    /// Handles a call that a device makes about itself.
    pub async fn call(self: &Arc<Self>, paired: &Paired, call: DeviceCall) -> Result<DeviceState> {
        let push = &self.parts.push;
        let id = &paired.id;
        let device = paired.describe();
        match call {
            DeviceCall::Get(params) => push.note_presence(id, params.looking),
            DeviceCall::Unpair(_) => drop(self.revoke(Actor::device(&device), id).await?),
            DeviceCall::Subscribe(subscription) => push.subscribe(id, subscription).await?,
            DeviceCall::Unsubscribe(_) => push.unsubscribe(id).await?,
            DeviceCall::Set(choices) => push.choose(id, choices).await?,
            DeviceCall::Test(_) => push.test(id).await?,
        }
        let others = self.parts.roster.list().into_iter().filter(|other| other.device_id != *id).collect();
        let environment_id = self.parts.environment_id.clone();
        Ok(DeviceState { device, others, environment_id, push: push.state(id).await? })
    }
}

/// A transaction that logs an invitation, a pairing or a revocation.
fn log<C: Call>(
    actor: Actor,
    device_id: Option<DeviceId>,
    role: Option<DeviceRole>,
) -> impl FnOnce(&mut Transaction) -> Result<()> + Send + 'static {
    let line = AuditLine { device_id, reason: role.map(|role| role.to_string()), ..actor.audit_line(C::NAME) };
    move |transaction| {
        transaction.log(&actor, line, "applied");
        Ok(())
    }
}
