//! An Agent Client Protocol agent on stdio, whose sessions are views of conversations. A client of our two tables.

mod agent;
mod binding;
mod catalog;
mod checkout;
mod command;
pub mod fuzz;
mod hands;
mod hold;
mod prose;
mod requests;
mod session;
pub mod t3code_cursor;
mod transcript;
mod transport;
mod view;
mod voice;

pub use transport::serve;
