//! Reading the agents' own files. A new agent is one file that implements `Provider`, and one line in `READERS`.

mod captions;
mod claude;
mod codex;
mod copilot;
mod file_hints;
pub mod fuzz;
mod home;
mod located;
mod observer;
mod opencode;
mod pane_homes;
mod pi;
mod provider;
mod reading;
mod registry;
mod resumed;
mod setup;
mod survey;
#[cfg(test)]
mod tests;
mod threads;

pub use codex::daemon as codex_daemon;
pub use copilot::{extensions as copilot_extensions, permission as copilot_permission};
pub use observer::Observer;
pub use provider::RunningAgent;
pub use registry::Providers;
pub use setup::Places;

pub use crate::transcript::{
    page::PageRequest,
    search::{Query, Stop},
};
