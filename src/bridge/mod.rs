//! The agents' own ways in. Each adapter tells the [`Bridges`] what its agent is doing, and carries commands to it.

mod adapter;
mod claude;
mod codex;
mod copilot;
pub mod files;
pub mod fuzz;
mod http;
mod hub;
mod link;
mod opencode;
mod socket;
mod steering;

pub use claude::{hook::run as claude_hook, plugin::HOOK_SUBCOMMAND as CLAUDE_HOOK};
pub use codex::follow_codex;
pub use hub::{Bridges, Command, Response, Word};
pub use socket::serve;
