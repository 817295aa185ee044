//! Pairing phones and browsers, and revoking them.

pub mod fuzz;
mod listener;
mod pairing;
mod pairing_codes;

pub use listener::{DeviceListener, TunnelUrl};
pub use pairing::{Devices, DevicesDeps};
