//! Inviting, pairing and revoking devices, and the calls that a device makes about itself.

use std::sync::{Arc, Mutex};

use super::{
    listener::{DeviceListener, TunnelUrl},
    pairing_codes::{DualClockTime, PairingCodes},
};
use crate::{
    access::{DeviceStore, PairedDevice},
    control::Controller,
    managed::Manager,
    model::{
        AuditLine, Call, Code, Device, DeviceCall, DeviceId, DeviceKey, DeviceList, DeviceRole, DeviceState,
        EnvironmentId, Invitation, InviteParams, ListenParams, PairParams, Result, RevokeParams, SidecarStatus,
        text::inert_line,
    },
    platform::locked,
    push::PushDispatcher,
    store::{Actor, Transaction},
};

const MAX_DEVICES: usize = 64;

pub struct DevicesDeps {
    pub store: Arc<DeviceStore>,
    pub listener: DeviceListener,
    pub push: Arc<PushDispatcher>,
    pub controller: Arc<Controller>,
    pub manager: Arc<Manager>,
    pub environment_id: EnvironmentId,
    pub report: SidecarStatus,
}

pub struct Devices {
    pub deps: DevicesDeps,
    codes: Mutex<PairingCodes>,
    /// Held from counting the devices to adding one, so that two pairings cannot exceed the limit.
    pairing_lock: tokio::sync::Mutex<()>,
}

impl Devices {
    /// Must run before any queued prompt is sent, since a crash may have left a revocation unfinished.
    pub async fn open(deps: DevicesDeps) -> Arc<Self> {
        let devices = Self { deps, codes: Mutex::default(), pairing_lock: ().into() };
        if let Err(error) = devices.clean_up_revoked().await {
            tracing::warn!("{error}");
        }
        if devices.deps.store.list().is_empty() {
            devices.deps.listener.reopen_for_revoked().await;
        } else {
            devices.deps.listener.reopen().await;
        }
        Arc::new(devices)
    }

    pub fn address(&self) -> Option<String> {
        self.deps.listener.address()
    }

    pub fn list(&self) -> DeviceList {
        DeviceList { devices: self.deps.store.list(), listen: self.address() }
    }

    pub async fn listen(&self, actor: &Actor) -> Result<DeviceList> {
        if self.address().is_none() {
            self.deps.listener.open_and_announce(None, self.deps.report.clone()).await?;
            self.deps.controller.store().transact(audit_transaction::<ListenParams>(actor.clone(), None, None)).await?;
        }
        Ok(self.list())
    }

    pub async fn invite(&self, actor: &Actor, params: InviteParams) -> Result<Invitation> {
        self.check_device_limit()?;
        let tunnel = params.url.as_deref().map(TunnelUrl::parse).transpose()?;
        let listen = self.deps.listener.open_and_announce(tunnel.as_ref(), self.deps.report.clone()).await?;
        let role = params.role;
        // No code exists unless the audit log says who asked for it.
        self.deps
            .controller
            .store()
            .transact(audit_transaction::<InviteParams>(actor.clone(), None, Some(role)))
            .await?;
        let (code, expires_at) = locked(&self.codes).add(role, DualClockTime::now())?;
        let base = tunnel.map_or_else(|| listen.clone(), |tunnel| tunnel.base);
        Ok(Invitation { url: format!("{base}/#pair={code}"), code, expires_at, role, listen })
    }

    fn check_device_limit(&self) -> Result<()> {
        if self.deps.store.list().len() < MAX_DEVICES {
            return Ok(());
        }
        let message = format!("{MAX_DEVICES} devices are paired; one must be revoked first");
        Err(Code::StateConflict.because("too_many_devices", message))
    }

    pub async fn pair(&self, params: PairParams) -> Result<DeviceKey> {
        let _pairing_lock = self.pairing_lock.lock().await;
        let message = "that code is wrong, used, too old, or cancelled by five wrong tries; ask for a new one";
        let role = locked(&self.codes).redeem(&params.code, DualClockTime::now());
        let role = role.ok_or_else(|| Code::Unauthorized.because("wrong_code", message))?;
        self.check_device_limit()?;
        let (device, key) = self.deps.store.add(inert_line(&params.name, 80), role).await?;
        let write_log =
            audit_transaction::<PairParams>(Actor::device(&device), Some(device.device_id.clone()), Some(role));
        let _ = self.deps.controller.store().record_outcome(write_log).await;
        self.deps.push.announce_pairing(&device);
        Ok(key)
    }

    /// When this returns, none of the device's queued or waiting acts can be sent.
    /// The revocation completes even if the caller hangs up.
    pub async fn revoke(self: &Arc<Self>, actor: Actor, id: &DeviceId) -> Result<Device> {
        let device = self.remove(actor, id).await?;
        self.deps.listener.record_revocation().await;
        Ok(device)
    }

    async fn remove(self: &Arc<Self>, actor: Actor, id: &DeviceId) -> Result<Device> {
        let message = format!("no device has the id `{}`", inert_line(id, 80));
        let paired = self.deps.store.get(id).ok_or_else(|| Code::NotFound.because("no_such_device", message))?;
        let devices = self.clone();
        let revoking = tokio::spawn(async move {
            let removal = devices.deps.store.remove(&paired).await;
            paired.active_calls.close();
            paired.active_calls.wait().await;
            let clearing = devices.clean_up_revoked().await;
            // The key stays revoked even if this cannot be logged.
            let write_log = audit_transaction::<RevokeParams>(actor, Some(paired.id.clone()), None);
            let _ = devices.deps.controller.store().record_outcome(write_log).await;
            removal.and(clearing).map(|()| paired.describe())
        });
        revoking.await.map_err(|error| Code::ServerError.because("internal", format!("revoking failed: {error}")))?
    }

    async fn clean_up_revoked(&self) -> Result<()> {
        let is_revoked = |id: &DeviceId| self.deps.store.get(id).is_none_or(|paired| paired.revoked.is_cancelled());
        self.deps.push.remove_devices(is_revoked).await;
        let cancelling = self.deps.manager.cancel_unauthorized().await;
        self.deps.controller.drop_unauthorized_prompts().await;
        cancelling
    }

    /// Handles a call that a device makes about itself.
    pub async fn call(self: &Arc<Self>, paired: &PairedDevice, call: DeviceCall) -> Result<DeviceState> {
        let push = &self.deps.push;
        let id = &paired.id;
        let device = paired.describe();
        match call {
            DeviceCall::Get(params) => push.set_presence(id, params.looking),
            DeviceCall::Unpair(_) => drop(self.remove(Actor::device(&device), id).await?),
            DeviceCall::Subscribe(subscription) => push.subscribe(id, subscription).await?,
            DeviceCall::Unsubscribe(_) => push.unsubscribe(id).await?,
            DeviceCall::Set(choices) => push.set_choices(id, choices).await?,
            DeviceCall::Test(_) => push.send_test(id).await?,
        }
        let others = self.deps.store.list().into_iter().filter(|other| other.device_id != *id).collect();
        let environment_id = self.deps.environment_id.clone();
        Ok(DeviceState { device, others, environment_id, push: push.state(id).await? })
    }
}

/// A transaction that logs an invitation, a pairing or a revocation.
fn audit_transaction<C: Call>(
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
