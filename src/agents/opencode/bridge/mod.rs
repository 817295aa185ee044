//! OpenCode 2's bridge: a plugin that runs inside its terminal UI's process and connects to our socket.

mod dialog;

pub use dialog::Dialog;

use crate::{bridge::script::with_socket, platform::Dirs};

pub fn plugin(dirs: &Dirs) -> String {
    with_socket(include_str!("tui.js"), dirs)
}
