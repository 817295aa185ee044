//! Histories kept as JSON lines.

mod catch_up;
mod format;
mod lines;
mod narrow;
mod newest;
mod routes;
mod shrink;
pub mod tree;
mod unpack;
mod walk;

pub use catch_up::catch_up;
pub use format::{Context, Format, Standing};
pub use lines::{Lines, Log};
pub use newest::find_newest;
pub use unpack::Unpacker;
pub use walk::history;
