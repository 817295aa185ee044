//! The git worktrees of managed agents. This is the only code that writes to a repository, and all of it blocks.

mod checkout;
mod git;
mod record;
mod registry;
mod removal;
mod source;
mod unsaved_work;

pub use record::{Stage, WorktreeRecord};
pub use registry::{Reservation, Worktrees};
pub use source::WorktreeRequest;
