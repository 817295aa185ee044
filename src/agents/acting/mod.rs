//! The half of each agent that acts: its bridge, its installer and its launch flags.

mod descriptor;
pub mod fuzz;
pub mod install;
pub mod launch;
mod registry;

pub use descriptor::{ActingAgent, HookCommand};
pub use registry::{ALL, bridges, find, launch_rules};
