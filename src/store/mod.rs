//! The database of all that must survive a crash: receipts, queued prompts, the audit log and managed agents.

mod act_record;
mod actor;
mod agent_record;
mod cache;
mod change_set;
mod database;
pub mod fuzz;
mod handle;
mod import_old_files;
mod schema;
#[cfg(test)]
pub mod tests;
mod transaction;
mod uptime;
mod worker;

pub use act_record::{ActDetails, ActRecord, QueueEntry, Schedule, StoredPrompt};
pub use actor::{Actor, ActorOrigin, AgentCaller, IdentifiedBy};
pub use agent_record::{AgentRecord, RunRequest};
pub use database::MAX_COMPETING_ACTS;
pub use handle::Store;
pub use transaction::Transaction;
pub use uptime::Uptime;
