//! Installs our integrations into herdr, t3code and the agents, and checks them.

pub mod additions;
pub mod bridges;
pub mod doctor;
pub mod doctor_check;
mod doctor_managed;
mod file_edit;
pub mod herdr_integration;
mod manifest;
pub mod plugin;
pub mod setup;
mod setup_agents;
mod setup_phone;
mod sidebar;
pub mod t3code_link;
pub mod t3code_provider;
pub mod tailscale;
pub mod tunnel;
pub mod uninstall;

pub use sidebar::SidebarConfig;
