//! Copilot CLI's bridge: an extension, which is the terminal's own child and dials our socket.

mod dialog;

pub use dialog::Dialog;

pub const EXTENSION: &str = include_str!("extension.mjs");
