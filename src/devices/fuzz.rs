//! Entry points for a fuzzer. Each panics if an invariant is broken.

#![allow(clippy::expect_used, reason = "a panic is how a fuzz target reports")]

use std::fs;

use super::{
    door::Site,
    invitations::{Invitations, Moment},
};
use crate::{
    access::{Credential, Roster},
    model::{DeviceCall, DeviceRole},
    platform::Troubles,
    push,
};

/// Tries the text as a pairing code, which must fail, and parses it as a tunnel's address.
pub fn text(text: &str) {
    let mut codes = Invitations::default();
    codes.add(DeviceRole::Control, Moment::now()).expect("a code");
    assert_eq!(codes.spend(text, Moment::now()), None);
    if let Ok(tunnel) = Site::parse(text) {
        assert!(tunnel.base.to_lowercase().contains(&tunnel.host));
    }
}

pub fn call(call: &DeviceCall) {
    if let DeviceCall::Subscribe(subscription) = call {
        push::fuzz::subscription(subscription);
    }
}

/// Loads any bytes as a device's files. No such file may make an empty key valid.
pub fn store(bytes: &[u8]) {
    let state = tempfile::tempdir().expect("a scratch directory");
    let path = state.path().join("devices/device.json");
    fs::create_dir(state.path().join("devices")).and_then(|()| fs::write(&path, bytes)).expect("a scratch file");
    if let Ok(devices) = Roster::open(state.path(), &Troubles::default()) {
        assert!(devices.admit(Some(&Credential::Bearer(String::new()))).is_err());
    }
    push::fuzz::store(&path);
}
