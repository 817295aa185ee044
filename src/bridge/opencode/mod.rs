//! OpenCode 2's bridge: a plugin, which runs in the terminal's own process and dials our socket.

mod dialog;

pub use dialog::Dialog;

pub const PLUGIN: &str = include_str!("tui.js");
