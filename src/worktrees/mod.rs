//! The git worktrees of managed agents. This is the only code that writes to a repository, and all of it blocks.

mod checkout;
mod git;
mod ledger;
mod record;
mod removal;
mod source;
mod unsaved_work;

pub use ledger::{Reservation, Worktrees};
pub use record::{Stage, WorktreeRecord};
pub use source::WorktreeRequest;
