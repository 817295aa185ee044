//! Entry points for a fuzzer. Nothing is sent from here.

use std::path::Path;

use super::{
    device_record::DevicePushRecord,
    endpoint::PushEndpoint,
    vapid_key::VapidKey,
    web_push::{PushFailure, PushFailureKind},
};
use crate::{
    model::PushSubscription,
    platform::state_file::{self, StateFile},
};

/// Checks that an accepted subscription uses HTTPS, and has nothing but a host in its token's audience.
pub fn check_subscription(subscription: &PushSubscription) {
    if let Ok(PushEndpoint { origin, .. }) = PushEndpoint::validate(subscription, false) {
        assert!(origin.strip_prefix("https://").is_some_and(|host| !host.contains(['/', '@', '?', '#'])), "{origin}");
    }
}

/// Reads a file as a device's record, and as our key.
pub fn check_stored_file(path: &Path) {
    let _ = VapidKey::load_or_create(path);
    let Ok(StateFile::Found(mut record)) = state_file::load::<DevicePushRecord>(path) else { return };
    if let Some(found) = &record.subscription {
        check_subscription(found);
    }
    record.record_outcome(Some(&PushFailure::new(PushFailureKind::Rejected, None, "")));
}
