//! Claude Code's bridge: a plugin with a mod, which polls over HTTP, and a hook, which connects once for each dialog.

mod adapter;
mod answers;
mod confirm;
mod decision;
mod dialog;
mod endpoints;
mod file_change;
pub mod fuzz;
pub mod hook;
#[cfg(test)]
mod live_tests;
mod mcp_forms;
mod mod_connection;
mod modes;
mod other_hooks;
mod pending_hooks;
pub mod plugin;
mod router;
mod rules;
mod symlinks;
mod tool_calls;
mod usage;
mod wire;

pub use endpoints::new;
