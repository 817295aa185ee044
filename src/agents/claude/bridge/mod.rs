//! Claude Code's bridge: a plugin with a mod, which polls over HTTP, and a hook, which connects once for each dialog.

mod adapter;
mod agents;
mod calls;
mod dialog;
mod dialogs;
mod endpoints;
pub mod fuzz;
pub mod hook;
mod mod_link;
mod other_hooks;
pub mod plugin;
mod verdict;
mod wire;

pub use endpoints::new;
