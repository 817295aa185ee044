//! `[devices]` in `config.toml`.

use std::{
    net::{IpAddr, Ipv4Addr, SocketAddr},
    time::Duration,
};

use serde::Deserialize;

use super::values::{Contact, ListenAddress, TimeSpan};

pub const DEFAULT_DEVICES_LISTEN: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 4774);

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DeviceSettings {
    pub listen: ListenAddress,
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
            listen: ListenAddress(DEFAULT_DEVICES_LISTEN),
            push_after: TimeSpan(Duration::from_secs(10)),
            long_turn: TimeSpan(Duration::from_secs(60)),
            push_contact: Contact("mailto:herdr-spyglass@example.com".to_owned()),
            push_to_loopback: false,
        }
    }
}
