//! Copilot CLI's bridge: an extension that runs as a child of Copilot's process and connects to our socket.

mod dialog;

pub use dialog::Dialog;

use crate::{bridge::script::bundle, platform::Dirs};

pub fn extension(dirs: &Dirs) -> String {
    bundle(include_str!("extension.mjs"), dirs)
}
