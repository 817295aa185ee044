//! Talking to herdr and mirroring its sessions. An event only triggers a read; all state comes from reads.

pub mod act;
mod agent_panes;
mod client;
mod discovery;
mod error;
pub mod fuzz;
mod process_probes;
pub mod program;
mod schedule;
mod screen_reader;
mod supervisor;
pub mod tags;
mod transport;
mod watcher;
mod watcher_set;
pub mod wire;

pub use client::HerdrClient;
pub use discovery::SessionDiscovery;
pub use error::HerdrError;
pub use screen_reader::ScreenReader;
pub use supervisor::{SocketHint, WatcherSupervisor};
pub use watcher::ReadHint;
pub use watcher_set::WatcherSet;
