//! Histories kept as JSON lines.

mod branch_paths;
mod catch_up;
mod format;
mod line_shrinker;
mod lines;
mod newest;
mod prefilter;
pub mod tree;
mod unpack;
mod walk;

pub use catch_up::catch_up;
pub use format::{LogFormat, RecordContext, Visibility};
pub use lines::{Lines, Log};
pub use newest::find_newest;
pub use unpack::Unpacker;
pub use walk::history;
