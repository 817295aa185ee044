//! The engine behind every reader: records, logs, digests, pages, cursors and search. It knows no agent's files.

pub mod ask;
pub mod cursor;
pub mod digest;
pub mod entries;
pub mod history;
pub mod line;
pub mod log;
mod outcomes;
pub mod page;
pub mod record;
pub mod search;
pub mod turn;
