//! Queueing read requests for a peer's link, and waiting for their replies.

use std::time::Duration;

use serde_json::Value;
use tokio::sync::{mpsc, oneshot};

use crate::model::{Call, Code, Error, LiveParams, Reply, Result};

/// A page of 1 MiB takes 16 s at 64 KB/s. A link that falls silent fails its requests sooner.
const REPLY_TIMEOUT: Duration = Duration::from_secs(25);
/// Requests to one peer that wait to be written.
const MAX_QUEUED_REQUESTS: usize = 256;
/// Events of one subscription that wait to be read.
const MAX_QUEUED_EVENTS: usize = 256;

pub struct PeerRequest {
    pub method: &'static str,
    pub params: Value,
    pub reply: ReplySender,
}

pub enum ReplySender {
    Call(oneshot::Sender<Reply>),
    Subscription(mpsc::Sender<Reply>),
}

#[derive(Clone)]
pub struct PeerRequestSender(mpsc::Sender<PeerRequest>);

impl PeerRequestSender {
    pub fn new() -> (Self, mpsc::Receiver<PeerRequest>) {
        let (sender, inbox) = mpsc::channel(MAX_QUEUED_REQUESTS);
        (Self(sender), inbox)
    }

    pub async fn call<C: Call>(&self, params: &C) -> Option<Result<C::Output>> {
        let (reply, answer) = oneshot::channel();
        let params = match serde_json::to_value(params) {
            Ok(params) => params,
            Err(error) => return Some(Err(Code::ServerError.because("internal", error.to_string()))),
        };
        if self.0.try_send(PeerRequest { method: C::NAME, params, reply: ReplySender::Call(reply) }).is_err() {
            return Some(Err(Error::busy("requests to one peer", MAX_QUEUED_REQUESTS)));
        }
        Some(tokio::time::timeout(REPLY_TIMEOUT, answer).await.ok()?.ok()?.outcome())
    }

    /// The receiver closes when the link is lost. Dropping it ends the subscription at the peer's next event.
    pub fn subscribe(&self, params: &LiveParams) -> Option<mpsc::Receiver<Reply>> {
        let (events, receiver) = mpsc::channel(MAX_QUEUED_EVENTS);
        let params = serde_json::to_value(params).ok()?;
        let request = PeerRequest { method: LiveParams::NAME, params, reply: ReplySender::Subscription(events) };
        self.0.try_send(request).ok()?;
        Some(receiver)
    }
}
