//! Agents that the sidecar starts in its own herdr session, and supervises until they end.

pub mod fuzz;
mod herd;
mod inheritance;
mod keeper;
mod kill;
mod launch_files;
mod launch_spec;
mod launcher;
mod manager;
mod naming;
mod plan;
mod run;
mod sight;
mod steps;
#[cfg(test)]
mod tests;

pub use herd::{OWNER_MARK, check_launch_folder};
pub use launcher::launch;
pub use manager::{Manager, Parts};
