//! The bridge of Pi and oh-my-pi: an extension that runs in the agent's own process and dials our socket.

mod dialog;

pub use dialog::Dialog;

use crate::{bridge::script::bundle, platform::Dirs};

/// Where the agent looks for extensions, below its home.
pub const FOLDER: &str = "extensions";
pub const FILE: &str = "herdr-spyglass.js";

pub fn extension(provider: &str, dirs: &Dirs) -> String {
    bundle(&include_str!("extension.js").replace("SPYGLASS_PROVIDER", provider), dirs)
}
