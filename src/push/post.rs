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
    courier::{self, Failure, Verdict},
    endpoint::Endpoint,
    lookout::{Findings, Lookout},
    mailbox::Mailbox,
    news::{Kind, News},
    vapid::Vapid,
};
use crate::{
    config::DeviceSettings,
    index::Reader,
    model::{Code, Device, DeviceId, Error, PushChoices, PushState, PushSubscription, Result, Status, Time},
    platform::{Backoff, Troubles, blocking, files, locked, stored},
};

/// How long a device counts as present after its page reports that it is visible, which it does every 10 s.
const LOOK_LASTS: Duration = Duration::from_secs(25);
const RETRIES: Backoff = Backoff::new(Duration::from_secs(2), Duration::from_secs(120));
const MAX_TRIES: usize = 8;
const KEY_FILE: &str = "push-key.json";
const KEY_PROBLEM: &str = "push_key";

#[derive(Default)]
struct Recipient {
    mailbox: Mailbox,
    looking_until: Option<Instant>,
    deliveries: JoinSet<()>,
}

impl Recipient {
    fn is_looking(&self) -> bool {
        self.looking_until.is_some_and(|until| Instant::now() < until)
    }
}

pub struct Push {
    state_dir: PathBuf,
    settings: DeviceSettings,
    index: Reader,
    troubles: Troubles,
    vapid: OnceCell<Vapid>,
    recipients: Mutex<BTreeMap<DeviceId, Recipient>>,
    /// This is held while a device's file is written or removed.
    writing: Mutex<()>,
}

impl Push {
    /// Blocks.
    pub fn open(state_dir: &Path, settings: DeviceSettings, index: Reader, health: &Troubles) -> Result<Arc<Self>> {
        let records: Vec<Mailbox> = stored::load_each(&state_dir.join("push"), health)?;
        let recipient =
            |record: Mailbox| (record.device_id.clone(), Recipient { mailbox: record, ..Recipient::default() });
        let recipients = Mutex::new(records.into_iter().map(recipient).collect());
        // The key is created only once a device needs it, but a damaged key file is reported from the start.
        let key_file = state_dir.join(KEY_FILE);
        let loaded = key_file.exists().then(|| Vapid::load_or_create(&key_file)).transpose();
        health.report(KEY_PROBLEM, loaded.as_ref().err().map(Error::to_string));
        Ok(Arc::new(Self {
            state_dir: state_dir.to_owned(),
            settings,
            index,
            troubles: health.clone(),
            vapid: OnceCell::new_with(loaded.ok().flatten()),
            recipients,
            writing: Mutex::default(),
        }))
    }

    /// A key that could not be loaded is tried again each time, so that repairing its file needs no restart.
    async fn vapid(&self) -> Result<&Vapid> {
        let path = self.state_dir.join(KEY_FILE);
        let key = self.vapid.get_or_try_init(async || blocking(move || Vapid::load_or_create(&path)).await?).await;
        self.troubles.report(KEY_PROBLEM, key.as_ref().err().map(Error::to_string));
        key
    }

    fn mailbox(&self, id: &DeviceId) -> Mailbox {
        locked(&self.recipients).get(id).map(|recipient| recipient.mailbox.clone()).unwrap_or_default()
    }

    fn change(&self, id: &DeviceId, change: impl FnOnce(&mut Recipient)) {
        let new = || Recipient { mailbox: Mailbox::new(id.clone()), ..Recipient::default() };
        change(locked(&self.recipients).entry(id.clone()).or_insert_with(new));
    }

    /// Writes a device's record to its file, or removes the file if the device has been removed.
    async fn save(self: &Arc<Self>, id: &DeviceId) -> Result<()> {
        let dispatcher = self.clone();
        let id = id.clone();
        let write = move || {
            let _guard = locked(&dispatcher.writing);
            let path = dispatcher.state_dir.join("push").join(format!("{id}.json"));
            let write_error = |error| Error::file("write", &path, error);
            let record = locked(&dispatcher.recipients).get(&id).map(|recipient| recipient.mailbox.clone());
            let Some(record) = record else { return files::remove(&path).map_err(write_error) };
            files::create_parent(&path).map_err(write_error)?;
            stored::save(&path, &record)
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
        let Mailbox { subscription, muted, hide_content, last_refusal, .. } = self.mailbox(id);
        let endpoint = subscription.map(|subscription| subscription.endpoint);
        // A key error is ignored: a device always needs its state, but needs the key only to turn notifications on.
        let public_key = self.vapid().await.map(Vapid::public_key).unwrap_or_default();
        Ok(PushState { public_key, endpoint, muted, hide_content, last_refusal })
    }

    pub fn note_presence(&self, id: &DeviceId, is_present: Option<bool>) {
        if let Some(is_present) = is_present {
            self.change(id, |recipient| recipient.looking_until = is_present.then(|| Instant::now() + LOOK_LASTS));
        }
    }

    pub async fn subscribe(self: &Arc<Self>, id: &DeviceId, subscription: PushSubscription) -> Result<()> {
        Endpoint::of(&subscription, self.settings.push_to_loopback)?;
        // A browser that is paired again keeps its endpoint, and would get every notification twice.
        let has_endpoint = |recipient: &Recipient| {
            recipient.mailbox.subscription.as_ref().is_some_and(|own| own.endpoint == subscription.endpoint)
        };
        for other in self.ids(|other, recipient| other != id && has_endpoint(recipient)) {
            self.unsubscribe(&other).await?;
        }
        self.change(id, |recipient| recipient.mailbox.subscribe(Some(subscription)));
        self.save(id).await
    }

    pub async fn unsubscribe(self: &Arc<Self>, id: &DeviceId) -> Result<()> {
        self.change(id, |recipient| recipient.mailbox.subscribe(None));
        self.save(id).await
    }

    pub async fn choose(self: &Arc<Self>, id: &DeviceId, choices: PushChoices) -> Result<()> {
        self.change(id, |Recipient { mailbox: record, .. }| {
            record.muted = choices.muted.unwrap_or(record.muted);
            record.hide_content = choices.hide_content.unwrap_or(record.hide_content);
        });
        self.save(id).await
    }

    pub async fn test(self: &Arc<Self>, id: &DeviceId) -> Result<()> {
        if self.mailbox(id).subscription.is_none() {
            return Err(Code::StateConflict.because("not_subscribed", "turn notifications on for this device first"));
        }
        self.try_once(id, &News::test()).await;
        Ok(())
    }

    fn ids(&self, is_wanted: impl Fn(&DeviceId, &Recipient) -> bool) -> Vec<DeviceId> {
        let recipients = locked(&self.recipients);
        recipients.iter().filter(|(id, recipient)| is_wanted(id, recipient)).map(|(id, _)| id.clone()).collect()
    }

    /// Stops all pushes to these devices, including deliveries in progress.
    pub async fn forget(self: &Arc<Self>, is_revoked: impl Fn(&DeviceId) -> bool) {
        for id in self.ids(|id, _| is_revoked(id)) {
            let recipient = locked(&self.recipients).remove(&id);
            recipient.unwrap_or_default().deliveries.shutdown().await;
            self.save_if_possible(&id).await;
        }
    }

    pub fn announce_pairing(self: &Arc<Self>, device: &Device) {
        self.spread(&Findings { events: vec![News::of_pairing(device)], ..Findings::default() });
    }

    pub async fn keep(self: Arc<Self>) {
        let mut index = self.index.clone();
        let mut detector = Lookout::default();
        loop {
            index.changed().await;
            let view = index.view();
            if view.is_loaded && !self.ids(|_, recipient| recipient.mailbox.subscription.is_some()).is_empty() {
                self.spread(&detector.look(&view.listing, &self.settings, Time::now()));
            } else {
                detector = Lookout::default();
            }
        }
    }

    fn spread(self: &Arc<Self>, detected: &Findings) {
        for (id, recipient) in locked(&self.recipients).iter_mut() {
            while recipient.deliveries.try_join_next().is_some() {}
            let has_cleared_tags = recipient.mailbox.forget(&detected.freed);
            // A device that is present sees events itself. A request that is still open when it leaves is pushed then.
            let is_away = recipient.mailbox.subscription.is_some() && !recipient.is_looking();
            let all = detected.waiting.iter().chain(&detected.events);
            let fresh: Vec<_> = all.filter(|each| is_away && recipient.mailbox.tell(each)).cloned().collect();
            if has_cleared_tags || !fresh.is_empty() {
                recipient.deliveries.spawn(self.clone().deliver(id.clone(), fresh));
            }
        }
    }

    async fn deliver(self: Arc<Self>, id: DeviceId, fresh: Vec<News>) {
        // The tags are saved first, so that a restart cannot send the notifications again.
        self.save_if_possible(&id).await;
        join_all(fresh.iter().map(|notification| self.keep_trying(&id, notification))).await;
    }

    async fn keep_trying(self: &Arc<Self>, id: &DeviceId, notification: &News) {
        let mut retries = RETRIES;
        for _ in 0..MAX_TRIES {
            if !self.is_wanted(id, notification) || self.try_once(id, notification).await != Some(Verdict::TryLater) {
                return;
            }
            tokio::time::sleep(retries.delay()).await;
        }
    }

    /// Returns false once the device is muted or present, or the request has been settled.
    fn is_wanted(&self, id: &DeviceId, notification: &News) -> bool {
        let listing = self.index.view().listing.clone();
        let row = notification.conversation_id.and_then(|conversation| listing.get(conversation));
        let is_open = row.is_some_and(|row| match &notification.request_id {
            Some(request) => row.requests.iter().any(|open| open.id == *request),
            None => row.status == Status::Blocked,
        });
        let is_receptive = |recipient: &Recipient| !recipient.mailbox.muted && !recipient.is_looking();
        (notification.kind != Kind::Request || is_open) && locked(&self.recipients).get(id).is_some_and(is_receptive)
    }

    /// Returns `None` if the push was sent, or if the device has no subscription.
    async fn try_once(self: &Arc<Self>, id: &DeviceId, notification: &News) -> Option<Verdict> {
        let before = self.mailbox(id);
        let subscription = before.subscription?;
        let notification =
            if before.hide_content { notification.clone().without_content() } else { notification.clone() };
        let failure = self.send(&subscription, &notification).await.err();
        let refusal = failure.as_ref().map(|failure| &failure.refusal.message);
        tracing::debug!(device = %id, kind = ?notification.kind, refusal, "a push");
        // The device may have subscribed again meanwhile, and this outcome says nothing about the new subscription.
        if let Some(Recipient { mailbox: record, .. }) = locked(&self.recipients).get_mut(id)
            && record.subscription == Some(subscription)
        {
            record.record(failure.as_ref());
        }
        if failure.is_some() || before.last_refusal.is_some() {
            self.save_if_possible(id).await;
        }
        failure.map(|failure| failure.verdict)
    }

    async fn send(&self, subscription: &PushSubscription, notification: &News) -> Result<(), Failure> {
        let rejected = |error: Error| Failure::new(Verdict::Rejected, None, &error.message);
        let endpoint = Endpoint::of(subscription, self.settings.push_to_loopback).map_err(rejected)?;
        let key = self.vapid().await.map_err(rejected)?;
        courier::send(endpoint, notification, key, &self.settings.push_contact.0).await
    }
}
