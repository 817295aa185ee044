//! Limits HTTP connections, so that anonymous ones cannot crowd out those that have signed in.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use tokio_util::sync::CancellationToken;

use crate::{
    access::Caller,
    api::{Permit, Quota, QuotaLimits},
    model::Result,
    platform::locked,
};

/// Beyond this many, the oldest is closed. Refusing the newest would let idle connections lock everyone out.
const MAX_ANONYMOUS: usize = 256;
/// A browser opens up to six connections, so six are reserved for each device, which can then always send an approval.
const SIGNED_IN_LIMITS: QuotaLimits =
    QuotaLimits { name: "connections", total: 512, per_device: 32, reserved: 6, shared: 128 };

#[derive(Clone, Default)]
pub struct ConnectionTracker(Arc<Mutex<TrackedConnections>>);

struct TrackedConnections {
    last_number: u64,
    /// Oldest first.
    anonymous: BTreeMap<u64, CancellationToken>,
    signed_in: BTreeMap<u64, Permit>,
    quota: Quota,
}

impl Default for TrackedConnections {
    fn default() -> Self {
        Self {
            last_number: 0,
            anonymous: BTreeMap::new(),
            signed_in: BTreeMap::new(),
            quota: Quota::new(SIGNED_IN_LIMITS),
        }
    }
}

/// Counts one connection against the limits until it is dropped.
pub struct ConnectionSlot {
    tracker: ConnectionTracker,
    number: u64,
    /// Cancelled to close the connection.
    pub closed: CancellationToken,
}

impl ConnectionTracker {
    pub fn register(&self) -> ConnectionSlot {
        let mut connections = locked(&self.0);
        let closed = CancellationToken::new();
        if connections.anonymous.len() >= MAX_ANONYMOUS
            && let Some((_, oldest)) = connections.anonymous.pop_first()
        {
            tracing::debug!("closing the oldest connection that has not signed in");
            oldest.cancel();
        }
        connections.last_number += 1;
        let number = connections.last_number;
        connections.anonymous.insert(number, closed.clone());
        ConnectionSlot { tracker: self.clone(), number, closed }
    }
}

impl ConnectionSlot {
    /// A proxy may use one connection for several devices, so it counts for whichever used it last.
    pub fn sign_in(&self, caller: Caller) -> Result<()> {
        let mut connections = locked(&self.tracker.0);
        if connections.signed_in.get(&self.number).is_some_and(|permit| permit.is_for(caller)) {
            return Ok(());
        }
        let permit = connections.quota.acquire(caller)?;
        connections.anonymous.remove(&self.number);
        connections.signed_in.insert(self.number, permit);
        Ok(())
    }
}

impl Drop for ConnectionSlot {
    fn drop(&mut self) {
        let mut connections = locked(&self.tracker.0);
        connections.anonymous.remove(&self.number);
        connections.signed_in.remove(&self.number);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_device_can_connect_however_many_connections_the_others_hold() {
        let tracker = ConnectionTracker::default();
        let connect_all = |number: usize| -> Vec<ConnectionSlot> {
            let device = Caller::device(&number.to_string().into());
            std::iter::repeat_with(|| tracker.register()).take_while(|slot| slot.sign_in(device).is_ok()).collect()
        };
        let held: Vec<_> = (0..64).map(connect_all).collect();
        assert_eq!((held[0].len(), held[63].len()), (32, 6));
    }
}
