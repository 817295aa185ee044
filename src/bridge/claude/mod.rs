//! Claude Code's bridge: a plugin with a mod, which polls over HTTP, and a hook, which dials once for each dialog.

mod adapter;
mod agents;
mod calls;
mod dialog;
mod dialogs;
pub mod fuzz;
pub mod hook;
mod mod_link;
mod other_hooks;
pub mod plugin;
mod verdict;
mod wire;

pub(super) use agents::Agents;
pub(super) use wire::Snapshot;
