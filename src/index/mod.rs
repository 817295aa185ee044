//! The index of conversations: a pure [`reconcile`](reconcile::reconcile), one task that writes, and cheap readers.

mod absence;
mod bridged;
mod changes;
mod expiry;
mod hints;
mod identity;
mod jobs;
mod managed;
mod moment;
mod naming;
mod peers;
mod placing;
mod reader;
mod reconcile;
mod row;
mod saver;
mod session;
mod snapshot;
mod state;
mod status;
pub mod store;
#[cfg(test)]
mod tests;
mod truth;
mod update;
mod writer;

pub use managed::for_subscribers;
pub use reader::{Reader, View};
pub use saver::Saver;
pub use snapshot::Snapshot;
pub use state::State;
pub use writer::Writer;
