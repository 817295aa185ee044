//! Following other environments' sidecars through commands that reach their `rpc`.

mod command;
mod follower;
mod freshness;
mod identities;
mod link;
mod replica;
mod requests;
#[cfg(test)]
mod tests;
mod timestamped_reader;

use std::collections::BTreeMap;

pub use command::PeerCommand;
pub use replica::INCOMPLETE;
use tokio::sync::mpsc;

use self::{follower::PeerFollower, identities::PeerIdentities, requests::PeerRequestSender};
use crate::{
    model::{Call, EnvironmentId, Result},
    observation::Observation,
};

pub struct PeerSetup {
    pub name: String,
    pub launch: PeerCommand,
    /// Whether t3code's credentials and the published folder give access to this peer.
    pub share: bool,
}

struct PeerHandle {
    requests: PeerRequestSender,
    share: bool,
}

#[derive(Default)]
pub struct Peers(BTreeMap<String, PeerHandle>);

impl Peers {
    /// Also returns one follower for each peer, which the caller must run. `known_ids` are the saved ids, by peer name.
    pub fn new(
        setups: Vec<PeerSetup>,
        own_id: &EnvironmentId,
        known_ids: BTreeMap<String, EnvironmentId>,
        observations: &mpsc::Sender<Observation>,
    ) -> (Self, Vec<PeerFollower>) {
        let identities = PeerIdentities::new(own_id.clone(), known_ids);
        let mut peers = BTreeMap::new();
        let mut followers = Vec::new();
        for PeerSetup { name, launch, share } in setups {
            let (requests, inbox) = PeerRequestSender::new();
            peers.insert(name.clone(), PeerHandle { requests, share });
            let context =
                link::PeerContext { name, identities: identities.clone(), inbox, observations: observations.clone() };
            followers.push(PeerFollower { command: launch, context });
        }
        (Self(peers), followers)
    }

    pub fn is_shared(&self, name: &str) -> bool {
        self.0.get(name).is_some_and(|peer| peer.share)
    }

    /// Forwards a read request. Returns `None` if the peer cannot be reached.
    pub async fn call<C: Call>(&self, name: &str, params: &C) -> Option<Result<C::Output>> {
        self.0.get(name)?.requests.call(params).await
    }
}
