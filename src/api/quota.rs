//! Limits on what runs at once, of which each device gets only a share.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use crate::{
    access::Caller,
    model::{Error, Result},
    platform::locked,
};

/// Devices can use at most `shared`, plus `reserved` for each of 64 devices. The rest of `total` is for local callers.
#[derive(Clone, Copy)]
pub struct QuotaLimits {
    /// What is counted, in the plural.
    pub name: &'static str,
    pub total: usize,
    pub per_device: usize,
    /// What each device gets whatever other devices use.
    pub reserved: usize,
    /// What all devices together get beyond their reserves.
    pub shared: usize,
}

pub struct Quota {
    limits: QuotaLimits,
    usage: Arc<Mutex<Usage>>,
}

#[derive(Default)]
struct Usage {
    total: usize,
    by_device: HashMap<u64, usize>,
}

/// Counts against its quota until it is dropped.
pub struct Permit {
    usage: Arc<Mutex<Usage>>,
    device: Option<u64>,
}

impl Quota {
    pub fn new(limits: QuotaLimits) -> Self {
        Self { limits, usage: Arc::default() }
    }

    pub fn acquire(&self, caller: Caller) -> Result<Permit> {
        let QuotaLimits { name, total, per_device, reserved, shared } = self.limits;
        let mut usage = locked(&self.usage);
        if usage.total >= total {
            return Err(Error::busy(name, total));
        }
        let device = caller.quota_key();
        if let Some(device) = device {
            let own = usage.by_device.get(&device).copied().unwrap_or_default();
            if own >= per_device {
                return Err(Error::busy(&format!("{name} from this device"), per_device));
            }
            let beyond_reserves: usize = usage.by_device.values().map(|used| used.saturating_sub(reserved)).sum();
            if own >= reserved && beyond_reserves >= shared {
                return Err(Error::busy(&format!("{name} from devices"), shared));
            }
            usage.by_device.insert(device, own + 1);
        }
        usage.total += 1;
        Ok(Permit { usage: self.usage.clone(), device })
    }
}

impl Permit {
    pub fn is_for(&self, caller: Caller) -> bool {
        self.device == caller.quota_key()
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        let mut usage = locked(&self.usage);
        usage.total -= 1;
        let Some(device) = self.device else { return };
        if let Some(used @ 2..) = usage.by_device.remove(&device) {
            usage.by_device.insert(device, used - 1);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::{CHANGE_LIMITS, READ_LIMITS, SEARCH_LIMITS, SUBSCRIBER_LIMITS};

    fn take_all(quota: &Quota, caller: Caller) -> Vec<Permit> {
        std::iter::from_fn(|| quota.acquire(caller).ok()).collect()
    }

    #[test]
    fn all_devices_together_leave_room_for_each_other_and_for_local_callers() {
        let device = |number: usize| Caller::device(&number.to_string().into());
        for limits in [CHANGE_LIMITS, READ_LIMITS, SEARCH_LIMITS, SUBSCRIBER_LIMITS] {
            let quota = Quota::new(limits);
            let held: Vec<_> = (0..64).map(|number| take_all(&quota, device(number))).collect();
            assert_eq!(held[0].len(), limits.per_device);
            assert!(!held[1].is_empty());
            assert_eq!(held[63].len(), limits.reserved);
            assert!(take_all(&quota, Caller::LOCAL_USER).len() >= limits.total / 4, "{}", limits.name);
            drop(held);
            assert_eq!(take_all(&quota, device(63)).len(), limits.per_device);
            assert_eq!(take_all(&quota, Caller::LOCAL_USER).len(), limits.total);
        }
    }
}
