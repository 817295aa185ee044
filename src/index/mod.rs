//! The rows. A pure [`reconcile`](reconcile::reconcile), one task that writes, and cheap readers.

mod identity;
mod peers;
mod reader;
mod reconcile;
mod session;
pub mod snapshot;
mod state;
#[cfg(test)]
mod tests;
mod truth;
mod writer;

pub use reader::{Reader, Viewer};
pub use state::{Observation, State};
pub use writer::Writer;
