//! Installs our integrations into herdr, t3code and the agents, and checks them.

pub mod additions;
pub mod bridges;
pub mod doctor;
mod file_edit;
pub mod herdr_integration;
mod manifest;
pub mod plugin;
pub mod setup;
mod sidebar;
pub mod t3code_link;
pub mod t3code_provider;
pub mod tailscale;
pub mod tunnel;

pub use sidebar::SidebarConfig;
