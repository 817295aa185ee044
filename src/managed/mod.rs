//! Agents that we start in a herdr session of our own, and look after for their whole life.

mod admission;
mod agent;
pub mod fuzz;
mod herd;
mod journal;
mod keeper;
mod launcher;
mod manager;
mod naming;
mod plan;
mod recipe;
mod sight;
mod steps;
#[cfg(test)]
mod tests;

pub use herd::MARK as OWNER_MARK;
pub use launcher::{LAUNCH, launch};
pub use manager::{Manager, Parts};
