//! Being a client of the sidecar: starting it, calling it, and following what it says.

mod acting;
pub mod admin;
pub mod binary;
mod connection;
mod feed;
mod follow;
mod history;
pub mod launch;
mod permission;
mod settle;
mod turn;

pub use acting::new_command_id;
pub use connection::{Client, MAX_REPLY_BYTES, lost};
pub use feed::Feed;
pub use follow::{Follower, News};
pub use launch::Launcher;
pub use turn::PromptWait;
