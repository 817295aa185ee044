//! OpenCode 2's bridge: a plugin that runs inside its terminal UI's process and connects to our socket.

mod dialog;
mod form_field;

pub use dialog::Dialog;

use crate::{bridge::script::bundle, platform::Dirs};

pub fn plugin(dirs: &Dirs) -> String {
    bundle(include_str!("tui.js"), dirs)
}
