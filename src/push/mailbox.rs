//! What is kept for each device: its subscription, its choices, and what it has been told.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::{
    courier::{Failure, Verdict},
    news::{Kind, News, wait_tag},
};
use crate::model::{DeviceId, PushRefusal, PushSubscription};

/// Far more than can be open at once.
const MAX_TOLD: usize = 2048;
/// A subscription that is rejected this often in a row is given up.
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
    /// Tags, oldest first.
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

    /// Returns whether it had not been told before.
    pub fn tell(&mut self, news: &News) -> bool {
        if self.told.contains(&news.tag) {
            return false;
        }
        self.told.push_back(news.tag.clone());
        // If the request's id is lost with its bridge, the bare dialog that remains is no news.
        let wait = news.conversation_id.filter(|_| news.kind == Kind::Request).map(wait_tag);
        let wait = wait.filter(|tag| !self.told.contains(tag));
        self.told.extend(wait);
        self.told.drain(..self.told.len().saturating_sub(MAX_TOLD));
        true
    }

    /// Returns whether that changed anything.
    pub fn forget(&mut self, tags: &[String]) -> bool {
        let count = self.told.len();
        self.told.retain(|tag| !tags.contains(tag));
        self.told.len() < count
    }

    pub fn record(&mut self, failure: Option<&Failure>) {
        self.last_refusal = failure.map(|failure| failure.refusal.clone());
        let verdict = failure.map(|failure| failure.verdict);
        match verdict {
            None => self.rejections = 0,
            Some(Verdict::Rejected) => self.rejections = self.rejections.saturating_add(1),
            Some(_) => {}
        }
        if verdict == Some(Verdict::Gone) || self.rejections >= MAX_REJECTIONS {
            self.subscription = None;
        }
    }
}
