//! Following other environments' sidecars through commands that reach their `rpc`.

mod follower;
mod launch;

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
    time::Duration,
};

pub use launch::Launch;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};
use tokio_util::task::AbortOnDropHandle;

use self::follower::Follower;
use crate::model::{Code, Error, Method, PeerReport, Reply, Result};

const REPLY_TIMEOUT: Duration = Duration::from_secs(12);
/// Requests to one peer that have no answer yet.
const MAX_PENDING: usize = 256;

pub struct PeerSetup {
    pub name: String,
    pub launch: Launch,
    /// Whether t3code's credentials and the published folder see it.
    pub share: bool,
}

struct Request {
    method: Method,
    params: Value,
    reply: oneshot::Sender<Reply>,
}

struct Link {
    requests: mpsc::Sender<Request>,
    share: bool,
    _task: AbortOnDropHandle<()>,
}

#[derive(Default)]
pub struct Peers(BTreeMap<String, Link>);

impl Peers {
    /// `known_ids` are the environment ids that the peers had before, by name.
    pub fn start<T>(
        peers: Vec<PeerSetup>,
        own_id: &str,
        known_ids: BTreeMap<String, String>,
        reports: &mpsc::Sender<T>,
        wrap: fn(String, PeerReport) -> T,
    ) -> Self
    where
        T: Send + 'static,
    {
        let ids = Arc::new(Mutex::new(known_ids));
        let start = |peer: PeerSetup| {
            let (requests, inbox) = mpsc::channel(MAX_PENDING);
            let follower = Follower {
                name: peer.name.clone(),
                launch: peer.launch,
                own_id: own_id.to_owned(),
                ids: ids.clone(),
                inbox,
                reports: reports.clone(),
                wrap,
            };
            (
                peer.name,
                Link { requests, share: peer.share, _task: AbortOnDropHandle::new(tokio::spawn(follower.run())) },
            )
        };
        Self(peers.into_iter().map(start).collect())
    }

    pub fn is_shared(&self, name: &str) -> bool {
        self.0.get(name).is_some_and(|link| link.share)
    }

    /// Passes a read through. `None` if the peer cannot be reached.
    pub async fn call<T: DeserializeOwned>(
        &self,
        name: &str,
        method: Method,
        params: impl Serialize,
    ) -> Option<Result<T>> {
        let (reply, answer) = oneshot::channel();
        let params = match serde_json::to_value(params) {
            Ok(params) => params,
            Err(error) => return Some(Err(Code::ServerError.because("internal", error.to_string()))),
        };
        if self.0.get(name)?.requests.try_send(Request { method, params, reply }).is_err() {
            return Some(Err(Error::busy("requests to one peer", MAX_PENDING)));
        }
        Some(tokio::time::timeout(REPLY_TIMEOUT, answer).await.ok()?.ok()?.outcome())
    }
}
