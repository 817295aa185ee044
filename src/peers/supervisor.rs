//! Running one follower for each configured peer, as the config changes.

use std::collections::BTreeMap;

use tokio::{
    sync::{mpsc, watch},
    task::{AbortHandle, JoinSet},
};

use super::{
    command::PeerCommand,
    follower::PeerFollower,
    identities::PeerIdentities,
    link::PeerContext,
    requests::PeerRequestSender,
    set::{PeerHandle, Peers},
};
use crate::{
    model::{Availability, EnvironmentId, Problem},
    observation::{Observation, PeerReport},
};

#[derive(Clone, PartialEq)]
pub struct PeerSetup {
    pub name: String,
    pub launch: PeerCommand,
    /// Whether t3code's credentials and the published folder give access to this peer.
    pub share: bool,
}

struct RunningFollower {
    launch: PeerCommand,
    requests: PeerRequestSender,
    task: AbortHandle,
}

pub struct PeerSupervisor {
    peers: Peers,
    identities: PeerIdentities,
    observations: mpsc::Sender<Observation>,
    followers: BTreeMap<String, RunningFollower>,
    tasks: JoinSet<()>,
}

impl PeerSupervisor {
    /// `known_ids` are the saved ids, by peer name.
    pub fn new(
        own_id: &EnvironmentId,
        known_ids: BTreeMap<String, EnvironmentId>,
        observations: mpsc::Sender<Observation>,
    ) -> Self {
        let identities = PeerIdentities::new(own_id.clone(), known_ids);
        Self { peers: Peers::default(), identities, observations, followers: BTreeMap::new(), tasks: JoinSet::new() }
    }

    pub fn peers(&self) -> Peers {
        self.peers.clone()
    }

    /// Returns only if a follower has panicked.
    pub async fn run(mut self, mut setups: watch::Receiver<Vec<PeerSetup>>) {
        setups.mark_changed();
        loop {
            tokio::select! {
                Ok(()) = setups.changed() => {}
                Some(ended) = self.tasks.join_next() => match ended {
                    Err(error) if error.is_cancelled() => continue,
                    _ => return,
                },
                else => std::future::pending().await,
            }
            let wanted = setups.borrow_and_update().clone();
            self.apply(&wanted).await;
        }
    }

    /// A peer whose command is unchanged keeps its link.
    async fn apply(&mut self, wanted: &[PeerSetup]) {
        let is_outdated = |name: &String, follower: &mut RunningFollower| {
            !wanted.iter().any(|setup| setup.name == *name && setup.launch == follower.launch)
        };
        let mut stopped = Vec::new();
        for (name, follower) in self.followers.extract_if(.., is_outdated) {
            follower.task.abort();
            stopped.push(name);
        }
        let names: Vec<String> = wanted.iter().map(|setup| setup.name.clone()).collect();
        self.identities.keep_only(&names);
        let observations = self.observations.clone();
        for name in stopped.into_iter().filter(|name| names.contains(name)) {
            let problem = Problem::new("command_changed", "its command was changed, and has not answered yet");
            let report = PeerReport::Lost(Availability::Stale, problem);
            let _ = observations.send(Observation::Peer { name, report }).await;
        }
        // The index must hear of a new peer before its follower reports, so nothing is awaited after the spawn.
        let Ok(room) = observations.reserve().await else { return };
        let handles = wanted.iter().map(|setup| (setup.name.clone(), self.ensure_follower(setup))).collect();
        self.peers.replace(handles);
        room.send(Observation::ConfiguredPeers(names));
    }

    fn ensure_follower(&mut self, setup: &PeerSetup) -> PeerHandle {
        let follower = self.followers.entry(setup.name.clone()).or_insert_with(|| {
            let (requests, inbox) = PeerRequestSender::new();
            let context = PeerContext {
                name: setup.name.clone(),
                identities: self.identities.clone(),
                inbox,
                observations: self.observations.clone(),
            };
            let task = self.tasks.spawn(PeerFollower { command: setup.launch.clone(), context }.run());
            RunningFollower { launch: setup.launch.clone(), requests, task }
        });
        PeerHandle { requests: follower.requests.clone(), share: setup.share }
    }
}
