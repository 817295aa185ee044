//! The engine that reads the agents' own files. Each agent's reader implements [`provider::Provider`].

mod file_watcher;
pub mod home;
mod location_cache;
mod observer;
mod pane_homes;
pub mod provider;
mod registry;
pub mod resume_flags;
pub mod running_work;
pub mod scanner;
pub mod setup;
pub mod threads;
pub mod transcript_poller;
mod transcript_tracker;

pub use observer::Observer;
pub use provider::RunningAgent;
pub use registry::{NewReader, Providers};
pub use setup::ProviderPaths;

pub use crate::transcript::{
    page::PageRequest,
    search::{SearchQuery, StopReason},
};
