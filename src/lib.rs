//! A read-only window on the coding agents that run in herdr.
//!
//! Programs should use the commands, the local socket or HTTP, whose contract is in `schemas/` and `docs/api.md`.

mod api;
mod channel;
mod cli;
mod config;
mod control;
mod demo;
mod herdr;
mod index;
mod model;
mod peers;
mod platform;
mod providers;
mod sidecar;
mod t3code;

pub use cli::run;

/// For this crate's own tests, benchmark and fuzz targets. No part of the public interface: it changes without notice.
#[doc(hidden)]
pub mod internals {
    pub use crate::{
        api::fuzz as fuzz_request,
        demo::stand_in::{Fault, Pane, StandIn, World},
        herdr::wire::fuzz as fuzz_herdr_line,
        providers::fuzz::{cursor as fuzz_cursor, transcript as fuzz_transcript},
    };

    /// The local socket's path, or on Windows the pipe's name.
    pub fn api_socket(state: &std::path::Path) -> std::path::PathBuf {
        crate::platform::ipc::Address::new(state, "api").path().to_owned()
    }
}
