//! Tests through the real binary.

mod acting;
mod browser;
mod channels;
mod compatibility;
mod faults;
mod folder;
#[cfg(target_os = "linux")]
mod full_screen;
mod identity;
mod lifecycle;
mod mirror;
mod peers;
mod plugin;
mod reading;
#[cfg(unix)]
mod real_herdr;
mod structure;
// Some helpers serve only tests that need Linux.
#[cfg_attr(not(target_os = "linux"), allow(dead_code, unused_imports))]
mod support;
mod t3code;
#[cfg(target_os = "linux")]
mod two_sides;
#[cfg(windows)]
mod windows;
