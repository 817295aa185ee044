//! The configured peers, as the read methods reach them.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use super::requests::PeerRequestSender;
use crate::{
    model::{Call, Result},
    platform::locked,
};

pub(super) struct PeerHandle {
    pub requests: PeerRequestSender,
    pub share: bool,
}

#[derive(Clone, Default)]
pub struct Peers(Arc<Mutex<BTreeMap<String, PeerHandle>>>);

impl Peers {
    pub(super) fn replace(&self, handles: BTreeMap<String, PeerHandle>) {
        *locked(&self.0) = handles;
    }

    pub fn is_shared(&self, name: &str) -> bool {
        locked(&self.0).get(name).is_some_and(|peer| peer.share)
    }

    /// Forwards a read request. Returns `None` if the peer cannot be reached.
    pub async fn call<C: Call>(&self, name: &str, params: &C) -> Option<Result<C::Output>> {
        self.sender(name)?.call(params).await
    }

    pub(super) fn sender(&self, name: &str) -> Option<PeerRequestSender> {
        Some(locked(&self.0).get(name)?.requests.clone())
    }
}
