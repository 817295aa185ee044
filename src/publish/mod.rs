//! Conversations as a folder of Markdown files, which an unmodified t3code can browse.

mod folder;
mod publisher;
mod render;
mod render_requests;
mod render_transcript;
mod view_cache;
mod write_budget;

pub use folder::PublishedFolder;
pub use publisher::Publisher;
