//! The index of conversations: a pure [`reconcile`](reconcile::reconcile), one task that writes, and cheap readers.

mod absence_reasons;
mod background_jobs;
mod bridge_reports;
mod changes;
mod clock;
mod expiry;
mod managed_rows;
mod pane_claims;
mod paths_and_aliases;
mod peer_rows;
mod reader;
mod reconcile;
mod reported_session_ids;
mod resumed_rows;
mod row;
mod row_assignment;
mod row_fields;
mod save_schedule;
mod screen_dialogs;
mod snapshot;
pub mod snapshot_files;
mod state;
mod status;
mod steps;
#[cfg(test)]
mod tests;
mod update_rows;
mod usage;
#[cfg(test)]
mod usage_and_step_tests;
mod watched_session;
mod writer;

pub use managed_rows::for_subscribers;
pub use reader::{IndexReader, IndexView};
pub use save_schedule::SaveScheduler;
pub use snapshot::IndexSnapshot;
pub use state::IndexState;
pub use writer::IndexWriter;
