//! `[devices]` in `config.toml`.

use std::time::Duration;

use serde::Deserialize;

use super::values::{Contact, ListenAddress, TimeSpan};

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DeviceSettings {
    pub listen: Option<ListenAddress>,
    /// How long a request waits before it is pushed, so that a user at the terminal can answer first.
    pub push_after: TimeSpan,
    /// The end of a turn is pushed only if the turn lasted at least this long.
    pub long_turn: TimeSpan,
    /// Push services require a contact address for the sender.
    pub push_contact: Contact,
    /// Lets a device name a push service on this machine, for tests.
    pub push_to_loopback: bool,
}

impl Default for DeviceSettings {
    fn default() -> Self {
        Self {
            listen: None,
            push_after: TimeSpan(Duration::from_secs(10)),
            long_turn: TimeSpan(Duration::from_secs(60)),
            push_contact: Contact("mailto:herdr-spyglass@example.com".to_owned()),
            push_to_loopback: false,
        }
    }
}
