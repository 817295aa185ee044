//! Seeing, and answering, the coding agents that run in herdr.
//!
//! Programs should use the commands, the local socket or HTTP, whose contract is in `schemas/` and `docs/api.md`.

#![cfg_attr(test, allow(clippy::unwrap_used, clippy::expect_used, reason = "a panic is how a test fails"))]

mod access;
mod acp;
mod agents;
mod api;
mod bridge;
mod cli;
mod client;
mod config;
mod control;
mod demo;
mod devices;
mod dialog_parser;
mod dialogs;
mod herdr;
mod index;
mod install;
mod live;
mod managed;
mod model;
mod observation;
mod peers;
mod platform;
mod providers;
mod publish;
mod push;
mod server;
mod sidecar;
mod store;
mod transcript;
mod uploads;
mod vcs;
mod worktrees;

/// Runs the command that this process was given, and returns its exit code.
pub fn run() -> std::process::ExitCode {
    access::run_entry_point()
}

/// For this crate's own tests, benchmark and fuzz targets. No part of the public interface: it changes without notice.
#[doc(hidden)]
pub mod internals {
    pub use crate::{
        agents::acting::fuzz::wire as fuzz_bridge,
        agents::fuzz::{cursor as fuzz_cursor, transcript as fuzz_transcript},
        api::fuzz as fuzz_request,
        demo::fake_herdr::{FakeHerdr, FakeHerdrState, FakePane, InjectedFault},
        herdr::fuzz::check_line as fuzz_herdr_line,
    };

    /// Reads any bytes as each thing that a caller who acts can send, and as an agent's input box.
    pub fn fuzz_act(bytes: &[u8]) {
        let text = String::from_utf8_lossy(bytes);
        crate::server::control::fuzz::line(&text);
        crate::control::fuzz::text(&text);
        crate::acp::fuzz::check_line(&text);
        crate::devices::fuzz::text(&text);
    }

    /// Reads any bytes as each file in which the acting half keeps its state.
    pub fn fuzz_store(bytes: &[u8]) {
        crate::store::fuzz::files(bytes);
        crate::managed::fuzz::check_records(bytes);
        crate::devices::fuzz::store(bytes);
    }

    /// The local socket's path, or on Windows the pipe's name.
    pub fn api_socket(state: &std::path::Path) -> std::path::PathBuf {
        own_socket(state, "api")
    }

    /// The same for any of the sidecar's sockets, such as `control` or `bridge`.
    pub fn own_socket(state: &std::path::Path, name: &str) -> std::path::PathBuf {
        crate::platform::ipc::Address::new(state, name).path().to_owned()
    }
}
