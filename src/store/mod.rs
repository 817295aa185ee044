//! The database of all that must survive a crash: receipts, queued prompts, the audit log and managed agents.

mod actor;
mod agent;
mod changes;
mod clock;
mod database;
pub mod fuzz;
mod handle;
mod import;
mod record;
mod schema;
mod summary;
#[cfg(test)]
pub mod tests;
mod transaction;
mod worker;

pub use actor::{Actor, AgentCaller, KnownBy, Origin};
pub use agent::{Agent, Order};
pub use clock::Uptime;
pub use database::MAX_RIVALS;
pub use handle::Store;
pub use record::{Object, Prompt, Record, Waiting};
pub use transaction::Transaction;
