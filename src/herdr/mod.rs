//! Mirroring herdr. Events are hints and reads are truth.

mod client;
mod discovery;
mod probes;
mod screens;
mod sessions;
pub mod tags;
pub mod transport;
mod watcher;
pub mod wire;

pub use client::Client;
pub use discovery::Discovery;
pub use screens::Screens;
pub use sessions::{Reports, Sessions};
pub use watcher::Hint;
