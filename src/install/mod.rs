//! Fitting into the user's herdr and t3code, and checking that we do.

pub mod bridges;
pub mod doctor;
pub mod link;
mod manifest;
pub mod plugin;
pub mod setup;
mod sidebar;
pub mod t3code_provider;
pub mod tailscale;

pub use sidebar::Sidebar;
