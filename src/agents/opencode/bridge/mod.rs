//! OpenCode 2's bridge: a plugin, which runs in the terminal's own process and dials our socket.

mod dialog;

pub use dialog::Dialog;

use crate::{bridge::script::with_socket, platform::Dirs};

pub fn plugin(dirs: &Dirs) -> String {
    with_socket(include_str!("tui.js"), dirs)
}
