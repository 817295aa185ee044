//! The bridge of Pi and oh-my-pi: an extension that runs in the agent's own process and dials our socket.

mod dialog;

pub use dialog::Dialog;

use crate::{bridge::script::bundle, platform::Dirs};

pub const FILE: &str = "herdr-spyglass.js";

pub fn extension(dirs: &Dirs) -> String {
    bundle(include_str!("extension.js"), dirs)
}
