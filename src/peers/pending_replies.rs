//! Who waits for the replies to the requests that a link has forwarded.

use std::collections::HashMap;

use super::requests::ReplySender;
use crate::model::Reply;

#[derive(Default)]
pub struct PendingReplies(HashMap<u64, ReplySender>);

pub enum Delivery {
    /// It was the reply to a call, or to a request that is no longer known.
    Reply,
    Event,
    /// It was an event that nobody takes, so its subscription must be ended.
    UnwantedEvent,
}

impl PendingReplies {
    pub fn add(&mut self, id: u64, sender: ReplySender) {
        self.0.retain(|_, waiting| !matches!(waiting, ReplySender::Call(reply) if reply.is_closed()));
        self.0.insert(id, sender);
    }

    pub fn deliver(&mut self, id: u64, reply: Reply) -> Delivery {
        match self.0.remove(&id) {
            Some(ReplySender::Subscription(events)) => {
                let is_refusal = reply.is_error();
                // An event must not be skipped, so a subscriber that has fallen behind is dropped and subscribes again.
                if events.try_send(reply).is_err() {
                    return Delivery::UnwantedEvent;
                }
                if !is_refusal {
                    self.0.insert(id, ReplySender::Subscription(events));
                }
                Delivery::Event
            }
            Some(ReplySender::Call(waiting)) => {
                let _ = waiting.send(reply);
                Delivery::Reply
            }
            None => Delivery::Reply,
        }
    }
}
