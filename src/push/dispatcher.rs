//! Deciding which device gets which notification, and delivering it with retries.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
    time::Duration,
};

use futures_util::future::join_all;
use tokio::{sync::OnceCell, task::JoinSet, time::Instant};

use super::{
    detector::{DetectedNotifications, NotificationDetector},
    device_record::DevicePushRecord,
    endpoint::PushEndpoint,
    notification::{Notification, NotificationKind},
    vapid_key::VapidKey,
    web_push::{self, PushFailure, PushFailureKind},
};
use crate::{
    config::DeviceSettings,
    index::IndexReader,
    model::{Code, Device, DeviceId, Error, PushChoices, PushState, PushSubscription, Result, Status, Time},
    platform::{Backoff, HealthRegistry, blocking, files, locked, state_file},
};

/// How long a device counts as present after its page reports that it is visible, which it does every 10 s.
const PRESENCE_TTL: Duration = Duration::from_secs(25);
const RETRY_BACKOFF: Backoff = Backoff::new(Duration::from_secs(2), Duration::from_secs(120));
const MAX_TRIES: usize = 8;
const KEY_FILE: &str = "push-key.json";
const KEY_PROBLEM: &str = "push_key";

#[derive(Default)]
struct Recipient {
    record: DevicePushRecord,
    present_until: Option<Instant>,
    /// The push service has asked for no push before this time.
    paused_until: Option<Instant>,
    deliveries: JoinSet<()>,
}

impl Recipient {
    fn is_receptive(&self) -> bool {
        let is_present = self.present_until.is_some_and(|until| Instant::now() < until);
        self.record.subscription.is_some() && !self.record.muted && !is_present
    }
}

pub struct PushDispatcher {
    state_dir: PathBuf,
    settings: DeviceSettings,
    index: IndexReader,
    health: HealthRegistry,
    vapid: OnceCell<VapidKey>,
    recipients: Mutex<BTreeMap<DeviceId, Recipient>>,
    /// This is held while a device's file is written or removed.
    write_lock: Mutex<()>,
}

impl PushDispatcher {
    /// Blocks.
    pub fn open(
        state_dir: &Path,
        settings: DeviceSettings,
        index: IndexReader,
        health: &HealthRegistry,
    ) -> Result<Arc<Self>> {
        let records: Vec<DevicePushRecord> = state_file::load_all(&state_dir.join("push"), health)?;
        let recipient =
            |record: DevicePushRecord| (record.device_id.clone(), Recipient { record, ..Recipient::default() });
        let recipients = Mutex::new(records.into_iter().map(recipient).collect());
        // The key is created only once a device needs it, but a damaged key file is reported from the start.
        let key_file = state_dir.join(KEY_FILE);
        let loaded = key_file.exists().then(|| VapidKey::load_or_create(&key_file)).transpose();
        health.report(KEY_PROBLEM, loaded.as_ref().err().map(Error::to_string));
        Ok(Arc::new(Self {
            state_dir: state_dir.to_owned(),
            settings,
            index,
            health: health.clone(),
            vapid: OnceCell::new_with(loaded.ok().flatten()),
            recipients,
            write_lock: Mutex::default(),
        }))
    }

    /// A key that could not be loaded is tried again each time, so that repairing its file needs no restart.
    async fn vapid(&self) -> Result<&VapidKey> {
        let path = self.state_dir.join(KEY_FILE);
        let key = self.vapid.get_or_try_init(async || blocking(move || VapidKey::load_or_create(&path)).await?).await;
        self.health.report(KEY_PROBLEM, key.as_ref().err().map(Error::to_string));
        key
    }

    fn record_of(&self, id: &DeviceId) -> DevicePushRecord {
        locked(&self.recipients).get(id).map(|recipient| recipient.record.clone()).unwrap_or_default()
    }

    fn update_recipient(&self, id: &DeviceId, change: impl FnOnce(&mut Recipient)) {
        let new = || Recipient { record: DevicePushRecord::new(id.clone()), ..Recipient::default() };
        change(locked(&self.recipients).entry(id.clone()).or_insert_with(new));
    }

    /// Writes a device's record to its file, or removes the file if the device has been removed.
    async fn save(self: &Arc<Self>, id: &DeviceId) -> Result<()> {
        let dispatcher = self.clone();
        let id = id.clone();
        let write = move || {
            let _guard = locked(&dispatcher.write_lock);
            let path = dispatcher.state_dir.join("push").join(format!("{id}.json"));
            let write_error = |error| Error::file("write", &path, error);
            let record = locked(&dispatcher.recipients).get(&id).map(|recipient| recipient.record.clone());
            let Some(record) = record else { return files::remove(&path).map_err(write_error) };
            files::create_parent(&path).map_err(write_error)?;
            state_file::save(&path, &record)
        };
        blocking(write).await?
    }

    /// A full disk must not prevent a push.
    async fn save_if_possible(self: &Arc<Self>, id: &DeviceId) {
        if let Err(error) = self.save(id).await {
            tracing::warn!("{error}");
        }
    }

    pub async fn state(&self, id: &DeviceId) -> Result<PushState> {
        let DevicePushRecord { subscription, muted, hide_content, last_refusal, .. } = self.record_of(id);
        let endpoint = subscription.map(|subscription| subscription.endpoint);
        // A key error is ignored: a device always needs its state, but needs the key only to turn notifications on.
        let public_key = self.vapid().await.map(VapidKey::public_key).unwrap_or_default();
        Ok(PushState { public_key, endpoint, muted, hide_content, last_refusal })
    }

    pub fn set_presence(&self, id: &DeviceId, is_present: Option<bool>) {
        if let Some(is_present) = is_present {
            self.update_recipient(id, |recipient| {
                recipient.present_until = is_present.then(|| Instant::now() + PRESENCE_TTL)
            });
        }
    }

    pub async fn subscribe(self: &Arc<Self>, id: &DeviceId, subscription: PushSubscription) -> Result<()> {
        PushEndpoint::validate(&subscription, self.settings.push_to_loopback)?;
        // A browser that is paired again keeps its endpoint, and would get every notification twice.
        let has_endpoint = |recipient: &Recipient| {
            recipient.record.subscription.as_ref().is_some_and(|own| own.endpoint == subscription.endpoint)
        };
        for other in self.device_ids_where(|other, recipient| other != id && has_endpoint(recipient)) {
            self.unsubscribe(&other).await?;
        }
        self.update_recipient(id, |recipient| recipient.record.set_subscription(Some(subscription)));
        self.save(id).await
    }

    pub async fn unsubscribe(self: &Arc<Self>, id: &DeviceId) -> Result<()> {
        self.update_recipient(id, |recipient| recipient.record.set_subscription(None));
        self.save(id).await
    }

    pub async fn set_choices(self: &Arc<Self>, id: &DeviceId, choices: PushChoices) -> Result<()> {
        self.update_recipient(id, |Recipient { record, .. }| {
            record.muted = choices.muted.unwrap_or(record.muted);
            record.hide_content = choices.hide_content.unwrap_or(record.hide_content);
        });
        self.save(id).await
    }

    pub async fn send_test(self: &Arc<Self>, id: &DeviceId) -> Result<()> {
        if self.record_of(id).subscription.is_none() {
            return Err(Code::StateConflict.because("not_subscribed", "turn notifications on for this device first"));
        }
        self.send_once(id, &Notification::test()).await;
        Ok(())
    }

    fn device_ids_where(&self, is_wanted: impl Fn(&DeviceId, &Recipient) -> bool) -> Vec<DeviceId> {
        let recipients = locked(&self.recipients);
        recipients.iter().filter(|(id, recipient)| is_wanted(id, recipient)).map(|(id, _)| id.clone()).collect()
    }

    /// Stops all pushes to these devices, including deliveries in progress.
    pub async fn remove_devices(self: &Arc<Self>, is_revoked: impl Fn(&DeviceId) -> bool) {
        for id in self.device_ids_where(|id, _| is_revoked(id)) {
            let recipient = locked(&self.recipients).remove(&id);
            recipient.unwrap_or_default().deliveries.shutdown().await;
            self.save_if_possible(&id).await;
        }
    }

    pub fn announce_pairing(self: &Arc<Self>, device: &Device) {
        self.dispatch(&DetectedNotifications {
            events: vec![Notification::for_pairing(device)],
            ..DetectedNotifications::default()
        });
    }

    pub async fn run(self: Arc<Self>) {
        let mut index = self.index.clone();
        let mut detector = NotificationDetector::default();
        loop {
            index.changed().await;
            let view = index.view();
            if view.is_loaded
                && !self.device_ids_where(|_, recipient| recipient.record.subscription.is_some()).is_empty()
            {
                self.dispatch(&detector.detect(&view.listing, &self.settings, Time::now()));
            } else {
                detector = NotificationDetector::default();
            }
        }
    }

    fn dispatch(self: &Arc<Self>, detected: &DetectedNotifications) {
        for (id, recipient) in locked(&self.recipients).iter_mut() {
            while recipient.deliveries.try_join_next().is_some() {}
            let has_cleared_tags = recipient.record.forget_tags(&detected.cleared_tags);
            // A device that is present or muted misses events. A request that is still open afterwards is pushed then.
            let is_receptive = recipient.is_receptive();
            let all = detected.waiting.iter().chain(&detected.events);
            let fresh: Vec<_> =
                all.filter(|each| is_receptive && recipient.record.mark_notified(each)).cloned().collect();
            if has_cleared_tags || !fresh.is_empty() {
                recipient.deliveries.spawn(self.clone().deliver(id.clone(), fresh));
            }
        }
    }

    async fn deliver(self: Arc<Self>, id: DeviceId, fresh: Vec<Notification>) {
        // The tags are saved first, so that a restart cannot send the notifications again.
        self.save_if_possible(&id).await;
        join_all(fresh.iter().map(|notification| self.send_with_retries(&id, notification))).await;
    }

    async fn send_with_retries(self: &Arc<Self>, id: &DeviceId, notification: &Notification) {
        let mut retries = RETRY_BACKOFF;
        for _ in 0..MAX_TRIES {
            let paused_until = locked(&self.recipients).get(id).and_then(|recipient| recipient.paused_until);
            if let Some(until) = paused_until {
                tokio::time::sleep_until(until).await;
            }
            if !locked(&self.recipients).get(id).is_some_and(Recipient::is_receptive) {
                return self.mark_unsent(id, notification).await;
            }
            if self.is_settled(notification)
                || self.send_once(id, notification).await != Some(PushFailureKind::TryLater)
            {
                return;
            }
            tokio::time::sleep(retries.next_delay()).await;
        }
    }

    /// Lets a request that is still open be pushed once the device is receptive again.
    async fn mark_unsent(self: &Arc<Self>, id: &DeviceId, notification: &Notification) {
        if let Some(recipient) = locked(&self.recipients).get_mut(id) {
            recipient.record.forget_tags(std::slice::from_ref(&notification.tag));
        }
        self.save_if_possible(id).await;
    }

    fn is_settled(&self, notification: &Notification) -> bool {
        let listing = self.index.view().listing.clone();
        let row = notification.conversation_id.and_then(|conversation| listing.get(conversation));
        let is_open = row.is_some_and(|row| match &notification.request_id {
            Some(request) => row.requests.iter().any(|open| open.id == *request),
            None => row.status == Status::Blocked,
        });
        notification.kind == NotificationKind::Request && !is_open
    }

    /// Returns `None` if the push was sent, or if the device has no subscription.
    async fn send_once(self: &Arc<Self>, id: &DeviceId, notification: &Notification) -> Option<PushFailureKind> {
        let before = self.record_of(id);
        let subscription = before.subscription?;
        let notification =
            if before.hide_content { notification.clone().without_content() } else { notification.clone() };
        let failure = self.send(&subscription, &notification).await.err();
        let refusal = failure.as_ref().map(|failure| &failure.refusal.message);
        tracing::debug!(device = %id, kind = ?notification.kind, refusal, "a push");
        // The device may have subscribed again meanwhile, and this outcome says nothing about the new subscription.
        if let Some(Recipient { record, paused_until, .. }) = locked(&self.recipients).get_mut(id)
            && record.subscription == Some(subscription)
        {
            record.record_outcome(failure.as_ref());
            if let Some(wait) = failure.as_ref().and_then(|failure| failure.retry_after) {
                *paused_until = Some(Instant::now() + wait);
            }
        }
        if failure.is_some() || before.last_refusal.is_some() {
            self.save_if_possible(id).await;
        }
        failure.map(|failure| failure.kind)
    }

    async fn send(&self, subscription: &PushSubscription, notification: &Notification) -> Result<(), PushFailure> {
        let rejected = |error: Error| PushFailure::new(PushFailureKind::Rejected, None, &error.message);
        let endpoint = PushEndpoint::validate(subscription, self.settings.push_to_loopback).map_err(rejected)?;
        let key = self.vapid().await.map_err(rejected)?;
        web_push::send(endpoint, notification, key, &self.settings.push_contact.0).await
    }
}
