//! Entry points for a fuzzer. Each panics if an invariant is broken.

#![allow(clippy::expect_used, reason = "a panic is how a fuzz target reports")]

use std::fs;

use super::{
    listener::TunnelUrl,
    pairing_codes::{DualClockTime, PairingCodes},
};
use crate::{
    access::{Credential, DeviceStore},
    model::{DeviceCall, DeviceRole},
    platform::HealthRegistry,
    push,
};

/// Tries the text as a pairing code, which must fail, and parses it as a tunnel's address.
pub fn text(text: &str) {
    let mut codes = PairingCodes::default();
    codes.add(DeviceRole::Control, DualClockTime::now()).expect("a code");
    assert_eq!(codes.redeem(text, DualClockTime::now()), None);
    if let Ok(tunnel) = TunnelUrl::parse(text) {
        assert!(tunnel.base.to_lowercase().contains(&tunnel.host));
    }
}

pub fn call(call: &DeviceCall) {
    if let DeviceCall::Subscribe(subscription) = call {
        push::fuzz::check_subscription(subscription);
    }
}

/// Loads any bytes as a device's files. No such file may make an empty key valid.
pub fn store(bytes: &[u8]) {
    let state = tempfile::tempdir().expect("a scratch directory");
    let path = state.path().join("devices/device.json");
    fs::create_dir(state.path().join("devices")).and_then(|()| fs::write(&path, bytes)).expect("a scratch file");
    if let Ok(devices) = DeviceStore::open(state.path(), &HealthRegistry::default()) {
        assert!(devices.authenticate(Some(&Credential::Bearer(String::new()))).is_err());
    }
    push::fuzz::check_stored_file(&path);
}
