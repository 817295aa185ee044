//! Tests through the real binary.

#![allow(clippy::unwrap_used, clippy::expect_used, reason = "a panic is how a test fails")]

#[cfg(unix)]
mod acp;
mod acting;
mod browser;
mod channels;
#[cfg(unix)]
mod claude_bridge;
mod compatibility;
#[cfg(unix)]
mod control;
mod demo;
#[cfg(unix)]
mod devices;
mod doubts;
mod expectations;
mod faults;
mod folder;
#[cfg(target_os = "linux")]
mod full_screen;
mod fuzz_seeds;
mod identity;
mod jobs;
mod lifecycle;
mod managed;
mod mirror;
mod peers;
mod plugin;
mod queue_events;
mod reading;
#[cfg(target_os = "linux")]
mod real_agents;
#[cfg(unix)]
mod real_herdr;
mod slow;
mod structure;
mod subscription;
// Some helpers serve only tests that need Linux.
#[cfg_attr(not(target_os = "linux"), allow(dead_code, unused_imports))]
mod support;
mod t3code;
#[cfg(target_os = "linux")]
mod two_sides;
#[cfg(windows)]
mod windows;
