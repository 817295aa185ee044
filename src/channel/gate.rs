//! Counting HTTP connections, so that strangers cannot crowd out those who have signed in.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex},
};

use tokio_util::sync::CancellationToken;

use crate::{
    model::{Error, Result},
    platform::locked,
};

/// Past this, the oldest is closed: refusing the newest would let idle strangers lock everyone out.
const MAX_STRANGERS: usize = 256;
const MAX_SIGNED_IN: usize = 512;

#[derive(Clone, Default)]
pub struct Gate(Arc<Mutex<Connections>>);

#[derive(Default)]
struct Connections {
    last_number: u64,
    /// Oldest first.
    strangers: BTreeMap<u64, CancellationToken>,
    signed_in: BTreeSet<u64>,
}

/// One connection's place.
pub struct Ticket {
    gate: Gate,
    number: u64,
    /// Cancelled to close the connection.
    pub closed: CancellationToken,
}

impl Gate {
    pub fn enter(&self) -> Ticket {
        let mut connections = locked(&self.0);
        let closed = CancellationToken::new();
        if connections.strangers.len() >= MAX_STRANGERS
            && let Some((_, oldest)) = connections.strangers.pop_first()
        {
            tracing::debug!("closing the oldest connection that has not signed in");
            oldest.cancel();
        }
        connections.last_number += 1;
        let number = connections.last_number;
        connections.strangers.insert(number, closed.clone());
        Ticket { gate: self.clone(), number, closed }
    }
}

impl Ticket {
    pub fn sign_in(&self) -> Result<()> {
        let mut connections = locked(&self.gate.0);
        if !connections.signed_in.contains(&self.number) && connections.signed_in.len() >= MAX_SIGNED_IN {
            return Err(Error::busy("connections", MAX_SIGNED_IN));
        }
        connections.strangers.remove(&self.number);
        connections.signed_in.insert(self.number);
        Ok(())
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        let mut connections = locked(&self.gate.0);
        connections.strangers.remove(&self.number);
        connections.signed_in.remove(&self.number);
    }
}
