//! Following other environments' sidecars through commands that reach their `rpc`.

mod command;
mod follower;
mod freshness;
mod identities;
mod link;
mod live_relay;
mod pending_replies;
mod replica;
mod requests;
mod set;
mod supervisor;
#[cfg(test)]
mod tests;
mod timestamped_reader;

pub use command::PeerCommand;
pub use replica::INCOMPLETE;
pub use set::Peers;
pub use supervisor::{PeerSetup, PeerSupervisor};
