//! Tests through the real binary.

mod acting;
mod channels;
mod compatibility;
mod faults;
mod folder;
mod identity;
mod lifecycle;
mod mirror;
mod peers;
mod plugin;
mod reading;
#[cfg(unix)]
mod real_herdr;
mod structure;
mod support;
mod t3code;
