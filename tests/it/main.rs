//! Tests through the real binary.

#![allow(clippy::unwrap_used, clippy::expect_used, reason = "a panic is how a test fails")]

#[cfg(unix)]
mod acp;
mod acting;
mod arguments;
mod browser;
#[cfg(unix)]
mod changes;
#[cfg(unix)]
mod claude_bridge;
mod claude_jobs;
mod claude_subagents;
mod compatibility;
mod config_reload;
#[cfg(unix)]
mod control;
mod conversation_commands;
#[cfg(unix)]
mod crashes;
mod demo;
#[cfg(unix)]
mod devices;
mod dialog_answers;
mod faults;
#[cfg(target_os = "linux")]
mod full_screen;
mod fuzz_seeds;
mod herdr_subscription;
mod herdr_sync;
mod identity;
mod json_matching;
mod lifecycle;
mod managed;
mod managed_queue_events;
#[cfg(unix)]
mod managed_start;
mod page_files;
mod peers;
mod plugin;
mod published_folder;
mod read_api;
mod read_commands;
#[cfg(target_os = "linux")]
mod real_agents;
#[cfg(unix)]
mod real_herdr;
mod resuming;
mod screen_dialogs;
mod script_streaming;
#[cfg(unix)]
mod setup;
mod slow_io;
mod starting_like;
mod structure;
mod uncertain_identity;
#[cfg(unix)]
mod uninstall;
// Some helpers serve only tests that need Linux.
#[cfg_attr(not(target_os = "linux"), allow(dead_code, unused_imports))]
mod support;
mod t3code;
#[cfg(windows)]
mod windows;
#[cfg(target_os = "linux")]
mod windows_and_wsl;
mod worktrees;
