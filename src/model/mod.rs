//! Plain data. The types that cross a channel generate `schemas/`, so their doc comments are public text.

mod conversation;
mod environment;
mod error;
mod event;
mod evidence;
mod method;
pub mod text;
mod time;
mod transcript;

pub use conversation::*;
pub use environment::*;
pub use error::*;
pub use event::*;
pub use evidence::*;
pub use method::*;
pub use time::*;
pub use transcript::*;

/// This build's version.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
/// Our id among herdr's plugins.
pub const PLUGIN_ID: &str = "spyglass";

/// The word that stands for an enum variant on the wire.
pub fn word(variant: impl serde::Serialize) -> String {
    match serde_json::to_value(variant) {
        Ok(serde_json::Value::String(word)) => word,
        _ => String::new(),
    }
}

/// A short fingerprint that is the same in every build, unlike the standard library's hashes.
pub fn fingerprint(bytes: &[u8]) -> u64 {
    uuid::Uuid::new_v5(&uuid::Uuid::nil(), bytes).as_u64_pair().1
}
