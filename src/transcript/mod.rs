//! The engine behind every reader: records, logs, digests, pages, cursors and search. It knows no agent's files.

pub mod call_arguments;
pub mod call_details;
mod call_outcomes;
pub mod cursor;
pub mod diff;
pub mod digest;
pub mod edited_paths;
pub mod entries;
pub mod form;
pub mod history;
pub mod log;
pub mod page;
pub mod parsed_line;
pub mod record;
pub mod search;
pub mod turn;
