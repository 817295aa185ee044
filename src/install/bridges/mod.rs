//! Installing and removing the agents' bridges. Nothing is installed until the user asks.

mod claude;
mod codex;
mod copilot;
mod installer;
mod ledger;
mod opencode;

pub use ledger::{Bridge, BridgeLedger, how_to_load, providers};
