//! Conversations as a folder of Markdown files, which an unmodified t3code can browse.

mod folder;
mod pace;
mod publisher;
mod reading;
mod render;
mod requests;
mod views;

pub use folder::Folder;
pub use publisher::Publisher;
