//! Reaching the user through an unmodified t3code: its file browser, and its credentials.

mod folder;
mod publisher;
mod render;
mod server;
mod verifier;

pub use folder::Folder;
pub use publisher::Publisher;
pub use server::Installation;
pub use verifier::{Credential, Verifier};
