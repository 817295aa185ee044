//! An Agent Client Protocol agent on stdio, whose sessions show conversations. It is an ordinary client of the sidecar.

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
