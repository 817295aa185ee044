//! Talking to herdr and mirroring its sessions. An event only triggers a read; all state comes from reads.

pub mod act;
mod client;
mod discovery;
mod failure;
pub mod fuzz;
mod probes;
pub mod program;
mod schedule;
mod screens;
mod sessions;
mod sightings;
mod supervisor;
pub mod tags;
mod transport;
mod watcher;
pub mod wire;

pub use client::Client;
pub use discovery::Discovery;
pub use failure::Failure;
pub use screens::Screens;
pub use sessions::Sessions;
pub use supervisor::{Lead, Supervisor};
pub use watcher::Hint;
