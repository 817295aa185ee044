//! What is stored for each device: its subscription, its choices, and the notifications that it has had.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::{
    courier::{Failure, Verdict},
    news::{Kind, News, wait_tag},
};
use crate::model::{DeviceId, PushRefusal, PushSubscription};

/// This is far more than the number of requests that can be open at once.
const MAX_TOLD: usize = 2048;
/// A subscription that is rejected this many times in a row is dropped.
const MAX_REJECTIONS: u32 = 3;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Mailbox {
    pub device_id: DeviceId,
    pub subscription: Option<PushSubscription>,
    pub muted: bool,
    pub hide_content: bool,
    pub last_refusal: Option<PushRefusal>,
    rejections: u32,
    /// The oldest tag comes first.
    #[serde(rename = "told")]
    told: VecDeque<String>,
}

impl Mailbox {
    pub fn new(device_id: DeviceId) -> Self {
        Self { device_id, ..Self::default() }
    }

    pub fn subscribe(&mut self, subscription: Option<PushSubscription>) {
        if self.subscription != subscription {
            self.subscription = subscription;
            self.last_refusal = None;
            self.rejections = 0;
        }
    }

    /// Returns whether the notification is new to this device.
    pub fn tell(&mut self, notification: &News) -> bool {
        if self.told.contains(&notification.tag) {
            return false;
        }
        self.told.push_back(notification.tag.clone());
        // If the bridge is lost, the request remains as a dialog without an id, which must not notify again.
        if notification.kind == Kind::Request
            && let Some(tag) = notification.conversation_id.map(wait_tag)
            && !self.told.contains(&tag)
        {
            self.told.push_back(tag);
        }
        self.told.drain(..self.told.len().saturating_sub(MAX_TOLD));
        true
    }

    /// Returns whether any tag was removed.
    pub fn forget(&mut self, tags: &[String]) -> bool {
        let count = self.told.len();
        self.told.retain(|tag| !tags.contains(tag));
        self.told.len() < count
    }

    pub fn record(&mut self, failure: Option<&Failure>) {
        self.last_refusal = failure.map(|failure| failure.refusal.clone());
        let kind = failure.map(|failure| failure.verdict);
        match kind {
            None => self.rejections = 0,
            Some(Verdict::Rejected) => self.rejections = self.rejections.saturating_add(1),
            Some(_) => {}
        }
        if kind == Some(Verdict::Gone) || self.rejections >= MAX_REJECTIONS {
            self.subscription = None;
        }
    }
}
