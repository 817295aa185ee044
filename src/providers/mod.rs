//! The engine that reads the agents' own files. Each agent's reader implements [`provider::Provider`].

mod file_hints;
pub mod home;
mod located;
mod observer;
mod pane_homes;
pub mod provider;
mod reading;
mod registry;
pub mod resume_flags;
pub mod setup;
pub mod survey;
pub mod threads;

pub use observer::Observer;
pub use provider::RunningAgent;
pub use registry::{NewReader, Providers};
pub use setup::Places;

pub use crate::transcript::{
    page::PageRequest,
    search::{Query, Stop},
};
