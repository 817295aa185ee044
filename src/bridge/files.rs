//! The files that an agent loads as its bridge.

pub use super::claude::plugin::NAME as CLAUDE_PLUGIN;
use super::{claude, copilot, opencode};
use crate::platform::{Dirs, ipc::Address};

/// Copilot's extension, which dials the sidecar of these directories.
pub fn copilot_extension(dirs: &Dirs) -> String {
    dialling(copilot::EXTENSION, dirs)
}

/// OpenCode's terminal plugin, which does the same.
pub fn opencode_plugin(dirs: &Dirs) -> String {
    dialling(opencode::PLUGIN, dirs)
}

fn dialling(script: &str, dirs: &Dirs) -> String {
    let socket = serde_json::Value::from(Address::bridge(dirs).dialled_as());
    script.replace("\"SPYGLASS_BRIDGE_SOCKET\"", &socket.to_string())
}

/// Claude Code's plugin, by path in its folder. Its hook runs the stable binary, which must be installed.
pub fn claude_plugin(dirs: &Dirs) -> Vec<(&'static str, String)> {
    claude::plugin::files(&dirs.stable_binary(), &Address::bridge(dirs).dialled_as())
}
