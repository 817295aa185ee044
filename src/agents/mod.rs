//! All that is known about each agent, in a folder with herdr's name for it.
//!
//! There are two registries, so that code which only reads cannot reach code that acts: `registry` lists each agent's
//! [`Agent`] descriptor, and `acting` lists its bridge, its installer and its launch flags.

pub mod acting;
mod claude;
mod codex;
mod commands;
mod copilot;
mod descriptor;
mod edited_file;
pub mod fuzz;
pub mod initial_approval_mode;
pub mod key_rules;
mod opencode;
mod others;
mod pi;
mod registry;
pub mod screen;
mod screen_digest;
#[cfg(test)]
mod tests;

pub use commands::{is_own_command, would_run_if_typed};
pub use descriptor::{Agent, Clearing};
pub use registry::{DEFAULT_AGENT, all, find, readers, session_variables};
pub use screen_digest::screen_digest;
