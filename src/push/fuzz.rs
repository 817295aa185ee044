//! Entry points for a fuzzer. Nothing is sent from here.

use std::path::Path;

use super::{
    courier::{Failure, Verdict},
    endpoint::Endpoint,
    mailbox::Mailbox,
    vapid::Vapid,
};
use crate::{
    model::PushSubscription,
    platform::stored::{self, Stored},
};

/// Checks that an accepted subscription uses HTTPS, and has nothing but a host in its token's audience.
pub fn subscription(subscription: &PushSubscription) {
    if let Ok(Endpoint { origin, .. }) = Endpoint::of(subscription, false) {
        assert!(origin.strip_prefix("https://").is_some_and(|host| !host.contains(['/', '@', '?', '#'])), "{origin}");
    }
}

/// Reads a file as a device's record, and as our key.
pub fn store(path: &Path) {
    let _ = Vapid::load_or_create(path);
    let Ok(Stored::Found(mut record)) = stored::load::<Mailbox>(path) else { return };
    if let Some(found) = &record.subscription {
        subscription(found);
    }
    record.record(Some(&Failure::new(Verdict::Rejected, None, "")));
}
