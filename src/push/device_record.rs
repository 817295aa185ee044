//! What is stored for each device: its subscription, its choices, and the notifications that it has had.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::{
    notification::{Notification, NotificationKind, wait_tag},
    web_push::{PushFailure, PushFailureKind},
};
use crate::model::{DeviceId, PushRefusal, PushSubscription};

/// This is far more than the number of requests that can be open at once.
const MAX_NOTIFIED_TAGS: usize = 2048;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct DevicePushRecord {
    pub device_id: DeviceId,
    pub subscription: Option<PushSubscription>,
    pub muted: bool,
    pub hide_content: bool,
    pub last_refusal: Option<PushRefusal>,
    /// The oldest tag comes first.
    #[serde(rename = "told")]
    notified_tags: VecDeque<String>,
}

impl DevicePushRecord {
    pub fn new(device_id: DeviceId) -> Self {
        Self { device_id, ..Self::default() }
    }

    pub fn set_subscription(&mut self, subscription: Option<PushSubscription>) {
        if self.subscription != subscription {
            self.subscription = subscription;
            self.last_refusal = None;
        }
    }

    /// Returns whether the notification is new to this device.
    pub fn mark_notified(&mut self, notification: &Notification) -> bool {
        if self.notified_tags.contains(&notification.tag) {
            return false;
        }
        self.notified_tags.push_back(notification.tag.clone());
        // If the bridge is lost, the request remains as a dialog without an id, which must not notify again.
        if notification.kind == NotificationKind::Request
            && let Some(tag) = notification.conversation_id.map(wait_tag)
            && !self.notified_tags.contains(&tag)
        {
            self.notified_tags.push_back(tag);
        }
        self.notified_tags.drain(..self.notified_tags.len().saturating_sub(MAX_NOTIFIED_TAGS));
        true
    }

    /// Returns whether any tag was removed.
    pub fn forget_tags(&mut self, tags: &[String]) -> bool {
        let count = self.notified_tags.len();
        self.notified_tags.retain(|tag| !tags.contains(tag));
        self.notified_tags.len() < count
    }

    pub fn record_outcome(&mut self, failure: Option<&PushFailure>) {
        self.last_refusal = failure.map(|failure| failure.refusal.clone());
        // Any other refusal may be about our own token or clock, and a new subscription would not help.
        if failure.is_some_and(|failure| failure.kind == PushFailureKind::SubscriptionGone) {
            self.subscription = None;
        }
    }
}
