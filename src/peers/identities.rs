//! Which environment each peer is. A name keeps its id, and no two names share one.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use crate::{
    model::{EnvironmentId, Problem, text::inert_line},
    platform::locked,
};

#[derive(Clone)]
pub struct PeerIdentities {
    own: EnvironmentId,
    peers: Arc<Mutex<BTreeMap<String, EnvironmentId>>>,
}

impl PeerIdentities {
    pub fn new(own: EnvironmentId, peers: BTreeMap<String, EnvironmentId>) -> Self {
        Self { own, peers: Arc::new(Mutex::new(peers)) }
    }

    /// Forgets the peers that were removed from the config, so that one can be given a new name.
    pub fn keep_only(&self, names: &[String]) {
        locked(&self.peers).retain(|name, _| names.contains(name));
    }

    /// Checks that the peer called `name` may be the environment `id`. The first id that passes is kept for that name.
    pub fn verify_and_pin(&self, name: &str, id: Option<&EnvironmentId>) -> Result<(), Problem> {
        let Some(id) = id.filter(|id| !id.is_empty()) else {
            return Err(Problem::new("bad_reply", "it did not say which environment it is"));
        };
        if *id == self.own {
            let message = "its command leads back to this environment, or to one with the same id";
            return Err(Problem::new("same_environment", message));
        }
        let mut peers = locked(&self.peers);
        if let Some((duplicate, _)) = peers.iter().find(|(other, known)| *known == id && *other != name) {
            let message = format!("it is the same environment as the peer {duplicate}");
            return Err(Problem::new("duplicate_environment", message));
        }
        let known = peers.entry(name.to_owned()).or_insert_with(|| id.clone());
        if known != id {
            let id = inert_line(id, 200);
            let message =
                format!("it was environment {known} and is now {id}; if that is intended, give the peer a new name");
            return Err(Problem::new("different_environment", message));
        }
        Ok(())
    }
}
