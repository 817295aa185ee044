//! Histories kept as JSON lines.

mod lines;
mod shrink;
pub mod tree;
mod unpack;
mod walk;

pub use lines::{Lines, Log, Span};
pub use unpack::Unpacker;
pub use walk::{Context, Format, Standing, history};
