//! Plain data. The types that cross a channel generate `schemas/`, so their doc comments are public text.

mod act;
mod admin;
mod approval_mode;
mod attachment_lines;
mod audit;
mod call;
mod caller;
mod changes;
mod changes_text;
mod control;
mod conversation;
mod conversation_acts;
mod device;
mod environment;
mod error;
mod event;
mod ids;
mod image_format;
mod keys;
mod labels;
mod listing;
mod live;
mod managed;
pub mod markdown;
pub mod markdown_tree;
mod note;
mod preconditions;
mod prompt_mark;
mod question;
mod read;
mod request;
mod resume;
mod step;
#[cfg(test)]
mod tests;
pub mod text;
mod time;
mod transcript;
mod turn;
mod upload;
mod usage;
mod view;
mod worktree;

pub use act::*;
pub use admin::*;
pub use approval_mode::*;
pub use attachment_lines::*;
pub use audit::*;
pub use call::*;
pub use caller::*;
pub use changes::*;
pub use changes_text::*;
pub use control::*;
pub use conversation::*;
pub use conversation_acts::*;
pub use device::*;
pub use environment::*;
pub use error::*;
pub use event::*;
pub use ids::*;
pub use image_format::*;
pub use keys::*;
pub use listing::*;
pub use live::*;
pub use managed::*;
pub use note::*;
pub use prompt_mark::*;
pub use question::*;
pub use read::*;
pub use request::*;
pub use resume::*;
pub use step::*;
pub use time::*;
pub use transcript::*;
pub use turn::*;
pub use upload::*;
pub use usage::*;
pub use view::*;
pub use worktree::*;

/// This build's version.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
/// Our id among herdr's plugins.
pub const PLUGIN_ID: &str = "spyglass";

/// Reads a value that this version does not know as none, so that a newer peer or snapshot still reads.
pub(crate) fn none_if_unknown<'de, D, T>(deserializer: D) -> Result<Option<T>, D::Error>
where
    D: serde::Deserializer<'de>,
    T: serde::de::DeserializeOwned,
{
    let value: serde_json::Value = serde::Deserialize::deserialize(deserializer)?;
    Ok(T::deserialize(value).ok())
}

/// A short fingerprint that is the same in every build, unlike the standard library's hashes.
pub fn fingerprint(bytes: &[u8]) -> u64 {
    uuid::Uuid::new_v5(&uuid::Uuid::nil(), bytes).as_u64_pair().1
}
